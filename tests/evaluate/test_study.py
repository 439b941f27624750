import json
import shutil
from pathlib import Path

import pytest
import torch
from transformers import BitImageProcessorPil, Dinov2Config, Dinov2Model

from warpaint.cli.tome import app
from warpaint.errors import WarpaintError
from warpaint.evaluate.study import fastest, study

MINIATURE = Path(__file__).parents[1] / "fixtures/miniature/base"
QUICK = {"ratios": [0.1, 0.75], "steps": 4, "guidance_scale": 3, "device": "cpu"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "prompts.txt").write_text("red shapes\nwhite striped shapes on navy\n")
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=12, num_hidden_layers=1, image_size=28)
    Dinov2Model(config).save_pretrained(folder / "features")
    BitImageProcessorPil(size={"shortest_edge": 28}, do_center_crop=False).save_pretrained(
        folder / "features"
    )
    inputs = MINIATURE, folder / "prompts.txt", folder / "out"
    return folder, study(*inputs, features=str(folder / "features"), max_error=0, **QUICK)


def test_errors_on_trained_weights_grow_with_the_ratio(finished):
    data = finished[1]
    rows = {row["name"]: row for row in data["settings"]}
    mse = {name: row["mse"] for name, row in rows.items()}
    assert data["repeatable"]
    assert 0 == mse["unmerged again"] < mse["keys 0.1"] < mse["keys 0.75"] < mse["other seeds"]
    assert 0 < mse["tokens 0.1"] < mse["tokens 0.75"] < mse["other seeds"]
    assert rows["unmerged"]["frechet"] == rows["unmerged again"]["frechet"] > 0
    assert all(row["seconds"] > 0 and row["peak_mb"] > 0 for row in rows.values())
    assert abs(rows["keys 0.75"]["words_correlation"]) == pytest.approx(1)
    assert data["fastest"] == "unmerged"


def test_report_holds_every_pair_and_picture(finished):
    saved = json.loads((finished[0] / "out/report.json").read_text())
    assert len(saved["pairs"]) == 2 * 7
    assert (finished[0] / "out/report.html").read_text().count("<img") == 2 * 7 + 2


def test_the_command_resumes_and_remakes_only_what_is_lost(finished, tmp_path, capsys):
    folder, data = finished
    images = shutil.copytree(folder / "out/images", tmp_path / "images")
    for damaged in sorted(images.iterdir())[:3]:  # two of the 16 serve only the Frechet distance
        damaged.write_bytes(damaged.read_bytes()[:200])
    before = {path: path.read_bytes() for path in images.iterdir()}
    paths = ["--model", MINIATURE, "--prompts", folder / "prompts.txt", "-o", tmp_path]
    options = "--ratios 0.1 0.75 --steps 4 --guidance-scale 3 --device cpu --features none"
    app(["study", *map(str, paths), *options.split()], result_action="return_value")
    assert "keys 0.75" in capsys.readouterr().out
    assert 1 <= sum(path.read_bytes() != before.get(path) for path in images.iterdir()) <= 3
    again = json.loads((tmp_path / "report.json").read_text())
    assert [pair["mse"] for pair in again["pairs"]] == [pair["mse"] for pair in data["pairs"]]


def test_the_control_catches_a_model_that_does_not_repeat(finished, tmp_path):
    def disturb(module, inputs, output):
        return output + torch.randn_like(output) if isinstance(module, torch.nn.SiLU) else None

    with torch.nn.modules.module.register_module_forward_hook(disturb):
        options = {**QUICK, "ratios": [0.5], "modes": ["keys"], "steps": 1, "features": None}
        data = study(MINIATURE, finished[0] / "prompts.txt", tmp_path, **options)
    assert not data["repeatable"]
    assert "Control FAILED" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("limit", "name"), [(0, "unmerged"), (10, "light"), (1e9, "heavy")])
def test_fastest_within_an_error(limit, name):
    rows = [("unmerged", 0, 0, 5), ("light", 0.1, 10, 4), ("heavy", 0.5, 99, 3), ("again", 0, 0, 1)]
    summary = [dict(zip(("name", "ratio", "mse", "seconds"), row, strict=True)) for row in rows]
    assert fastest(summary, limit) == name


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ratios": [50]}, "ratio must"),
        ({"ratios": [0]}, "above 0"),
        ({"modes": ["auto"]}, "modes must"),
        ({"steps": 0}, "steps must"),
        ({"max_error": float("nan")}, "max_error must"),
        ({"size": 65}, "divisible"),
        ({"model": "./nowhere"}, "no such file"),
        ({"model": MINIATURE / "unet"}, "no model_index.json"),
        ({"features": str(MINIATURE)}, "no preprocessor_config.json"),
    ],
)
def test_bad_input_is_refused_before_any_picture(tmp_path, options, cause):
    with pytest.raises(WarpaintError, match=cause):
        study(**{"model": MINIATURE, "output": tmp_path, "features": None} | options)
    assert not any(tmp_path.iterdir())


def test_a_finished_report_is_not_replaced(finished):
    with pytest.raises(WarpaintError, match="already exists"):
        study(MINIATURE, output=finished[0] / "out")
