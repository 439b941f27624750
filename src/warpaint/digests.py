"""Short names for things, which differ whenever the things do."""

import hashlib
import re
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

PACKAGE = Path(__file__).parent
IMPORT = re.compile(r"^ *from warpaint([\w.]*) import (\w*)", re.MULTILINE)


def digest(*parts: object) -> str:
    """Of arrays, files, and things whose `repr` says all about them."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(repr(part.shape).encode())
            total.update(np.ascontiguousarray(part).data)
        elif isinstance(part, Path):
            total.update(hashlib.sha256(part.read_bytes()).digest())
        else:
            total.update(f"{part!r}\0".encode())
    return total.hexdigest()[:32]


@cache
def code_digest(module: str) -> str:
    """Of one of our modules, all of ours that it imports, and the libraries that handle pixels."""
    versions = av.__version__, cv2.__version__, np.__version__
    return digest(*sorted(source_files(module)), *versions)


def source_files(module: str) -> set[Path]:
    found, waiting = set(), [module.removeprefix("warpaint")]
    while waiting:
        place = PACKAGE.joinpath(*waiting.pop().split("."))
        file = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
        if place != PACKAGE and file not in found and file.is_file():
            found.add(file)
            for package, name in IMPORT.findall(file.read_text(encoding="utf-8")):
                waiting += package, f"{package}.{name}"
    return found
