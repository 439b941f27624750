"""The real model classes at toy width, with random weights: this proves the sums, not the taste."""

from itertools import pairwise
from pathlib import Path

import PIL.Image
import pytest
import torch
import transformers
from torch.nn.functional import cosine_similarity

import warpaint
from tests.footage import pan, texture
from warpaint.errors import WarpaintError

TOKENIZER = Path(__file__).parents[1] / "fixtures/miniature/base/tokenizer"
FRAMES = [PIL.Image.fromarray(frame) for frame in pan(texture(0, 72, 140), 3)]
PROMPT = "red shapes on teal " * 20  # longer than the model reads


@pytest.fixture
def video(tmp_path):
    for index, frame in enumerate(FRAMES):
        frame.save(tmp_path / f"{index}.png")
    return tmp_path


def steadiness(vectors):
    return torch.stack([cosine_similarity(a, b, 0) for a, b in pairwise(vectors)]).mean().item()


@torch.no_grad()
def test_scores_agree_with_the_models_own_outputs(video):
    torch.manual_seed(0)
    small = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}
    sizes = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    pixels = transformers.CLIPImageProcessorPil(**sizes)
    words = transformers.CLIPTokenizer.from_pretrained(TOKENIZER)
    ends = {"bos_token_id": words.bos_token_id, "eos_token_id": words.eos_token_id}
    config = transformers.CLIPConfig(
        text_config=small | ends | {"vocab_size": len(words), "max_position_embeddings": 16},
        vision_config=small | {"image_size": 32, "patch_size": 8},
    )
    clip = transformers.CLIPModel(config).eval()
    dino = transformers.Dinov2Model(transformers.Dinov2Config(**small, image_size=32)).eval()
    for part in (clip, pixels, words):
        part.save_pretrained(video / "clip")
    for part in (dino, pixels):
        part.save_pretrained(video / "dino")

    models = {"features": str(video / "dino"), "clip": str(video / "clip")}
    data = warpaint.score(video, {"same": video}, prompt=PROMPT, **models)

    images = pixels(FRAMES, return_tensors="pt")
    both = clip(**images, **words(PROMPT, truncation=True, max_length=16, return_tensors="pt"))
    expected = {
        "consistency": steadiness(dino(**images).pooler_output),
        "clip_frame": steadiness(both.image_embeds),
        "clip_text": (both.logits_per_text / clip.logit_scale.exp()).mean().item(),
    }
    assert max(expected.values()) < 0.9999
    assert {key: data["scores"]["same"][key] for key in expected} == pytest.approx(
        expected, abs=1e-5
    )
    assert data["models"] == models
    with pytest.raises(WarpaintError, match="dino: is not a CLIP model"):
        warpaint.score(video, video, features=None, clip=models["features"])


def test_only_a_default_model_may_be_absent(video, monkeypatch):
    absent = str(video / "absent")
    monkeypatch.setattr("warpaint.evaluate.judges.FEATURES", absent)
    monkeypatch.setattr("warpaint.evaluate.judges.CLIP", absent)
    data = warpaint.score(video, {"same": video}, prompt="ink")
    assert [*data["scores"]["same"]] == ["warp_error", "sharpness", "colour_drift", "edit"]
    assert "--features" in data["notes"][0] and "--clip" in data["notes"][1]
    with pytest.raises(WarpaintError, match="absent: no such file"):
        warpaint.score(video, video, features=absent)
