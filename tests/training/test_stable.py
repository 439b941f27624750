import json
import subprocess
import sys
from dataclasses import replace

import PIL.Image
import pytest
import torch
from diffusers import DDIMScheduler
from safetensors.torch import load_file, save_file

import warpaint
from warpaint.cli import main
from warpaint.diffusion.checkpoints import read_checkpoint
from warpaint.errors import WarpaintError
from warpaint.models.flowvid.loading.checkpoint import holds_gate
from warpaint.models.flowvid.loading.weights import Weights
from warpaint.models.flowvid.network.video_net import is_new
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.flowvid.sampling.hints import canny_hints
from warpaint.training.captions import find_videos
from warpaint.training.clips import Clips
from warpaint.training.flowvid import Objective
from warpaint.training.recipe import Recipe
from warpaint.training.stable import load_for_training, train_stable


@pytest.fixture(autouse=True)
def short_validation(monkeypatch):
    monkeypatch.setattr("warpaint.training.flowvid.VALIDATION_STEPS", 1)


def changed_weights(output, recipe):
    """The names of the weights that differ from the start, once loaded as `restyle` loads them."""
    whole = replace(recipe, light=False, gate=True)
    before = load_for_training(Weights.find(recipe.options()), whole)
    after = Weights.find(PromptOptions(model=str(output))).load(torch.float32)
    assert after.scheduler.config.prediction_type == "v_prediction"
    start = before.net.state_dict()
    return {name for name, x in after.net.state_dict().items() if not torch.equal(x, start[name])}


def test_the_defaults_are_the_papers():
    paper, settings = Recipe(), Recipe().settings("bf16", 0)
    assert (paper.frames, paper.intervals, paper.caption_dropout) == (16, (2, 4, 8), 0.1)
    assert (settings.steps, settings.learning_rate, settings.batches) == (100_000, 1e-5, 8)
    chosen = Recipe(light=True, precision="fp16", workers=0).settings("bf16", 8)
    assert (chosen.learning_rate, chosen.precision, chosen.workers) == (1e-4, "fp16", 0)


def test_the_objective_is_v_at_zero_terminal_snr_with_dropout(videos, recipe):
    recipe = replace(recipe, clips=40, size=16, condition_dropout=0.5, caption_dropout=0.25)
    parts = load_for_training(Weights.find(recipe.options()), recipe)
    objective = Objective(parts, canny_hints, recipe)
    examples = Clips(find_videos(videos), replace(recipe, clips=1), 16).draw(0) * 40
    clean = objective.prepare(examples[0]).latents.expand(40, -1, -1, -1, -1)
    reference = DDIMScheduler(1000, 0.00085, 0.012, "scaled_linear", rescale_betas_zero_snr=True)
    calls = []

    def oracle(noisy, timesteps, text, hint, conditions):
        calls.append((timesteps, text, conditions))
        kept = reference.alphas_cumprod[timesteps].view(-1, 1, 1, 1, 1)
        noise = (noisy - kept.sqrt() * clean) / (1 - kept).sqrt()
        return reference.get_velocity(clean, noise, timesteps)

    parts.net = oracle
    torch.manual_seed(0)
    assert objective.loss(examples)["loss"] < 1e-8
    [(timesteps, text, conditions)] = calls
    assert timesteps.sort().values.diff().tolist() == [25] * 39
    assert 4 <= sum(torch.allclose(x, parts.embed([""])[0], atol=1e-4) for x in text) <= 16
    for channels in (slice(0, 4), slice(4, 8)):
        assert 12 <= conditions[:, :, channels].flatten(1).any(1).sum() <= 28


def test_a_run_trains_both_networks_and_resumes_exactly(videos, recipe, tmp_path):
    recipe = replace(recipe, ema=0.5, steps=3)
    whole = train_stable(videos, tmp_path / "whole", recipe)
    train_stable(videos, tmp_path / "parts", replace(recipe, steps=2, workers=1))
    resumed = train_stable(videos, tmp_path / "parts", replace(recipe, gradient_checkpointing=True))
    assert resumed["loss"] == pytest.approx(whole["loss"], rel=1e-6)
    torch.testing.assert_close(
        *(load_file(tmp_path / name / "flowvid.safetensors") for name in ("whole", "parts"))
    )
    changed = changed_weights(tmp_path / "whole", recipe)
    assert {"unet.conv_out.weight", "controlnet.mid_block.resnets.0.conv1.weight"} < changed
    assert "unet.conv_out.gate.weight" in changed
    with PIL.Image.open(tmp_path / "whole/validation/000003.webp") as shown:
        assert (shown.n_frames, shown.size) == (2, (3 * 32, 32))
    with pytest.raises(WarpaintError, match="was trained with frames 2, not 3"):
        train_stable(videos, tmp_path / "parts", replace(recipe, frames=3))
    again = train_stable(videos, tmp_path / "parts", replace(recipe, steps=1), overwrite=True)
    assert again["loss"] == whole["loss"][:1]


def test_a_light_run_from_the_command_line_restyles(videos, recipe, tmp_path, capsys):
    (videos / "1.mkv").write_text("broken")
    output = tmp_path / "light"
    words = ["train", videos, "-o", output, "--model", recipe.model]
    words += ["--controlnet", recipe.controlnet, "--light", "--rank", 2, "--intervals", 1, 2]
    words += ["--frames", 2, "--size", 32, "--steps", 2, "--batches", 2, "--precision", "bf16"]
    main([str(word) for word in words])
    broken = load_file(output / "checkpoint.safetensors")["history/broken"].sum() * 2
    assert broken > 0
    assert f"skipped {broken:.0f} broken clips" in capsys.readouterr().out
    stock = {name for name in changed_weights(output, recipe) if not is_new(name)}
    assert {name.split(".")[0] for name in stock} == {"unet", "controlnet"}
    assert all(".transformer_blocks." in name for name in stock)
    result = warpaint.restyle(
        videos / "0.mkv", prompt="red", model=str(output), steps=1, output=tmp_path / "frames"
    )
    assert len(list(result.iterdir())) == 13


def test_a_run_or_a_model_without_a_gate_gains_one_only_when_asked(videos, recipe, tmp_path):
    def gated(name, **changes):
        train_stable(videos, tmp_path / name, replace(recipe, **{"steps": 1} | changes))
        return holds_gate(tmp_path / name / "flowvid.safetensors")

    assert not gated("old", gate=False)
    state = tmp_path / "old/checkpoint.safetensors"
    notes, tensors = read_checkpoint(state)
    settings = {k: v for k, v in json.loads(notes["settings"]).items() if k != "gate"}
    save_file(
        tensors, state, notes | {"settings": json.dumps(settings)}
    )  # as it used to be written
    assert not gated("old", steps=2)
    assert not gated("further", model=str(tmp_path / "old"))
    assert gated("new", model=str(tmp_path / "old"), gate=True)
    with pytest.raises(WarpaintError, match="has a gate"):
        gated("back", model=str(tmp_path / "new"), gate=False)


def test_bad_runs_are_refused_before_they_write(videos, recipe, tmp_path):
    output = tmp_path / "out"
    with pytest.raises(WarpaintError, match="size must be a multiple of 8"):
        train_stable(videos, output, replace(recipe, size=36))
    with pytest.raises(WarpaintError, match="no video can be trained on"):
        train_stable(videos, output, replace(recipe, frames=16))
    assert not output.exists()
    output.mkdir()
    (output / "flowvid.safetensors").write_text("someone's model")
    with pytest.raises(WarpaintError, match="has no run to resume"):
        train_stable(videos, output, recipe)
    with pytest.raises(WarpaintError, match="cannot be written"):
        train_stable(videos, videos / "0.txt", recipe)


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS out of memory")])
def test_running_out_of_memory_is_one_line(videos, recipe, tmp_path, monkeypatch, error):
    def exhaust(*_):
        raise error

    monkeypatch.setattr(Objective, "loss", exhaust)
    with pytest.raises(WarpaintError, match="pass --light"):
        train_stable(videos, tmp_path / "out", recipe)


@pytest.mark.parametrize("change", [{"frames": 1}, {"intervals": ()}, {"learning_rate": 0}])
def test_bad_recipes_are_named(change):
    with pytest.raises(WarpaintError, match=f"^{next(iter(change))} must be"):
        Recipe(**change)


def test_the_help_needs_no_torch():
    code = "import sys, warpaint.cli.train; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
