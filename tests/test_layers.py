"""Imports run one way, as docs/architecture.md says."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import warpaint

ROOT = Path(warpaint.__file__).parent
CORE = {"media", "motion", "diffusion", "tome"}
MAY_IMPORT = dict.fromkeys(CORE, frozenset()) | {
    "models": CORE,
    "pipeline": CORE | {"models"},
    "evaluate": CORE | {"models"},
    "pdiff": {"diffusion", "evaluate"},
    "training": CORE | {"models"},
}


@pytest.mark.parametrize("package", sorted(MAY_IMPORT))
def test_a_package_imports_only_from_below(package):
    source = "".join(file.read_text() for file in (ROOT / package).rglob("*.py"))
    imported = set(re.findall(r"^\s*from warpaint(?:\.| import )(\w+)", source, re.MULTILINE))
    packages = {name for name in imported if (ROOT / name).is_dir()}
    assert packages - {package} <= MAY_IMPORT[package]


def test_work_without_a_network_does_not_wait_for_torch():
    code = (
        "import sys; from warpaint import export_frame, suggest; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
