"""Imports run one way, as docs/architecture.md says."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import warpaint

ROOT = Path(warpaint.__file__).parent
CORE = {"media", "tracking", "diffusion", "tome"}
BELOW_MODELS = CORE | {"composite"}
MAY_IMPORT = dict.fromkeys(CORE, frozenset()) | {
    "composite": {"media", "tracking"},
    "models": BELOW_MODELS,
    "project": {"media", "tracking"},
    "render": BELOW_MODELS | {"models", "project"},
    "evaluate": BELOW_MODELS | {"models"},
    "pdiff": {"diffusion", "evaluate"},
    "training": BELOW_MODELS | {"models"},
}
FRONTS = {"api", "options", "projects", "cli", "web", "comfyui"}


def imports(file):
    pattern = r"^\s*from warpaint\.?([\w.]*) import \(?\s*(\w+)"
    found = re.findall(pattern, file.read_text(), re.MULTILINE)
    named = (
        f"{package}.{name}".strip(".") if is_module(f"{package}.{name}") else package
        for package, name in found
    )
    return set(named)


def is_module(name):
    place = ROOT.joinpath(*name.split("."))
    return place.is_dir() or place.with_suffix(".py").is_file()


IMPORTS = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts): imports(file)
    for file in ROOT.rglob("*.py")
}


def imported_by(package):
    return {
        name for module in IMPORTS if module.startswith(f"{package}.") for name in IMPORTS[module]
    }


def test_every_folder_has_its_place():
    assert {file.parent.name for file in ROOT.glob("*/*.py")} == {*MAY_IMPORT, "cli", "web"}


@pytest.mark.parametrize("package", sorted(MAY_IMPORT))
def test_a_package_imports_only_from_below(package):
    tops = {name.split(".")[0] for name in imported_by(package)}
    assert {top for top in tops if top in MAY_IMPORT or top in FRONTS} <= {
        package,
        *MAY_IMPORT[package],
    }


def test_no_modules_import_each_other():
    TopologicalSorter(
        {name: used - {name} for name, used in IMPORTS.items()}
    ).prepare()  # or raises


def test_the_renderer_does_not_look_inside_a_model():
    assert not [
        name for name in imported_by("render") if re.match(r"models\.(builtin|flowvid)", name)
    ]


def test_trackers_are_built_in_one_place():
    assert [module for module in IMPORTS if "tracking.dense" in IMPORTS[module]] == [
        "tracking.trackers"
    ]


def test_work_without_a_network_does_not_wait_for_torch():
    code = (
        "import sys; from warpaint import export_frame, suggest; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
