"""The docs' examples run, on tiny files with the names that they use."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch

from tests.footage import pan, strokes, texture
from warpaint import over
from warpaint.cli import app, main
from warpaint.media.read import open_clip
from warpaint.media.stills import write_image
from warpaint.media.write import write_clip

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MINIATURE = ROOT / "tests" / "fixtures" / "miniature"


def commands(page):
    lines = re.findall(
        r"^(?: {4})?warpaint (.+)", page.read_text().replace("\\\n", ""), re.MULTILINE
    )
    typed = r" -|^\w+$|^\w+ \S+/( +#|$)"  # with an option, alone, or on a folder; others are prose
    return [shlex.split(line, comments=True) for line in lines if re.search(typed, line)]


def python_examples(name):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)
    assert examples
    return "\n".join(examples)


@pytest.fixture
def studio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = pan(texture(0, 32, 180), 124, (1, 0), (32, 48))
    for name, count in (("clip", 5), ("film", 124)):
        (tmp_path / name).mkdir()
        for index, frame in enumerate(frames[:count]):
            write_image(tmp_path / name / f"{index}.png", frame)
        write_clip(f"{name}.mp4", frames[:count], open_clip(name))
    for name in ("painted", "mine", "first", "a", "m"):
        write_image(tmp_path / f"{name}.png", strokes(frames[0]))
    fix = np.zeros((32, 48, 4), np.uint8)
    fix[10:20, 20:30] = 255, 0, 0, 255
    for name in ("fix", "logo"):
        write_image(tmp_path / f"{name}.png", fix)
    write_image(tmp_path / "b.png", strokes(frames[120]))
    return PIL.Image.fromarray(strokes(frames[120]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    for words in commands(page):
        app.parse_args(words, exit_on_error=False)
    for link in re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", page.read_text()):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_linked_headings_and_benchmarks_exist(page):
    for link, anchor in re.findall(r"\]\(([^):#]*)#([^)]+)\)", page.read_text()):
        headings = re.findall(r"^#+ (.+)", (page.parent / (link or page)).read_text(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
    for module in re.findall(r"python -m (benchmarks(?:\.\w+)+)", page.read_text()):
        place = ROOT.joinpath(*module.split("."))
        assert place.with_suffix(".py").exists() or (place / "__main__.py").exists(), module


@pytest.mark.parametrize("name", ["docs/restyling.md", "docs/films.md", "docs/prompts.md"])
def test_commands_run(name, studio):
    tiny = ["--model", f"{MINIATURE}/base", "--controlnet", f"{MINIATURE}/controlnet", "--steps=2"]
    for words in commands(ROOT / name):
        if "--prompt" in words:
            words[words.index("--prompt") + 1] = "red shapes"  # its tokenizer knows few words
            words += tiny
        main([*words, "--overwrite"])
        assert Path(words[words.index("-o") + 1]).exists()


def test_the_project_commands_write_what_their_page_shows(studio):
    page = ROOT / "docs" / "projects.md"
    for words in commands(page):
        main(words)
    (shown,) = re.findall(r"```json\n(.*?)```", page.read_text(), re.DOTALL)
    assert json.loads(Path("my-project/project.json").read_text()) == json.loads(shown)
    assert len([*open_clip("my-project/result.mp4").frames()]) == 124
    assert Path("try.mp4").exists()


@pytest.mark.parametrize(
    ("name", "frames"), [("docs/python.md", 5), ("docs/films.md", 124), ("docs/projects.md", 124)]
)
def test_python_examples_run(name, frames, studio):
    exec(python_examples(name), {"pillow_image": studio})
    assert len([*open_clip("out.mp4").frames()]) == frames


def test_the_examples_in_memory_paint_what_they_ask_for(studio):
    exec(python_examples("docs/python.md"), names := {})
    frames, masks, results = names["frames"], names["masks"], np.stack(names["results"])
    assert np.array_equal(results[~masks], frames[~masks])
    assert (results[0] != frames[0]).any()
    assert np.array_equal([*map(over, names["layers"], frames)], results)
    assert np.array_equal(names["tinted"][0], names["painted"])
    assert np.shape(names["tinted"]) == frames.shape


def test_the_merging_example_runs():
    from diffusers import StableDiffusionPipeline

    pipe = StableDiffusionPipeline.from_pretrained(MINIATURE / "base", dtype=torch.float32)
    example = python_examples("docs/token-merging.md").replace(
        'house"', 'house", num_inference_steps=2'
    )
    exec(example, names := {"pipe": pipe})
    assert names["image"].size == (64, 64)


def test_the_weights_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.LayerNorm(4), torch.nn.Linear(4, 2), torch.nn.LayerNorm(2))
    inputs = torch.randn(64, 4)
    data = inputs, (inputs[:, 0] > 0).long()
    step = (
        "optimiser.zero_grad(); cross_entropy(model(inputs), labels).backward(); optimiser.step()"
    )
    example = python_examples("docs/p-diff.md").replace("...  # your training step", step)
    names = {"torch": torch, "cross_entropy": torch.nn.functional.cross_entropy, "model": model}
    exec(example, names | {"batches": [data] * 20, "train": data, "test": data})
    assert (tmp_path / "audit" / "report.html").exists()
