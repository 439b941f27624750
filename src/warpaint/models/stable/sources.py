"""Where weights come from: a folder or the Hugging Face Hub, and only ever as safetensors."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import errors, snapshot_download

from warpaint.errors import WarpaintError

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
PICKLES = (".bin", ".ckpt", ".pkl", ".pt", ".pth")
HUB_FAILURES = {  # a subclass before its parent
    errors.GatedRepoError: "is gated: accept its terms on the Hub, then run `hf auth login`",
    errors.RepositoryNotFoundError: "is neither a file or folder here nor a model that the Hub "
    "shows you (for a private one, run `hf auth login`)",
    errors.LocalEntryNotFoundError: "is not a file or folder here, is not fully in the Hub's "
    "cache, and cannot be downloaded (offline, or the Hub refuses)",
}


@contextmanager
def blaming(name: str | Path) -> Iterator[None]:
    """Turn what the libraries raise about a model's files, of many kinds, into one line."""
    try:
        yield
    except (WarpaintError, ImportError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        known = (text for kind, text in HUB_FAILURES.items() if isinstance(error, kind))
        detail = " ".join(str(error).split())[:240] or type(error).__name__
        raise WarpaintError(f"{name}: {next(known, f'cannot be loaded: {detail}')}") from error


def single_file(name: str) -> Path | None:
    """The safetensors file that a name stands for, or None if it is a folder or a Hub id."""
    path = Path(name).expanduser()
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in PICKLES:
        raise WarpaintError(f"{name}: is a pickle, which can run code; use its .safetensors form")
    if path.is_file() and path.suffix != ".safetensors":
        raise WarpaintError(f"{name}: a model in one file must be named *.safetensors")
    if suffix == ".safetensors" and not path.is_file():
        raise WarpaintError(f"{name}: no such file")
    return path if path.is_file() else None


@dataclass(frozen=True)
class Source:
    """A model's folder. From the Hub, the configs come at once and weights only when asked for."""

    name: str
    folder: Path
    on_hub: bool

    @classmethod
    def find(cls, name: str) -> "Source":
        if single_file(name):
            raise WarpaintError(f"{name}: is a file, where a folder or a Hub id is needed")
        if (folder := Path(name).expanduser()).is_dir():
            return cls(name, folder, on_hub=False)
        if not HUB_ID.fullmatch(name):
            raise WarpaintError(f"{name}: no such file or folder, and not a Hub id (owner/name)")
        with blaming(name):
            small = ["*config.json", "model_index.json", "tokenizer/*", "README.md"]
            return cls(name, Path(snapshot_download(name, allow_patterns=small)), on_hub=True)

    def config(self, file: str) -> dict[str, Any]:
        if not (self.folder / file).is_file():
            raise WarpaintError(f"{self.name}: has no {file}, so it is not the model needed here")
        with blaming(f"{self.name}/{file}"):
            return dict(json.loads((self.folder / file).read_bytes()))

    def files(self, *patterns: str) -> list[Path]:
        """The files that match, downloaded if need be."""
        if self.on_hub:
            with blaming(self.name):
                # The snapshot is named for its commit, so all files come from the same one.
                snapshot_download(self.name, revision=self.folder.name, allow_patterns=[*patterns])
        return sorted(file for pattern in patterns for file in self.folder.glob(pattern))

    def load(self, kind: Any, part: str, dtype: torch.dtype) -> Any:
        """A diffusers or transformers model, from a subfolder, with none of its weights missing."""
        variant = self._fetch_weights(part, dtype)
        culprit = f"{self.name}/{part}" if part else self.name
        with blaming(culprit):
            model, found = kind.from_pretrained(
                self.folder / part,
                variant=variant,
                dtype=dtype,
                use_safetensors=True,
                output_loading_info=True,
            )
        if missing := sorted(found["missing_keys"]):
            raise WarpaintError(f"{culprit}: lacks {len(missing)} weights, such as {missing[0]}")
        return model

    def _fetch_weights(self, part: str, dtype: torch.dtype) -> str | None:
        """Choose the variant that is already here, or else the smallest that loses nothing."""
        stem = f"{part}/*model" if part else "*model"
        variants = {
            None: [f"{stem}.safetensors", f"{stem}-*[0-9].safetensors", f"{stem}*.index.json"],
            "fp16": [f"{stem}.fp16*.safetensors", f"{stem}*.index.fp16.json"],
        }
        order = ["fp16", None] if dtype == torch.float16 else [None, "fp16"]
        order.sort(key=lambda variant: not _weights(self.folder, variants[variant]))
        for variant in order:
            if any(file.suffix == ".safetensors" for file in self.files(*variants[variant])):
                return variant
        where = f" in {part}/" if part else ""
        raise WarpaintError(f"{self.name}: has no safetensors weights{where}; pickles are not read")


def _weights(folder: Path, patterns: list[str]) -> bool:
    return any(file.suffix == ".safetensors" for p in patterns for file in folder.glob(p))
