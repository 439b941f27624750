"""Where weights come from: a folder or the Hugging Face Hub, and only ever as safetensors."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from huggingface_hub import errors, get_cached_repo_tree, hf_hub_download, snapshot_download
from safetensors import safe_open

from warpaint.errors import WarpaintError

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
PICKLES = (".bin", ".ckpt", ".pkl", ".pt", ".pth")
SMALL_FILES = ["*config.json", "model_index.json", "tokenizer/*", "README.md"]
VARIANTS = {  # whole, or in shards with an index
    None: r"(diffusion_pytorch_)?model(-\d+-of-\d+)?\.safetensors(\.index\.json)?",
    "fp16": r"(diffusion_pytorch_)?model\.(fp16(-\d+-of-\d+)?\.safetensors|.*index\.fp16\.json)",
}
HUB_FAILURES = {  # a subclass before its parent
    errors.GatedRepoError: "is gated: accept its terms on the Hub, then run `hf auth login`",
    errors.RepositoryNotFoundError: "is neither a file or folder here nor a model that the Hub "
    "shows you (for a private one, run `hf auth login`)",
    errors.LocalEntryNotFoundError: "is not on this machine in full, and cannot be downloaded "
    "(offline, or the Hub refuses)",
}


def gist(error: Exception) -> str:
    return " ".join(str(error).split())[:240] or type(error).__name__


@contextmanager
def blaming(name: str | Path) -> Iterator[None]:
    """Turn what the libraries raise about a model's files, of many kinds, into one line."""
    try:
        yield
    except (WarpaintError, ImportError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        known = (text for kind, text in HUB_FAILURES.items() if isinstance(error, kind))
        raise WarpaintError(f"{name}: {next(known, f'cannot be loaded: {gist(error)}')}") from error


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the libraries' advice to programmers, and their bars for what takes a moment."""
    with ExitStack() as undo:
        for logging in (diffusers.logging, transformers.logging):
            undo.callback(logging.set_verbosity, logging.get_verbosity())
            logging.set_verbosity_error()
            if logging.is_progress_bar_enabled():
                undo.callback(logging.enable_progress_bar)
                logging.disable_progress_bar()  # that of transformers covers the Hub's bars too
        yield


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


def names_in(file: Path) -> list[str]:
    with blaming(file), safe_open(file, "pt") as opened:
        return opened.keys()


@dataclass(frozen=True)
class Source:
    """A model's folder. From the Hub, the configs come at once and weights only when asked for."""

    name: str
    folder: Path
    on_hub: tuple[str, ...] = ()  # the files that the Hub has for it

    @classmethod
    def find(cls, name: str) -> "Source":
        if single_file(name):
            raise WarpaintError(f"{name}: is a file, where a folder or a Hub id is needed")
        if (folder := Path(name).expanduser()).is_dir():
            return cls(name, folder)
        if not HUB_ID.fullmatch(name):
            raise WarpaintError(f"{name}: no such file or folder, and not a Hub id (owner/name)")
        with blaming(name), quietly():
            try:
                folder = Path(snapshot_download(name, allow_patterns=SMALL_FILES))
            except errors.IncompleteSnapshotError as error:
                # Offline, with what another program cached, which may still be enough.
                folder = Path(error.snapshot_path)
            try:
                listed = get_cached_repo_tree(name, revision=folder.name)
            except errors.CachedRepoTreeNotFoundError:  # offline, and cached by an old client
                listed = []
        return cls(name, folder, tuple(file.path for file in listed))

    def config(self, file: str) -> dict[str, Any]:
        if not (self.folder / file).is_file():
            raise WarpaintError(f"{self.name}: has no {file}, so it is not the model needed here")
        with blaming(f"{self.name}/{file}"):
            return dict(json.loads((self.folder / file).read_bytes()))

    def files(self, part: str, pattern: str) -> list[str]:
        """The files of a subfolder whose names match a regular expression, here or on the Hub."""
        here = (Path(part, file.name) for file in (self.folder / part).glob("*"))
        files = {*here, *map(Path, self.on_hub)}
        found = (f for f in files if f.parent == Path(part) and re.fullmatch(pattern, f.name))
        return sorted(file.as_posix() for file in found)

    def fetch(self, file: str) -> Path:
        if not (self.folder / file).exists():
            with blaming(self.name):
                # The snapshot is named for its commit, so all files come from the same one.
                hf_hub_download(self.name, file, revision=self.folder.name)
        return self.folder / file

    def variants(self, part: str) -> dict[str | None, list[str]]:
        """The files of each precision in which a subfolder has its weights."""
        found = {variant: self.files(part, pattern) for variant, pattern in VARIANTS.items()}
        if not any(found.values()):
            where = f"{self.name}/{part}" if part else self.name
            raise WarpaintError(f"{where}: has no safetensors weights, and pickles are not read")
        return {variant: files for variant, files in found.items() if files}

    def load(self, kind: Any, part: str, dtype: torch.dtype) -> Any:
        """A diffusers or transformers model, from a subfolder, with none of its weights missing."""
        variant = self._fetch_weights(part, dtype)
        culprit = f"{self.name}/{part}" if part else self.name
        with blaming(culprit), quietly():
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
        variants, suited = self.variants(part), "fp16" if dtype == torch.float16 else None

        def merit(variant: str | None) -> tuple[bool, bool]:
            here = all((self.folder / file).exists() for file in variants[variant])
            return here, variant == suited

        best = max(variants, key=merit)
        for file in variants[best]:
            self.fetch(file)
        return best
