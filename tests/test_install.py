"""The pinned list agrees with pyproject, and the installer refuses, rebuilds and reinstalls."""

import importlib.util
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PINS = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if line[0] != "#"]
LINUX = {
    "kind": "CPython",
    "version": "3.11",
    "system": "Linux",
    "machine": "x86_64",
    "release": "2.28",
}
MAC = {"system": "Darwin", "machine": "arm64", "release": "14.0"}
WINDOWS = {"system": "Windows", "machine": "win-amd64", "release": ""}

spec = importlib.util.spec_from_file_location("install", ROOT / "scripts" / "install.py")
script = importlib.util.module_from_spec(spec)
spec.loader.exec_module(script)


def requirements(*, dev):
    extras = PROJECT["optional-dependencies"]
    lines = [line for name in extras if dev or name != "dev" for line in extras[name]]
    everything = map(Requirement, PROJECT["dependencies"] + lines)
    return [requirement for requirement in everything if requirement.name != PROJECT["name"]]


def test_the_list_holds_only_names_versions_and_markers():
    for line in PINS:
        assert re.fullmatch(r"[\w.-]+==[\w.]+( ; [\w .'()<>=!]+)?", line)
    assert "://" not in (ROOT / "constraints.txt").read_text()


def test_the_list_leaves_cuda_to_torch():
    assert not [line for line in PINS if re.match("nvidia|cuda|triton", line)]


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
@pytest.mark.parametrize("python", script.supported_pythons())
def test_the_list_pins_every_requirement_within_its_bounds(platform, python):
    where = {"sys_platform": platform, "python_version": python, "python_full_version": python}

    def applying(candidates):
        return [each for each in candidates if not each.marker or each.marker.evaluate(where)]

    pins = applying(map(Requirement, PINS))
    for requirement in applying(requirements(dev=True)):
        versions = [
            bound.version
            for pin in pins
            if pin.name == canonicalize_name(requirement.name)
            for bound in pin.specifier
        ]
        assert len(versions) == 1, f"{requirement}: run scripts/pin"
        assert versions[0] in requirement.specifier, f"{requirement}: run scripts/pin"


def test_every_library_is_bounded_at_both_ends():
    for requirement in requirements(dev=False):
        if not requirement.marker:
            assert {bound.operator for bound in requirement.specifier} >= {">=", "<"}, requirement


@pytest.mark.parametrize("change", [{}, {"machine": "aarch64"}, {"version": "3.14"}, MAC, WINDOWS])
def test_platforms_with_wheels_are_accepted(change):
    assert script.objection(**LINUX | change) is None


@pytest.mark.parametrize(
    ("change", "culprit"),
    [
        (MAC | {"machine": "x86_64"}, "Intel Mac"),
        (MAC | {"release": "13.7.1"}, "macOS 14 or later, and this has 13.7.1"),
        (WINDOWS | {"machine": "win32"}, "win32"),
        (WINDOWS | {"machine": "win-arm64"}, "win-arm64"),
        ({"system": "FreeBSD"}, "FreeBSD"),
        ({"release": "2.17"}, "glibc 2.28"),
        ({"release": ""}, "glibc 2.28"),
        ({"version": "3.9"}, "not CPython 3.9"),
        ({"version": "3.15"}, "not CPython 3.15"),
        ({"kind": "free-threaded CPython"}, "not free-threaded"),
    ],
)
def test_platforms_without_wheels_are_refused_in_one_line(change, culprit):
    (line,) = script.objection(**LINUX | change).splitlines()
    assert culprit in line


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """What the script would run, in a checkout in tmp_path."""
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    ran = []
    monkeypatch.setattr(script, "ROOT", tmp_path)
    monkeypatch.setattr(script, "run", lambda command, failure: ran.append(command))
    monkeypatch.delenv("PYTHON", raising=False)
    return ran


def test_another_python_is_found_when_the_first_is_unsuitable(commands, monkeypatch):
    monkeypatch.setattr(script, "fault", lambda *python: not python[-1].endswith("3.12"))
    assert script.find_python()[-1].endswith("3.12")


def test_a_broken_environment_is_rebuilt(commands, tmp_path):
    (tmp_path / "pyvenv.cfg").touch()
    script.ensure_environment(tmp_path)
    assert commands == [[sys.executable, "-m", "venv", "--clear", tmp_path]]


def test_a_broken_environment_stays_when_no_python_could_replace_it(
    commands, tmp_path, monkeypatch
):
    (tmp_path / "pyvenv.cfg").touch()
    monkeypatch.setenv("PYTHON", "no-such-python")
    with pytest.raises(SystemExit, match="no-such-python does not run"):
        script.ensure_environment(tmp_path)
    assert not commands


@pytest.mark.parametrize("name", [".", "pyproject.toml"])
def test_what_is_no_environment_is_left_alone(name, commands, tmp_path):
    with pytest.raises(SystemExit, match="not a virtual environment"):
        script.ensure_environment(tmp_path / name)
    assert not commands


@pytest.mark.parametrize("changed", ["pyproject.toml", "constraints.txt"])
def test_pip_runs_only_for_new_extras_or_changed_files(changed, commands, tmp_path):
    for extras in ([], [], ["web"], ["web"], []):
        script.install(tmp_path, "python", extras)
    (tmp_path / changed).write_text("other")
    script.install(tmp_path, "python", [])
    assert [command[-1] for command in commands] == [".", ".[web]", ".[web]"]


def test_a_failed_install_is_tried_again(commands, tmp_path, monkeypatch):
    script.install(tmp_path, "python", [])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(script, "run", lambda command, failure: sys.exit(failure))
        script.install(tmp_path, "python", ["web"])
    script.install(tmp_path, "python", [])
    assert [command[-1] for command in commands] == [".", "."]
