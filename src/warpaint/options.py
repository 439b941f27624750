"""The groups of options side by side, as the fronts offer them. Nothing below imports this."""

from dataclasses import dataclass

from warpaint.errors import WarpaintError
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.options import ModelOptions
from warpaint.project.options import FileOptions, ProjectOptions


@dataclass(frozen=True, kw_only=True)
class DemoOptions(FileOptions, ModelOptions):
    """The options of `demo`."""


@dataclass(frozen=True, kw_only=True)
class LookOptions(PromptOptions, FileOptions, ModelOptions):
    def __post_init__(self) -> None:
        super().__post_init__()
        for name in PromptOptions.among(vars(self)).changed() if self.prompt is None else ():
            raise WarpaintError(f"{name} is for an image model, and needs a prompt")


@dataclass(frozen=True, kw_only=True)
class Options(LookOptions, ProjectOptions):
    """Every option of `restyle`. Making one checks them."""
