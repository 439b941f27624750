"""From checkpoints to a generator."""

import warnings
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor, nn

from warpaint.devices import pick_device
from warpaint.diffusion.loop import Settings, train
from warpaint.errors import WarpaintError
from warpaint.pdiff.anchors import Anchors, Regression, components, last_members
from warpaint.pdiff.checkpoints import Checkpoints
from warpaint.pdiff.generator import Generator, seeded
from warpaint.pdiff.methods import Trainer, build
from warpaint.pdiff.networks import CONTEXT
from warpaint.pdiff.pca import principal, survey
from warpaint.pdiff.recipes import Paper, Recipe, as_recipe
from warpaint.pdiff.selection import Selection
from warpaint.pdiff.sources import Conditions, Source, load_checkpoints

PAPER_SIZE = 1_000_000  # values; a batch's activations then fill about 4 GB


def fit(
    source: Source,
    *,
    method: str | Recipe = "fast",
    select: Selection = "all",
    conditions: Conditions | None = None,
    runs: Sequence[Hashable] | None = None,
    basis_gb: float = 1.0,
    seed: int = 0,
    device: str = "auto",
    progress: bool = False,
) -> Generator:
    """Learn to generate weights from a Recorder, a folder of checkpoints, or state dicts.

    `method` is "fast", "paper", or a `Fast` or `Paper` with other sizes. `select` and `conditions`
    are as for `load_checkpoints`. Checkpoints that cannot be averaged are told apart by distance,
    unless `runs` gives a label for each. `basis_gb` caps the PCA basis, and so the memory used.
    """
    recipe = as_recipe(method)
    trainer = _trainer(recipe, seeded(seed).initial_seed(), pick_device(device), progress)
    if not 0 < basis_gb < torch.inf:
        raise WarpaintError(f"basis_gb must be above 0, not {basis_gb}")
    checkpoints = load_checkpoints(source, select, conditions)
    most = _affordable_rank(checkpoints, recipe, basis_gb)
    described = torch.stack(checkpoints.conditions)
    same_task = _same([tuple(row) for row in described.tolist()])
    if described.numel() and same_task.all():
        raise WarpaintError("every checkpoint has the same condition; give none, or several")
    if runs is not None and len(runs) != len(checkpoints):
        raise WarpaintError(f"runs has {len(runs)} labels for {len(checkpoints)} checkpoints")

    gram, near = survey(checkpoints)
    basis, coordinates = principal(checkpoints, gram, most)
    _warn_of_truncation(float(coordinates.square().sum() / gram.trace()), basis_gb)
    labels = components((near if runs is None else _same(runs)) & same_task)
    anchors = Anchors.around(coordinates, labels, described)
    regression = None
    if described.numel():
        regression = Regression.fit(anchors.conditions.clone(), anchors.centres)

    model = build(recipe, basis.directions, seed)
    offsets, contexts = _examples(coordinates, anchors, regression)
    if len(offsets):
        model.learn(offsets, contexts, basis.directions, trainer)
    else:
        warnings.warn(
            "no two checkpoints are close enough to mix, so samples will be copies of them: "
            "record several from each run",
            stacklevel=2,
        )
    lasts = [checkpoints.carried(row) for row in last_members(labels).tolist()]
    carried = {name: torch.stack([last[name] for last in lasts]) for name in lasts[0]}
    return Generator(
        checkpoints.layout, basis, anchors, regression, model.eval(), carried, checkpoints.packaging
    )


def _examples(
    coordinates: Tensor, anchors: Anchors, regression: Regression | None
) -> tuple[Tensor, Tensor]:
    """Offsets in units of their radius, and what the denoiser is told of each."""
    centres, radii = anchors.centres[anchors.labels], anchors.radii[anchors.labels]
    contexts = anchors.context(centres, False, CONTEXT)
    offsets = coordinates - centres
    if regression:
        # Each checkpoint also teaches how far off the centre is when its task is unseen.
        guesses = centres - regression.misses[anchors.labels]
        offsets = torch.cat([offsets, regression.misses[anchors.labels]])
        radii = torch.cat([radii, regression.radius.expand(len(guesses))])
        contexts = torch.cat([contexts, anchors.context(guesses, True, CONTEXT)])
    return (offsets / radii[:, None])[radii > 0], contexts[radii > 0]


def _trainer(recipe: Recipe, seed: int, device: torch.device, progress: bool) -> Trainer:
    def trainer(
        label: str, module: nn.Module, loss: Callable[..., Tensor], steps: int, *data: Tensor
    ) -> None:
        def on_batch(_: int) -> Tensor:
            rows = torch.randint(len(data[0]), (recipe.batch,))
            return loss(*(tensor[rows].to(device) for tensor in data))

        rate = recipe.learning_rate
        settings = Settings(steps=steps, learning_rate=rate, warmup=20, cooldown=0.5, seed=seed)
        train(module.to(device), on_batch, settings, label=label if progress else None)
        module.cpu()

    return trainer


def _affordable_rank(checkpoints: Checkpoints, recipe: Recipe, basis_gb: float) -> int:
    size = checkpoints.layout.size
    most = int(basis_gb * 1e9 / (4 * size))
    needed = min(len(checkpoints) - 1, size) if isinstance(recipe, Paper) else 1
    if isinstance(recipe, Paper) and size > PAPER_SIZE:
        raise WarpaintError(
            f"method paper takes up to {PAPER_SIZE:,} values, not {size:,}; "
            "select fewer tensors, or use method fast"
        )
    if most < needed:
        raise WarpaintError(f"basis_gb must be above {4 * size * needed / 1e9:.3g}, not {basis_gb}")
    return most


def _warn_of_truncation(kept: float, basis_gb: float) -> None:
    if kept < 0.9:
        warnings.warn(
            f"a basis of {basis_gb} GB keeps only {kept:.0%} of the checkpoints' variance; "
            "raise basis_gb if they come from separate runs or tasks",
            stacklevel=3,
        )


def _same(labels: Sequence[Hashable]) -> Tensor:
    labels = labels.tolist() if isinstance(labels, Tensor) else labels
    numbers = {label: number for number, label in enumerate(labels)}
    coded = torch.tensor([numbers[label] for label in labels])
    return coded[:, None] == coded
