from itertools import chain, product

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from warpaint import pdiff
from warpaint.errors import WarpaintError
from warpaint.pdiff.anchors import Regression
from warpaint.pdiff.networks import Autoencoder

BRIEF_PAPER = pdiff.Paper(autoencoder_steps=3, steps=3, batch=4, denoiser_channels=(4,))


def stacked(samples, name="w"):
    return torch.stack([state[name] for state in samples])


def test_samples_are_as_good_as_their_checkpoints(generator, recorder, task):
    originals = torch.tensor([task.score(state) for state in recorder])
    assert originals.mean() > 0.9
    assert min(task.score(state) for state in generator.sample(20)) > originals.mean() - 0.01


def test_temperature_scales_the_offset_from_the_soup(generator, recorder):
    originals = stacked(recorder, "0.weight")
    soup = originals.mean(0)
    cold, warm, hot = (
        stacked(generator.sample(50, temperature=t), "0.weight") - soup for t in (0, 0.5, 1)
    )
    assert cold.abs().max() < 1e-5
    torch.testing.assert_close(2 * warm, hot)
    assert 0.7 < hot.std() / (originals - soup).std() < 1.2


def test_diffusion_learns_what_a_gaussian_cannot():
    torch.manual_seed(0)
    sides = [{"w": 0.1 * side + 0.005 * torch.randn(2)} for side in [-1, 1] * 50]
    values = stacked(pdiff.fit(sides, method=pdiff.Fast(steps=250)).sample(200, temperature=1))
    assert (values.abs() < 0.05).float().mean() < 0.1  # a Gaussian leaves 38% in the gap
    assert 0.3 < (values > 0).float().mean() < 0.7


def test_the_papers_method_learns_the_line_that_its_checkpoints_lie_on():
    torch.manual_seed(0)
    line = nn.functional.normalize(torch.randn(30), dim=0)
    states = [{"w": 1 + place * line} for place in torch.linspace(-1, 1, 40)]
    recipe = pdiff.Paper(autoencoder_steps=150, steps=100, batch=16)
    offsets = stacked(pdiff.fit(states, method=recipe).sample(30)) - 1
    assert (offsets @ line).square().sum() > 0.9 * offsets.square().sum()
    assert (offsets @ line).std() > 0.2


@pytest.mark.parametrize("size", [1, 5, 26, 626])
@pytest.mark.parametrize("recipe", [pdiff.Paper(), pdiff.Paper(stride=2, kernel=7)])
def test_the_autoencoder_reads_and_writes_every_value(size, recipe):
    autoencoder = Autoencoder(size, recipe)
    values = torch.randn(2, size, requires_grad=True)
    decoded = autoencoder.decode(autoencoder.encode(values))
    decoded.sum().backward()
    assert decoded.shape == values.shape
    assert (values.grad != 0).any(0).all()
    assert (decoded[0] != decoded[1]).float().mean() > 0.99


def test_independent_runs_are_kept_apart(run, recorder, task, quick):
    runs = [recorder, run(1), run(2)]
    generator = pdiff.fit(chain(*runs), method=quick)
    assert generator.anchors.labels.tolist() == [0] * 30 + [1] * 30 + [2] * 30
    assert min(task.score(state) for state in generator.sample(20)) > 0.94
    merged = pdiff.fit(chain(*runs), method=quick, runs=["one"] * 90)
    assert task.score(merged.sample()[0]) < 0.9


def test_a_new_head_on_a_shared_body_is_another_basin(quick):
    body = torch.randn(100, 100)
    heads = [head for head in torch.randn(2, 10, 10) for _ in range(3)]
    states = [{"body": body + 0.01 * torch.randn(100, 100), "head": head} for head in heads]
    assert pdiff.fit(states, method=quick).anchors.labels.tolist() == [0, 0, 0, 1, 1, 1]


def test_lone_checkpoints_are_copied_with_a_warning(quick):
    states = [{"w": torch.randn(20, 20), "order": torch.randperm(20)} for _ in range(3)]
    with pytest.warns(UserWarning, match="copies"):
        generator = pdiff.fit(states, method=quick)
    for sample in generator.sample(6):
        (twin,) = (state for state in states if torch.equal(state["order"], sample["order"]))
        torch.testing.assert_close(sample, twin)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_awkward_tensors_survive_fitting_and_saving(dtype, wander, quick, tmp_path):
    model = nn.Sequential(nn.Embedding(9, 8), nn.BatchNorm1d(8), nn.Linear(8, 9)).to(dtype)
    model[2].weight = model[0].weight
    model.register_buffer("mask", torch.full((3, 3), -torch.inf).triu(1))
    model.register_buffer("table", torch.rand(5, dtype=dtype))
    model.register_buffer("flags", torch.tensor([True, False]))
    model.register_buffer("nothing", torch.empty(0))
    recorder = wander(model)
    for variance in (0.0, 0.01):
        model[1].running_var[0] = variance
        model[1].num_batches_tracked += 1
        recorder.add()
    for method in (quick, BRIEF_PAPER) if dtype == torch.float16 else (quick,):
        generator = pdiff.fit(recorder, method=method, runs=[0] * 8)
        generator.save(tmp_path / "g.safetensors", overwrite=True)
        samples = pdiff.Generator.load(tmp_path / "g.safetensors").sample(5, temperature=3)
        torch.testing.assert_close(
            samples[4], generator.sample(5, temperature=3)[4], rtol=0, atol=0
        )
        for sample in samples:
            own = model.state_dict()
            assert {n: t.dtype for n, t in sample.items()} == {n: t.dtype for n, t in own.items()}
            assert torch.equal(sample["0.weight"], sample["2.weight"])
            assert not torch.equal(sample["0.weight"], own["0.weight"])
            assert sample["1.running_var"].min() >= 0
            for name in ("mask", "table", "flags", "1.num_batches_tracked"):
                assert torch.equal(sample[name], own[name])


def test_seeds_decide_all_and_the_global_generator_is_left_alone(recorder, quick):
    before = torch.get_rng_state()
    first, again, other = (
        stacked(pdiff.fit(recorder, method=quick).sample(2, seed=seed), "6.bias")
        for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_truncated_basis_keeps_to_its_budget(recorder, task, quick):
    with pytest.warns(UserWarning, match="keeps only"):
        generator = pdiff.fit(recorder, method=quick, basis_gb=3e-5)
    assert 0 < generator.basis.directions.nbytes <= 3e4
    assert task.score(generator.sample()[0]) > 0.9


def test_an_unseen_task_follows_a_curve_that_no_line_fits(quick, tmp_path):
    def weights(a, b):
        return torch.tensor([a * b, a**2, b + 1.0])

    tasks = [pair for pair in product([-2, -1, 0, 1, 2], repeat=2) if pair != (1, -1)]
    generator = pdiff.fit([{"w": weights(*t)} for t in tasks], conditions=tasks, method=quick)
    generator.save(tmp_path / "g")
    generator = pdiff.Generator.load(tmp_path / "g")
    for pair, tolerance in (((1, -1), 0.1), ((2, 2), 1e-4)):
        sample = generator.sample(condition=pair)[0]
        torch.testing.assert_close(sample["w"], weights(*pair), atol=tolerance, rtol=0)
    with pytest.raises(WarpaintError, match="a condition of 2 numbers"):
        generator.sample()


def test_unrelated_tasks_are_recalled_but_not_guessed(quick):
    torch.manual_seed(0)
    states = [{"w": torch.randn(50)} for _ in range(4)]
    generator = pdiff.fit(states, conditions=torch.eye(4), method=quick)
    torch.testing.assert_close(generator.sample(condition=[0, 0, 1, 0])[0], states[2])
    with pytest.warns(UserWarning, match="do not predict"):
        generator.sample(condition=[1, 1, 0, 0])


def test_the_regressions_misses_foretell_its_error_on_new_tasks():
    torch.manual_seed(0)
    conditions = torch.rand(300, 2)
    centres = (3 * conditions).sin() + 0.1 * torch.randn(300, 2)
    regression = Regression.fit(conditions[:150], centres[:150])
    errors = torch.cat([regression(c) for c in conditions[150:]]) - centres[150:]
    assert 0.85 < errors.square().sum(1).mean().sqrt() / regression.radius < 1.15


@pytest.mark.parametrize(
    "options",
    [{"count": 0}, {"temperature": -1}, {"temperature": torch.nan}, {"seed": -1}, {"condition": 1}],
)
def test_bad_sampling_options_are_named(generator, options):
    with pytest.raises(WarpaintError, match=next(iter(options))):
        generator.sample(**options)


@pytest.mark.parametrize(
    "options", [{"method": "slow"}, {"basis_gb": 1e-9}, {"runs": [0]}, {"select": "6"}]
)
def test_bad_fitting_options_are_named(recorder, options):
    with pytest.raises(WarpaintError, match=next(iter(options))):
        pdiff.fit(recorder, **options)


@pytest.mark.parametrize(
    ("version", "message"),
    [("pt", "not a gen"), ("warpaint-pdiff-2", "pdiff-2"), ("warpaint-pdiff-1", "damaged")],
)
def test_only_a_whole_generator_of_this_version_loads(tmp_path, version, message):
    save_file({"w": torch.ones(1)}, tmp_path / "g", {"format": version})
    with pytest.raises(WarpaintError, match=message):
        pdiff.Generator.load(tmp_path / "g")
