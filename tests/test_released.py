"""Files that version 0.1.0 wrote still open, and give what they gave then."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn

import warpaint
from tests.footage import error, pan, strokes, texture
from warpaint import pdiff
from warpaint.cli import main
from warpaint.diffusion.loop import Settings, train
from warpaint.models.builtin.weights import load_denoiser
from warpaint.models.flowvid.loading.weights import Weights
from warpaint.models.flowvid.options import PromptOptions

RELEASED = Path(__file__).parent / "fixtures" / "released"
FLOWVID = {"light": RELEASED / "flowvid", "full": RELEASED.parent / "miniature" / "video"}
CONDITIONS = {"fast": {"seen": [0.0, 1.0], "unseen": [0.5, 0.5]}, "paper": {"plain": None}}
TRAIN_BUILTIN = "train builtin --steps 4 --save-every 2 --scenes 1 --device cpu"
CLIP = pan(texture(0, 32, 48), 3, size=(32, 32))


def normal(seed, *shape):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape, np.float32))


def toy_network():
    return nn.Sequential(nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 1))


def train_toy(folder, **options):
    """Its own weights are random, so the result can only come from the folder's checkpoint."""
    network = toy_network()
    settings = Settings(steps=8, learning_rate=0.05, warmup=2, cooldown=0.5, ema=0.9, save_every=4)

    def loss(seed):
        x = normal(seed, 16, 4)
        return (network(x)[:, 0] - x[:, 0] * x[:, 1]).square().mean()

    history = train(network, loss, settings, checkpoints=folder, about={"toy": 1}, **options)
    return {"loss": torch.tensor(history["loss"]), **network.state_dict()}


def resume_builtin(folder):
    shutil.copytree(RELEASED / "builtin-run", folder)
    main([*TRAIN_BUILTIN.split(), "-o", str(folder)])
    return load_file(folder / "checkpoints" / "checkpoint.safetensors")


def samples(method):
    generator = pdiff.Generator.load(RELEASED / f"pdiff-{method}.safetensors")
    return {
        f"{task}/{number}/{name}": tensor
        for task, condition in CONDITIONS[method].items()
        for number, state in enumerate(generator.sample(2, seed=3, condition=condition))
        for name, tensor in state.items()
    }


@torch.no_grad()
def prediction(kind):
    net = Weights.find(PromptOptions(model=str(FLOWVID[kind]))).load(torch.float32).net
    noisy, conditions = normal(0, 1, 2, 13, 8, 8).split([4, 9], 2)
    text, hint = normal(1, 1, 5, 32), normal(2, 1, 2, 3, 32, 32).sigmoid()
    return {"prediction": net(noisy, torch.tensor([500]), text, hint, conditions).contiguous()}


def restyle(folder, **options):
    (folder / "source").mkdir(parents=True)
    for index, frame in enumerate(CLIP):
        Image.fromarray(frame).save(folder / "source" / f"{index}.png")
    warpaint.restyle(
        folder / "source", strokes(CLIP[0]), output=f"{folder}/out/", device="cpu", **options
    )
    return np.stack([Image.open(file) for file in sorted((folder / "out").glob("*.png"))])


def restyle_by_prompt(folder):
    prompt = "red plain shapes on navy"
    return restyle(folder, prompt=prompt, model=str(FLOWVID["light"]), steps=3, size=32, interval=1)


def recorded(group):
    tensors = load_file(RELEASED / "results.safetensors")
    return {
        name.partition(":")[2]: x for name, x in tensors.items() if name.startswith(f"{group}:")
    }


def assert_as_recorded(tensors, group):
    torch.testing.assert_close(tensors, recorded(group), rtol=1e-3, atol=2e-4)


def test_builtin_weights_load_whole():
    file = RELEASED / "builtin.safetensors"
    loaded = load_denoiser(file).state_dict()
    torch.testing.assert_close(loaded, load_file(file), rtol=0, atol=0, check_dtype=False)


def test_builtin_weights_restyle(tmp_path):
    frames = restyle(tmp_path / "released", weights=RELEASED / "builtin.safetensors")
    truth = np.roll(strokes(CLIP[0]), -4, axis=1)[:, :-4]
    assert error(frames[2, :, :-4], truth) < 0.7 * error(CLIP[2][:, :-4], truth)
    assert not np.array_equal(frames, restyle(tmp_path / "shipped"))


def test_a_stopped_run_of_the_loop_resumes(tmp_path):
    assert_as_recorded(train_toy(shutil.copytree(RELEASED / "loop", tmp_path / "run")), "loop")


def test_a_stopped_run_of_train_builtin_resumes(tmp_path):
    before = load_file(RELEASED / "builtin-run" / "checkpoints" / "checkpoint.safetensors")
    after = resume_builtin(tmp_path / "run")
    assert after.keys() == before.keys()
    assert torch.equal(after["history/loss"][:2], before["history/loss"])
    # Loose, since the batches come from tracking and a fit, which round differently on each CPU.
    torch.testing.assert_close(
        after["history/loss"], recorded("builtin-run")["loss"], rtol=0.02, atol=0
    )
    for name, then in before.items():
        if name.startswith("weights/"):  # two steps, early in the warm-up
            torch.testing.assert_close(after[name], then, rtol=0, atol=3e-4)
        elif name.startswith("optimiser/exp_avg_sq/"):  # it loses at most 2% in a step
            assert (after[name] >= 0.95 * then).all(), name
        elif name.startswith("optimiser/step/"):
            assert after[name] == 4, name
    assert load_denoiser(tmp_path / "run" / "weights.safetensors").config.widths == (4, 4, 8)


@pytest.mark.parametrize("kind", FLOWVID)
def test_a_flowvid_checkpoint_predicts_the_same(kind):
    assert_as_recorded(prediction(kind), f"flowvid-{kind}")


def test_a_flowvid_checkpoint_restyles_the_same(tmp_path):
    # Recorded in float32; the room is for CPUs that compute in bfloat16.
    assert error(restyle_by_prompt(tmp_path), recorded("restyled")["frames"].numpy()) < 2


@pytest.mark.parametrize("method", CONDITIONS)
def test_a_pdiff_generator_draws_the_same_samples(method):
    assert_as_recorded(samples(method), f"pdiff-{method}")
