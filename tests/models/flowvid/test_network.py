import copy
import json
import ntpath
from types import SimpleNamespace

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from warpaint.errors import WarpaintError
from warpaint.models.flowvid.loading import checkpoint
from warpaint.models.flowvid.loading.weights import Weights
from warpaint.models.flowvid.network.layers import attend, attend_first_and_previous
from warpaint.models.flowvid.network.video_net import is_new


def inputs(clips=2, frames=3):
    torch.manual_seed(frames)
    return [
        torch.randn(clips, frames, 4, 8, 6),
        torch.randint(1000, (clips,)),
        torch.randn(clips, 12, 16),
        torch.rand(clips, frames, 3, 32, 24),
        torch.randn(clips, frames, 9, 8, 6),
    ]


@pytest.mark.parametrize("frames", [1, 2, 3, 5])
def test_attention_sees_the_first_and_the_previous_frame(frames):
    query, key, value = torch.randn(3, 2, frames, 6, 8, generator=torch.manual_seed(0))
    mixed = attend_first_and_previous(query, key, value, heads=2)
    for frame in range(frames):
        seen = [0, max(frame - 1, 0)]
        expected = attend(query[:, frame], *(x[:, seen].flatten(1, 2) for x in (key, value)), 2)
        torch.testing.assert_close(mixed[:, frame], expected)


def test_inflation_changes_nothing_until_trained(parts):
    *stock, conditions = inputs()
    before = parts.net(*stock)
    torch.testing.assert_close(parts.net.inflate()(*stock, conditions), before)
    assert parts.net.unet.conv_in.in_channels == parts.net.controlnet.conv_in.in_channels == 13


def test_trained_layers_mix_frames_but_never_clips(parts, wake):
    net, (noisy, *rest) = wake(parts.net.inflate()), inputs()
    changed = noisy.clone()
    changed[0, -1] += 1
    difference = (net(changed, *rest) - net(noisy, *rest)).abs().amax((2, 3, 4))
    assert difference[0].min() > 1e-4
    assert difference[1].max() == 0


def test_a_guided_batch_equals_its_halves(parts, wake):
    net, (noisy, timestep, text, *rest) = wake(parts.net.inflate()), inputs()
    halves = [net(noisy, timestep, prompts, *rest) for prompts in (text, -text)]
    together = net(noisy, timestep, torch.cat([text, -text]), *rest)
    torch.testing.assert_close(together, torch.cat(halves))


def test_checkpointing_keeps_gradients_even_for_mixed_lengths(parts, wake):
    plain = wake(parts.net.inflate()).train()
    thrifty = copy.deepcopy(plain)
    thrifty.enable_gradient_checkpointing()
    for net in (plain, thrifty):
        sum(net(*inputs(frames=frames)).square().mean() for frames in (4, 2)).backward()
    for expected, found in zip(plain.parameters(), thrifty.parameters(), strict=True):
        assert expected.grad is not None
        torch.testing.assert_close(found.grad, expected.grad)


def origin(toy):
    return checkpoint.Origin(base=str(toy / "base"), controlnet=str(toy / "canny"), control="canny")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("light", [False, True])
def test_a_saved_checkpoint_predicts_the_same(parts, wake, options, toy, tmp_path, light, version):
    net = parts.net.inflate()
    if version == 2:
        wake(net.add_gate().unet.conv_out.gate)
    if light:
        net.train_lightly(rank=2)
    optimizer = torch.optim.SGD([x for x in net.parameters() if x.requires_grad], lr=0.5)
    for _ in range(2):
        net(*inputs()).square().mean().backward()
        optimizer.step()
    file = checkpoint.save_checkpoint(net, origin(toy), tmp_path)
    assert all(is_new(name) or "lora" in name for name in load_file(file)) == light
    with safe_open(file, "pt") as opened:
        assert json.loads(opened.metadata()[checkpoint.FORMAT])["version"] == version
    for model in (tmp_path, file):
        loaded = Weights.find(options(model=str(model), controlnet=None)).load(torch.float32)
        torch.testing.assert_close(loaded.net(*inputs()), net(*inputs()), atol=1e-4, rtol=1e-4)
        assert loaded.scheduler.alphas_cumprod[-1] == 0


def test_a_model_on_another_drive_is_named_in_full(parts, options, toy, tmp_path, monkeypatch):
    def across_drives(path, start):
        return ntpath.relpath(f"C:{path}", f"D:{start}")

    with monkeypatch.context() as patch:
        patch.setattr(
            checkpoint, "os", SimpleNamespace(path=SimpleNamespace(relpath=across_drives))
        )
        file = checkpoint.save_checkpoint(parts.net.inflate(), origin(toy), tmp_path / "a/b")
    moved = file.rename(tmp_path / file.name)
    assert checkpoint.read_origin(moved) == origin(toy.resolve())
    assert Weights.find(options(model=str(moved), controlnet=None)).trained


def test_checkpoints_that_cannot_be_used_say_why(parts, options, toy, tmp_path):
    file = checkpoint.save_checkpoint(parts.net.inflate(), origin(toy), tmp_path / "run")
    with pytest.raises(WarpaintError, match="trained on canny control, not depth"):
        Weights.find(options(model=str(file), control="depth"))

    (tmp_path / "a/b").mkdir(parents=True)
    moved = str(file.rename(tmp_path / "a/b/moved.safetensors"))
    with pytest.raises(WarpaintError, match="which is gone; pass --base"):
        Weights.find(options(model=moved))
    assert Weights.find(options(model=moved, base=str(toy / "base"))).trained

    save_file({}, file, {checkpoint.FORMAT: json.dumps({"version": 3})})
    with pytest.raises(WarpaintError, match="has format 3"):
        Weights.find(options(model=str(file)))

    save_file({"unet.conv_in.bias": torch.zeros(8)}, file)
    with pytest.raises(WarpaintError, match="Missing key"):
        checkpoint.load_checkpoint(parts.net, file)
