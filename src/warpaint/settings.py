"""Groups of options. Each part of the product has its own, and sees no other."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Literal, NamedTuple, Self, get_args, get_origin

from warpaint.errors import WarpaintError, check_number


class Range(NamedTuple):
    low: float
    high: float


class Count(Range):
    """Of whole numbers."""


@dataclass(frozen=True, kw_only=True)
class Group:
    """None leaves an option at its default. Making a group checks its ranges and choices."""

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{f.name: options[f.name] for f in fields(cls) if f.name in options})

    def limits(self) -> dict[str, Range]:
        return {}

    def changed(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        return {f.name: x for f in fields(self) if (x := getattr(self, f.name)) != f.default}

    def __post_init__(self) -> None:
        for field in fields(self):
            value, choices = getattr(self, field.name), _choices(field.type)
            if value is None:
                object.__setattr__(self, field.name, field.default)
            elif isinstance(value, Real) and hasattr(value, "item"):  # one of NumPy's numbers
                object.__setattr__(self, field.name, value.item())
            elif choices:
                for each in value if get_origin(field.type) is tuple else [value]:
                    if each not in choices:
                        names = f"{', '.join(choices[:-1])} or {choices[-1]}"
                        raise WarpaintError(f"{field.name} must be {names}, not {each!r}")
        for name, limit in self.limits().items():
            check_number(name, getattr(self, name), *limit, whole=isinstance(limit, Count))


def _choices(kind: Any) -> tuple[str, ...]:
    if get_origin(kind) is Literal:
        return get_args(kind)
    return sum(map(_choices, get_args(kind)), ())
