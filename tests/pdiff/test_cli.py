import json
import subprocess
import sys

import pytest
from safetensors.torch import load_file

from warpaint import pdiff
from warpaint.cli.pdiff import app
from warpaint.errors import WarpaintError


def warpaint_pdiff(line):
    app(line.split(), exit_on_error=False, result_action="return_value")


def test_the_demo_leaves_all_that_the_other_commands_need(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    warpaint_pdiff("demo -o .")
    assert "than the soup" in capsys.readouterr().out
    assert json.loads((tmp_path / "report.json").read_text())["table"]["generated"]["worst"] > 0.94

    for file in sorted(tmp_path.glob("checkpoints/*"))[12:]:
        file.unlink()
    warpaint_pdiff("fit checkpoints --select norm,6 -o checkpoints/part.safetensors")
    warpaint_pdiff("sample checkpoints/part.safetensors --task task.py -n 5")
    (best,) = (tmp_path / "samples").iterdir()
    assert {name.split(".")[0] for name in load_file(best)} == {"1", "4", "6"}
    assert pdiff.Task.from_script(tmp_path / "task.py").score(load_file(best)) > 0.9
    warpaint_pdiff(
        "audit checkpoints/part.safetensors checkpoints --task task.py -n 3 --baseline-count 1"
    )
    assert (
        json.loads((tmp_path / "audit/report.json").read_text())["table"]["originals"]["models"]
        == 12
    )

    refused = {
        "demo -o .": "already exists",
        "fit checkpoints": "already exists",
        "fit checkpoints -o checkpoints/step-000.safetensors --overwrite": "also an input",
        "fit checkpoints -o samples --overwrite": "is a folder",
        "fit nowhere": "not a folder",
        "sample generator.safetensors -n 5": "already exists",
        "sample generator.safetensors -o task.py --overwrite": "is a file",
        "sample generator.safetensors --condition yes": "must be numbers",
        "sample task.py": "not a readable safetensors file",
        "audit generator.safetensors checkpoints --task report.json -o new": "not a Python file",
    }
    files = set(tmp_path.rglob("*"))
    for line, message in refused.items():
        with pytest.raises(WarpaintError, match=message):
            warpaint_pdiff(line)
    assert set(tmp_path.rglob("*")) == files


def test_the_commands_load_without_torch():
    check = "import sys, warpaint.cli.pdiff; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
