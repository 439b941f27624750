import json
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from warpaint import pdiff
from warpaint.errors import WarpaintError
from warpaint.pdiff.findings import error_iou

FEW = {"count": 8, "baseline_count": 2}


def test_error_iou_has_known_answers():
    errors = torch.tensor([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0]]).bool()
    expected = torch.tensor([[1, 1 / 3, 0], [1 / 3, 1, 0], [0, 0, 1]])
    torch.testing.assert_close(error_iou(errors, errors), expected)


def test_an_audit_measures_its_rivals_and_leaves_the_model_alone(
    generator, recorder, task, tmp_path
):
    before = {name: t.clone() for name, t in task.model.train().state_dict().items()}
    rivals = {"<b>copy</b>": [recorder[3]], "zeros": [{n: 0 * t for n, t in before.items()}]}
    result = pdiff.audit(generator, recorder, task, rivals=rivals, **FEW)
    torch.testing.assert_close(task.model.state_dict(), before, rtol=0, atol=0)
    assert task.model.training

    table = result.table
    assert table["<b>copy</b>"]["nearest"] < 1e-3
    assert table["<b>copy</b>"]["max_iou"] == 1
    assert table["soup"]["spread"] < 1e-3
    assert table["originals"]["spread"] == pytest.approx(1, abs=0.1)
    assert table["fine-tuned"]["nearest"] > 0.01
    assert (table["zeros"]["collapsed"], table["generated"]["collapsed"]) == (1, 0)
    samples = generator.sample(8)
    assert table["generated"]["picked"] == task.score(samples[task.pick(samples)])
    assert "neither the soup" in str(result)

    page = result.save(tmp_path).read_text()
    assert page.count("data:image/png") == 3
    assert "<b>" not in page
    assert json.loads((tmp_path / "report.json").read_text())["table"] == table


def test_picking_ignores_the_test_data():
    inputs, labels = torch.ones(4, 1), torch.zeros(4).long()
    task = pdiff.Task(nn.Linear(1, 1, bias=False), (inputs, labels), (inputs, 1 - labels))
    samples = [{"weight": torch.tensor([[sign]])} for sign in (1.0, -1.0)]
    assert task.pick(samples) == 1
    assert task.score(samples[1]) == 0


@pytest.mark.parametrize(
    ("temperature", "words"),
    [(0, ["repeats a soup", "no better than the soup"]), (60, ["collapse", "worse than the soup"])],
)
def test_the_verdict_names_a_bad_generator(generator, recorder, task, temperature, words):
    verdict = " ".join(
        pdiff.audit(generator, recorder, task, temperature=temperature, **FEW).verdict
    )
    assert all(word in verdict for word in words)


def test_the_verdict_names_copies_and_a_collapsed_soup(run, task):
    checkpoints = pdiff.load_checkpoints(run(seed, 2)[0] for seed in range(4))
    with pytest.warns(UserWarning, match="copies"):
        generator = pdiff.fit(checkpoints)
    verdict = " ".join(pdiff.audit(generator, checkpoints, task, **FEW).verdict)
    assert "copies its checkpoints" in verdict
    assert "soup collapses" in verdict


def test_a_metric_of_ones_own_on_a_conditional_generator(quick):
    def closeness(outputs, targets):
        return -(outputs - targets).square()

    torch.manual_seed(0)
    model, inputs = nn.Linear(1, 1), torch.randn(20, 1)
    recorder = pdiff.Recorder(model, "all")
    for slope in [1, 2, 3, 5] * 3:
        model.weight.data[:], model.bias.data[:] = slope, 0.01 * torch.randn(1)
        recorder.add(condition=slope)
    batches = DataLoader(TensorDataset(inputs, 4 * inputs), 8, shuffle=True)
    task = pdiff.Task(model, batches, batches, metric=closeness)
    result = pdiff.audit(pdiff.fit(recorder, method=quick), recorder, task, condition=4, **FEW)
    assert result.table["originals"]["models"] == 3
    assert result.table["generated"]["max_iou"] is None
    assert "fine-tuned" not in result.table
    assert "is better than the soup" in str(result)
    with pytest.raises(WarpaintError, match="not class labels"):
        pdiff.Task(model, batches, batches).score(recorder[0])


def test_saved_checkpoints_audit_a_generator_that_was_fitted_on_their_recorder(
    generator, recorder, task, tmp_path
):
    for row in range(len(recorder)):
        recorder.packaging.write(recorder[row], tmp_path / f"{row}.safetensors")
    saved, recorded = (pdiff.audit(generator, s, task, **FEW).table for s in (tmp_path, recorder))
    for name in ("originals", "generated"):
        assert saved[name] == pytest.approx(recorded[name], abs=1e-5)


def test_the_wrong_checkpoints_or_model_are_refused(generator, recorder, task, data):
    with pytest.raises(WarpaintError, match="fitted on 30 checkpoints"):
        pdiff.audit(generator, [recorder[0], recorder[1]], task)
    with pytest.raises(WarpaintError, match=r"0\.weight has shape"):
        pdiff.audit(generator, recorder, pdiff.Task(nn.Sequential(nn.Linear(64, 10)), *data))
    shifted = replace(generator.basis, mean=generator.basis.mean + 1)
    with pytest.raises(WarpaintError, match="not fitted on these"):
        pdiff.audit(replace(generator, basis=shifted), recorder, task)
