"""Find SAM's weights, and load them only once an object has to be followed."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from warpaint.notices import Caution, Notify, log

if TYPE_CHECKING:
    import torch

    from warpaint.tracking.objects.sam import Sam

MODEL = "facebook/sam2.1-hiera-tiny"
FILES = "config.json", "model.safetensors"

_loading = Lock()


class Segmenter:
    def __init__(
        self, device: "Callable[[], torch.device] | None" = None, notify: Notify = log
    ) -> None:
        self.device, self.notify = device, notify

    def __call__(self) -> "Sam | None":
        with _loading:
            return _loaded(self.folder, self.device and self.device()) if self.folder else None

    @cached_property
    def folder(self) -> Path | None:
        """None if SAM cannot be had, which is said once."""
        reason = "the objects extra is not installed"
        if find_spec("transformers"):
            from huggingface_hub import hf_hub_download

            def fetched(*, offline: bool) -> Path:
                files = [hf_hub_download(MODEL, name, local_files_only=offline) for name in FILES]
                return Path(files[0]).parent

            with suppress(OSError):
                return fetched(offline=True)
            self.notify(f"downloading {MODEL} (156 MB), which follows objects")
            with suppress(Exception):  # each of the hub's transports has errors of its own
                return fetched(offline=False)
            reason = f"{MODEL} could not be downloaded"
        self.notify(Caution(f"objects are followed by optical flow, and not by SAM: {reason}"))
        return None


@lru_cache(maxsize=1)
def _loaded(folder: Path, device: "torch.device | None") -> "Sam":
    from warpaint.tracking.objects.sam import Sam

    return Sam(folder, device)
