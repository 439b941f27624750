"""Projects as the fronts offer them. Only here are all the options known, to be checked."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, cast

from warpaint.errors import WarpaintError
from warpaint.models.flowvid.options import FOR_ANY_EDITOR, PromptOptions
from warpaint.models.protocol import Model
from warpaint.notices import Notify, log
from warpaint.options import Options
from warpaint.project import saved
from warpaint.project.parts import Parts
from warpaint.project.pictures import Earlier
from warpaint.project.pins import Pins
from warpaint.project.selections import Masks
from warpaint.settings import Group


@dataclass
class Project(Parts):
    """What a user made. The parts take the forms that `restyle` takes."""

    def __post_init__(self) -> None:
        if isinstance(options := cast(Any, self.options), Group):
            self.options = options.changed()

    def save(self, folder: str | Path, *, overwrite: bool = False, notify: Notify = log) -> Path:
        """Paintings and still masks are copied, and named for their frames. Videos are not."""
        if gathered(self, {})[1]:
            raise WarpaintError("a model of your own cannot be saved; give it to restyle instead")
        return saved.save(self, Path(folder).expanduser(), overwrite=overwrite, notify=notify)

    @classmethod
    def load(cls, folder: str | Path) -> "Project":
        return cls(**vars(saved.load(folder)))


def opened(source: Any) -> Project:
    if isinstance(source, Project):
        return source
    return Project.load(source) if saved.project_file(source) else Project(source)


def gathered(
    source: Any,
    options: dict[str, Any],
    keyframe: Any = None,
    mask: Masks | None = None,
    pin: Pins | None = None,
    remove: Masks | None = None,
) -> tuple[Project, Any]:
    """One call's arguments as a checked project.

    Keyframes, still masks, pins and removals join a project's, and replace those on their frames.
    """
    project = opened(source)
    for name in project.options.keys() - {field.name for field in fields(Options)}:
        raise WarpaintError(f"{project.folder or 'the project'}: has an unknown option, {name!r}")
    options = project.options | options
    if isinstance(options.get("model"), type):
        raise WarpaintError(f"model must be made first, as in {options['model'].__name__}()")
    model = options.pop("model") if _is_own(options.get("model")) else None
    # A function is an editor with no prompt, which these options otherwise need.
    own = {name: options.pop(name) for name in FOR_ANY_EDITOR & options.keys() if callable(model)}
    keyframes: Any = [keyframe] if keyframe is not None else []
    masks: Any = project.masks if mask is None else mask
    if project.keyframes is not None:
        keyframes.append(Earlier(project.keyframes) if keyframes else project.keyframes)
    if mask is not None and isinstance(project.masks, Mapping):
        masks = _joined(mask, project.masks)
    return replace(
        project,
        keyframes=keyframes,
        masks=masks,
        pins=_joined(pin, project.pins),
        removals=_joined(remove, project.removals),
        options=Options(**options).changed() | PromptOptions(**own).changed(),
    ), model


def _is_own(model: object) -> bool:
    """A `Model`, a function or a diffusers pipeline, as against the name of one."""
    return isinstance(model, Model) or callable(model)


def _joined(new: Any, own: Any) -> Any:
    if new is None or own is None:
        return own if new is None else new
    return [new, Earlier(own)]
