"""A GPU gives the CPU's results: python -m pytest tests/test_gpu.py -rP shows by what margin."""

import re
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import transformers
from diffusers import StableDiffusionPipeline

import warpaint
from benchmarks.flowvid.ablation_scores import MINIATURE, Task
from benchmarks.flowvid.miniature_clips import UNSEEN, Scene, write_clip
from benchmarks.restyle.edits import pencil
from benchmarks.restyle.oil import oil
from tests.films import load, save
from tests.footage import error
from warpaint import pdiff, tome
from warpaint.api import CLIP
from warpaint.diffusion.settings import Settings
from warpaint.images import resize
from warpaint.media.read import open_clip
from warpaint.training.builtin.train import train_builtin
from warpaint.training.recipe import Recipe
from warpaint.training.stable import train_stable

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

# Mean differences in 8-bit levels. A GPU computes in float16, whose rounding guidance magnifies.
BUILTIN_LEVELS, PROMPT_LEVELS = 0.5, 1.5
LEAST_EDIT_LEVELS = 8  # so that two runs which both did nothing cannot pass
STOCK = {"model": str(MINIATURE / "base"), "controlnet": str(MINIATURE / "controlnet")}
TRAINED = {"model": str(MINIATURE / "video")}


@contextmanager
def really_on(device):
    """A run that quietly took the other device would agree all too well."""

    def allocations():
        return torch.cuda.memory_stats().get("allocation.all.allocated", 0)

    before = allocations()
    yield
    assert (allocations() > before) == (device == "cuda")


def on_both(run):
    """The CPU's result, and the GPU's."""
    results = []
    for device in ("cpu", "cuda"):
        with really_on(device):
            results.append(run(device))
    return results


def check(name, difference, bar):
    print(f"{name}: {difference:.2g}, against a bar of {bar}")
    assert difference < bar


def relative(got, expected):
    got, expected = (torch.as_tensor(x).float().cpu() for x in (got, expected))
    return float((got - expected).norm() / expected.norm())


def restyled(source, keys, device, **options):
    output = source.with_name(device)
    return load(warpaint.restyle(source, keys, output=output, device=device, **options))


def check_frames(frames, cpu, gpu, bar):
    assert error(cpu, frames) > LEAST_EDIT_LEVELS
    check("levels in the worst frame", max(map(error, cpu, gpu)), bar)


def bunny(width, count=8):
    return [resize(frame, (width * 9 // 16, width)) for frame in open_clip(CLIP).frames(0, count)]


def filtered(frame):
    """A look for the denoiser. In brushwork, rounding leads to other, equally good strokes."""
    return pencil([frame]).truth[0]


@pytest.fixture
def same_noise(monkeypatch):
    """Each device has a generator of its own, so training is given the CPU's noise on both."""
    rand = torch.rand
    monkeypatch.setattr(torch, "randn_like", lambda x: torch.randn(x.shape).to(x))
    monkeypatch.setattr(torch, "rand", lambda *a, device=None, **k: rand(*a, **k).to(device))


def test_auto_takes_the_gpu(tmp_path):
    frames = bunny(128, 2)
    with really_on("cuda"):
        restyled(save(frames, tmp_path / "source"), oil(frames[0]), "auto")


@pytest.mark.parametrize(
    ("width", "keys", "options"),
    [(384, [0], {}), (1280, [0], {}), (384, [0, 7], {}), (384, [3], {"steps": 3, "merge": 0.5})],
    ids=["plain", "larger than the working size", "two keyframes", "steps and merging"],
)
def test_the_builtin_model(tmp_path, width, keys, options):
    frames = bunny(width)
    source, keys = save(frames, tmp_path / "source"), {key: filtered(frames[key]) for key in keys}
    results = on_both(lambda device: restyled(source, keys, device, **options))
    check_frames(frames, *results, BUILTIN_LEVELS)


def test_a_resumed_run(tmp_path):
    frames, said = bunny(384, 24), []
    source, key = save(frames, tmp_path / "source"), filtered(frames[0])

    def stop(done, _):
        if done >= 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        restyled(source, key, "cuda", progress=stop)
    results = on_both(lambda device: restyled(source, key, device, notify=said.append))
    [counts] = re.findall(r"reused (\d+) stored frames, and rendered (\d+)", "".join(said))
    assert min(map(int, counts)) > 0
    check_frames(frames, *results, BUILTIN_LEVELS)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(STOCK, id="stock"),
        pytest.param(STOCK | {"tracked_strength": 0.5, "merge": 0.5}, id="stock, merging"),
        pytest.param(TRAINED, id="trained"),
        pytest.param(TRAINED | {"fusion": 0.5, "between": "flow"}, id="trained, fusion"),
        pytest.param(TRAINED | {"compile": True}, id="trained, compiled"),
    ],
)
def test_a_prompt(tmp_path, options):
    task = Task(200)
    frames = [task.scene.frame(time) for time in range(17)]  # two batches
    source, given = save(frames, tmp_path / "source"), {"prompt": task.look.caption, "batch": 3}

    def run(device):
        eager = {"compile": False} if device == "cpu" else {}
        return restyled(source, None, device, **given | options | eager)

    check_frames(frames, *on_both(run), PROMPT_LEVELS)


@pytest.mark.parametrize("mode", ["keys", "tokens"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@torch.no_grad()
def test_token_merging(mode, dtype):
    pipeline = StableDiffusionPipeline.from_pretrained(STOCK["model"], dtype=torch.float32)
    torch.manual_seed(0)
    noisy, text = torch.randn(8, 4, 16, 16), pipeline.encode_prompt("red", "cpu", 8, False)[0]
    whole = pipeline.unet(noisy, 500, text).sample
    tome.apply_patch(pipeline, 0.5, mode=mode)
    cpu = pipeline.unet(noisy, 500, text).sample
    pipeline.to("cuda", dtype)
    gpu = pipeline.unet(noisy.to("cuda", dtype), 500, text.to("cuda", dtype)).sample
    # Rounding breaks near ties in the matching, so the yardstick is what merging itself changes.
    check("share of merging's effect", relative(gpu, cpu) / relative(whole, cpu), 0.5)


@pytest.mark.parametrize(
    "recipe",
    [pdiff.Fast(steps=100), pdiff.Paper(autoencoder_steps=30, steps=30, batch=8)],
    ids=["fast", "paper"],
)
def test_generated_weights(same_noise, recipe):
    torch.manual_seed(0)
    states = [{"w": 1 + step} for step in (0.01 * torch.randn(30, 40)).cumsum(0)]
    soup = torch.stack([state["w"] for state in states]).mean(0)

    def offsets(device):
        samples = pdiff.fit(states, method=recipe, device=device).sample(20, seed=0)
        return torch.stack([state["w"] for state in samples]) - soup

    cpu, gpu = on_both(offsets)
    check("share of the offsets from the average", relative(gpu, cpu), 0.05)


def test_training_the_builtin_model(same_noise, tmp_path):
    settings = Settings(steps=4, learning_rate=1e-3)
    cpu, gpu = on_both(lambda on: train_builtin(tmp_path / on, settings, scenes=2, device=on))
    assert not any(gpu["skipped"])
    check("share of the losses", relative(gpu["loss"], cpu["loss"]), 0.01)


@pytest.mark.parametrize(
    ("light", "precision"), [(False, "fp32"), (False, "auto"), (True, "auto"), (True, "fp16")]
)
def test_training_flowvid_with_a_stop(same_noise, tmp_path, light, precision):
    write_clip(videos := tmp_path / "videos", Scene(UNSEEN), "scene")

    def run(device):
        given = {"frames": 3, "size": 32, "batches": 1, "learning_rate": 1e-3, "light": light}
        given["precision"] = precision if device == "cuda" else "fp32"
        for steps in (3, 6) if device == "cuda" else (6,):
            recipe = Recipe(**STOCK, **given, steps=steps)
            history = train_stable(videos, tmp_path / device, recipe, device=device)
        return history

    cpu, gpu = on_both(run)
    assert not any(gpu["skipped"])
    check("share of the losses", relative(gpu["loss"], cpu["loss"]), 0.02)


def test_scores(tmp_path):
    frames, model = bunny(128, 4), tmp_path / "dino"
    source = save(frames, tmp_path / "source")
    result = save([*map(oil, frames)], tmp_path / "result")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=24, num_hidden_layers=1, image_size=32)
    transformers.Dinov2Model(config).save_pretrained(model)
    sizes = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    transformers.CLIPImageProcessorPil(**sizes).save_pretrained(model)
    given = {"results": {"oil": result}, "features": str(model), "clip": None}
    cpu, gpu = on_both(lambda on: warpaint.score(source, device=on, **given)["scores"]["oil"])
    assert gpu == pytest.approx(cpu, abs=1e-3)
    unsteady = 1 - np.array([gpu["consistency"], cpu["consistency"]])
    check("share of the inconsistency", relative(*unsteady), 0.02)
