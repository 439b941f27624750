"""Token merging: cheaper attention for diffusers models, at a measured cost in fidelity."""

from warpaint.tome.groups import merge_grid
from warpaint.tome.options import check_ratio
from warpaint.tome.patch import apply_patch, patched, remove_patch

__all__ = ["apply_patch", "check_ratio", "merge_grid", "patched", "remove_patch"]
