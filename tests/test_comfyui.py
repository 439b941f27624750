"""The node, called as ComfyUI calls it: with float tensors, and without gradients."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.footage import pan, texture
from warpaint.errors import WarpaintError

FOLDER = Path(__file__).parents[1] / "comfyui"
Node = runpy.run_path(str(FOLDER / "__init__.py"))["NODE_CLASS_MAPPINGS"]["WarpaintRestyle"]
# With shades between those of 8 bits, as a VAE decodes them.
FRAMES = torch.tensor(np.stack(pan(texture(0, 64, 120), 6, (2, 0), (64, 96)))) / 255.3


@torch.inference_mode()
def restyled(keyframes, at="", kind="auto", **more):
    return getattr(Node(), Node.FUNCTION)(FRAMES, keyframes, at, kind, 384, **more)


@pytest.mark.parametrize("at", ["", "0, 5"])
def test_a_look_is_carried_within_a_mask(at):
    masks = torch.zeros(6, 64, 96)
    masks[..., :48] = 1
    truth = FRAMES.flip(-1)
    frames, layer, confidence = restyled(truth[[0, 5]], at, mask=masks)
    assert (frames - truth)[:, :, :44].abs().mean() < 0.01
    assert torch.equal(frames[:, :, 48:], FRAMES[:, :, 48:])
    torch.testing.assert_close(FRAMES.lerp(layer[..., :3], layer[..., 3:]), frames)
    assert confidence.shape == masks.shape and confidence[:, :, 10:40].mean() > 0.8


def test_a_mark_s_layer_is_the_mark_alone():
    key = FRAMES[:1].clone()
    key[:, 20:30, 40:60] = torch.tensor([1.0, 0, 0])
    alpha = restyled(key, "0", "mark")[1][5, ..., 3]
    assert alpha[22:28, 32:48].min() > 0.95 and alpha.sum() < 230


@pytest.mark.parametrize("at", ["0", "0, 0", "0, last", "0 1 2"])
def test_each_keyframe_needs_a_frame_of_its_own(at):
    with pytest.raises(WarpaintError, match="a frame for each of 2 keyframes"):
        restyled(FRAMES[:2], at)


def test_the_sample_workflow_fits_the_node():
    nodes = json.loads((FOLDER / "example_workflows/restyle.json").read_text())["nodes"]
    (own,) = (node for node in nodes if node["type"] == "WarpaintRestyle")
    inputs = Node.INPUT_TYPES()["required"] | Node.INPUT_TYPES()["optional"]
    assert all(inputs[x["name"]][0] == x["type"] for x in own["inputs"])
    assert len(own["inputs"]) + len(own["widgets_values"]) == len(inputs)
    assert tuple(x["name"] for x in own["outputs"]) == Node.RETURN_NAMES
