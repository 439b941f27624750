"""The arguments of a patch, checked once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from warpaint.errors import WarpaintError, check_count

Mode = Literal["auto", "keys", "tokens"]
# One ratio; one for each downsampling factor; or a function of the timestep and that factor.
Ratio = float | Mapping[int, float] | Callable[[float, int], float]


def check_ratio(ratio: object, limit: float = 0.75) -> float:
    """Return `ratio` as a float, or say why it cannot be one."""
    if isinstance(ratio, bool) or not isinstance(ratio, Real) or not 0 <= float(ratio) <= limit:
        raise WarpaintError(f"ratio must be a number from 0 to {limit:.4g}, not {ratio!r}")
    return float(ratio)


@dataclass(frozen=True)
class Options:
    """See `apply_patch`."""

    ratio: Ratio
    max_downsample: int | None
    sx: int
    sy: int
    use_rand: bool
    merge_attn: bool
    merge_crossattn: bool
    merge_mlp: bool
    mode: Mode
    seed: int
    reuse: int
    frames: int

    def __post_init__(self) -> None:
        for name in ("sx", "sy", "reuse", "frames"):
            check_count(name, getattr(self, name))
        check_count("seed", self.seed, least=0)
        if self.max_downsample is not None:
            check_count("max_downsample", self.max_downsample)
        for name in ("use_rand", "merge_attn", "merge_crossattn", "merge_mlp"):
            if getattr(self, name) not in (True, False):
                raise WarpaintError(f"{name} must be True or False, not {getattr(self, name)!r}")
        if self.mode not in get_args(Mode):
            raise WarpaintError(f"mode must be auto, keys or tokens, not {self.mode!r}")
        if not (self.merge_attn or self.merge_crossattn or self.merge_mlp):
            raise WarpaintError("nothing to merge: merge_attn, _crossattn and _mlp are all off")
        if self.sx * self.sy == 1:
            raise WarpaintError("nothing to merge: with sx=1 and sy=1 every token is kept")
        if self.mode == "keys" and self.whole_tokens:
            raise WarpaintError(
                "mode='keys' does not go with sx, sy, use_rand, merge_crossattn or merge_mlp"
            )
        if self.frames > 1 and self.whole_tokens:
            raise WarpaintError("frames needs mode='keys', without tomesd's tuning arguments")
        for level in self.ratio if isinstance(self.ratio, Mapping) else [1]:
            check_count("a level of ratio", level)
            if not callable(self.ratio):
                self.ratio_at(None, level)

    @property
    def whole_tokens(self) -> bool:
        """Whether tomesd's method is asked for, by name or by an argument that only it has."""
        tuned = (self.sx, self.sy) != (2, 2) or not self.use_rand
        return self.mode == "tokens" or tuned or self.merge_crossattn or self.merge_mlp

    def ratio_at(self, timestep: float | None, level: int) -> float:
        limit = 1 - 1 / (self.sx * self.sy)
        if isinstance(self.ratio, Mapping):
            return check_ratio(self.ratio[level], limit)
        if not callable(self.ratio):
            return check_ratio(self.ratio, limit)
        if timestep is None:
            raise WarpaintError("ratio is a function of the timestep, but the model was given none")
        return check_ratio(self.ratio(timestep, level), limit)
