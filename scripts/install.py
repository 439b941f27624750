"""Install warpaint into .venv at the versions in constraints.txt. See docs/installing.md.

Usage: install.py [EXTRA,EXTRA...]. A caller that captures the output gets the folder of the
environment's programs.

This runs on Python 3.6 too, so that too old a Python can find a better one or say what is wrong.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WINDOWS = os.name == "nt"

# Where torch and PyAV have wheels: the processors, and the oldest macOS or glibc.
WHEELS = {
    "Linux": ({"x86_64", "aarch64"}, "glibc", "2.28"),
    "Darwin": ({"arm64"}, "macOS", "14"),
    "Windows": ({"win-amd64"}, "Windows", ""),
}
PROBE = """
import json, platform, sys, sysconfig
system, (libc, libc_version) = platform.system(), platform.libc_ver()
threads = "free-threaded " if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
print(json.dumps({
    "kind": threads + platform.python_implementation(),
    "version": "%d.%d" % sys.version_info[:2],
    "system": system,
    "machine": sysconfig.get_platform() if system == "Windows" else platform.machine(),
    "release": libc_version if libc == "glibc" else platform.mac_ver()[0],
}))
"""


def numbers(version):
    return tuple(map(int, re.findall(r"\d+", version)))


def supported_pythons():
    # Not tomllib, which came with 3.11.
    text = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    first, stop = re.search(r'requires-python = ">=3\.(\d+),<3\.(\d+)"', text).groups()
    return [f"3.{minor}" for minor in range(int(first), int(stop))]


def objection(kind, version, system, machine, release):
    """Why the libraries have no wheels for such a Python, or None if they have."""
    machines, base, oldest = WHEELS.get(system, (set(), "", ""))
    if machine not in machines:
        name = "an Intel Mac, or an Intel Python" if system == "Darwin" else f"{system} {machine}"
        return (
            f"torch has no build for {name}: warpaint needs Linux on x86_64 or aarch64, "
            "macOS on Apple silicon, or Windows on x64"
        )
    if numbers(release) < numbers(oldest):
        return f"torch and PyAV need {base} {oldest} or later, and this has {release or 'none'}"
    versions = supported_pythons()
    if kind != "CPython" or version not in versions:
        return (
            f"warpaint needs CPython {versions[0]} to {versions[-1]}, not {kind} {version}: "
            "install one, and put it on PATH or name it in PYTHON"
        )
    return None


def output(*command):
    """What the command prints, or None if it fails."""
    # Otherwise a Python built for an old macOS is told that every newer one is 10.16.
    env = dict(os.environ, SYSTEM_VERSION_COMPAT="0")
    try:
        return subprocess.check_output(list(map(str, command)), stderr=subprocess.DEVNULL, env=env)
    except (OSError, subprocess.CalledProcessError):
        return None


def fault(*python):
    facts = output(*python, "-c", PROBE)
    return objection(**json.loads(facts.splitlines()[-1])) if facts else f"{python[0]} does not run"


def find_python():
    if os.environ.get("PYTHON"):
        commands = [[os.environ["PYTHON"]]]
    else:
        commands = [[sys.executable]] + [
            ["py", f"-{version}"] if WINDOWS else [f"python{version}"]
            for version in reversed(supported_pythons())
        ]
    for command in commands:
        if not fault(*command):
            return command
    sys.exit(f"setup: {fault(*commands[0])}")


def ensure_environment(venv):
    """Keep the environment if it works, and otherwise make it anew. Returns its Python."""
    python = venv / ("Scripts/python.exe" if WINDOWS else "bin/python")
    exists = (venv / "pyvenv.cfg").is_file()
    if exists and not fault(python) and output(python, "-m", "pip", "--version"):
        return python
    if not exists and (venv.is_file() or any(not path.is_dir() for path in venv.rglob("*"))):
        sys.exit(f"setup: {venv} is not a virtual environment: move it away")
    maker = find_python()
    if exists:
        print(f"Rebuilding {venv}, which is incomplete or has the wrong Python.", file=sys.stderr)
    run([*maker, "-m", "venv", "--clear", venv], "the environment could not be made")
    return python


def run(command, failure):
    if subprocess.call(list(map(str, command)), cwd=str(ROOT), stdout=sys.stderr):
        sys.exit(f"setup: {failure}, for the reason above")


def fingerprint():
    # The path too, as an editable install breaks when the checkout moves.
    files = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    return hashlib.sha256(b"\0".join([bytes(ROOT), *files])).hexdigest()


def install(venv, python, extras):
    """Run pip, unless these extras were installed from the same files before."""
    stamp = venv / "installed"
    done, *earlier = (stamp.is_file() and stamp.read_text().split()) or [None]
    if done == fingerprint() and set(extras) <= set(earlier):
        return
    extras = sorted({*extras, *earlier})
    print(f"Installing into {venv}; the first time takes a few minutes.", file=sys.stderr)
    if WINDOWS:
        print(
            "On Windows the torch that pip installs uses only the CPU. For an NVIDIA GPU, add a "
            "CUDA build from https://pytorch.org/get-started/locally/: see docs/installing.md.",
            file=sys.stderr,
        )
    stamp.write_text(" ".join(["unfinished", *earlier]))
    pip = [python, "-m", "pip", "install", "-q", "--only-binary=:all:", "-c", "constraints.txt"]
    # Compiling all of the extras' modules takes longer than the few that are ever imported.
    target = ["--no-compile", "-e", f".[{','.join(extras)}]"] if extras else ["-e", "."]
    run([*pip, *target], "pip failed")
    stamp.write_text(" ".join([fingerprint(), *extras]))


def main(arguments):
    extras = [extra for argument in arguments for extra in argument.split(",")]
    if not all(re.fullmatch(r"\w[\w-]*", extra) for extra in extras):
        sys.exit("usage: scripts/setup [EXTRA,EXTRA...]")
    venv = ROOT / (os.environ.get("WARPAINT_VENV") or ".venv")
    python = ensure_environment(venv)
    install(venv, python, extras)
    if not sys.stdout.isatty():
        # As bytes, since Windows would add a carriage return and use its own code page.
        sys.stdout.buffer.write(os.fsencode(python.parent.as_posix()) + b"\n")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
