"""A model with its data and its metric: what it takes to score a set of weights."""

import runpy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from warpaint.errors import WarpaintError
from warpaint.pdiff.layout import State
from warpaint.pdiff.selection import locate

Batch = tuple[Any, Any]
Data = tuple[Tensor, Tensor] | Iterable[Batch]
Measure = Callable[[Any, Any], Tensor]

BATCH = 512


def correct(outputs: Any, labels: Tensor) -> Tensor:
    """Whether each prediction is right. One logit for each example means yes or no."""
    logits = _logits(outputs)
    guesses = logits.argmax(1) if logits.shape[1] > 1 else logits[:, 0] > 0
    if labels.numel() != guesses.numel() or (labels != labels.long()).any():
        raise WarpaintError("the targets are not class labels: give the task a metric of your own")
    return guesses == labels.view_as(guesses)


def cross_entropy(outputs: Any, labels: Tensor) -> Tensor:
    logits = _logits(outputs)
    if logits.shape[1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], 1)
    return nn.functional.cross_entropy(logits, labels.long().view_as(logits[:, 0]))


class Task:
    """Scores weights in `model`, and leaves the model as it found it.

    `train` and `test` are pairs of tensors, or iterables of (inputs, targets) such as DataLoaders,
    which are read once and kept. `metric(outputs, targets)` returns a score for each example,
    higher being better; booleans count as right and wrong. `loss` serves only to fine-tune the
    audit's copies, and defaults to cross-entropy under the default metric.
    """

    def __init__(
        self,
        model: nn.Module,
        train: Data,
        test: Data,
        metric: Measure = correct,
        loss: Measure | None = None,
    ) -> None:
        self.model, self.metric = model, metric
        self.train, self.test = _batches(train, "train"), _batches(test, "test")
        self.loss = loss or (cross_entropy if metric is correct else None)

    @classmethod
    def from_script(cls, path: Path) -> "Task":
        """Run a Python file that defines model, train and test, and perhaps metric and loss."""
        if not path.is_file() or path.suffix.lower() != ".py":
            raise WarpaintError(f"{path}: is not a Python file")
        try:
            names = runpy.run_path(str(path))
        except Exception as error:
            raise WarpaintError(f"{path}: failed with {error!r}") from error
        if missing := [name for name in ("model", "train", "test") if name not in names]:
            raise WarpaintError(f"{path}: must define {' and '.join(missing)}")
        if not isinstance(names["model"], nn.Module):
            raise WarpaintError(f"{path}: model must be a torch.nn.Module")
        # A script's own training may leave a tensor called loss behind.
        measures = {name: names[name] for name in ("metric", "loss") if callable(names.get(name))}
        return cls(names["model"], names["train"], names["test"], **measures)

    def scores(self, state: Mapping[str, Tensor], batches: Sequence[Batch]) -> Tensor:
        """Each example's score with these weights."""
        with self.wearing(state), torch.no_grad():
            scores = [self.measure(self.metric, batch) for batch in batches]
        return torch.cat([torch.as_tensor(score).flatten().cpu() for score in scores])

    def score(self, state: Mapping[str, Tensor]) -> float:
        """The mean score on the test data."""
        return self.scores(state, self.test).double().mean().item()

    def pick(self, samples: Sequence[State]) -> int:
        """The index of the sample that does best on the training data."""
        if len(samples) == 1:
            return 0
        means = torch.stack([self.scores(s, self.train).double().mean() for s in samples])
        return int(means.nan_to_num(-torch.inf).argmax())

    def measure(self, measure: Measure, batch: Batch) -> Tensor:
        inputs, targets = (_moved(part, next(self.model.parameters()).device) for part in batch)
        outputs = self.model(**inputs) if isinstance(inputs, Mapping) else self.model(inputs)
        return measure(outputs, targets)

    @contextmanager
    def wearing(self, state: Mapping[str, Tensor]) -> Iterator[State]:
        """Put the weights in the model, in eval mode, and yield the model's own tensors."""
        own = locate(self.model, {name: tensor.shape for name, tensor in state.items()})
        before = {name: tensor.detach().clone() for name, tensor in own.items()}
        modes = {module: module.training for module in self.model.modules()}
        try:
            self.model.eval()
            for name, tensor in own.items():
                tensor.detach().copy_(state[name])
            yield own
        finally:
            for name, tensor in own.items():
                tensor.detach().copy_(before[name])
            for module, mode in modes.items():
                module.training = mode


def _logits(outputs: Any) -> Tensor:
    logits = getattr(outputs, "logits", outputs)
    return logits[:, None] if logits.ndim == 1 else logits


def _batches(data: Any, name: str) -> list[Batch]:
    if isinstance(data, torch.utils.data.Dataset):
        data = torch.utils.data.DataLoader(data, BATCH)
    elif isinstance(data, tuple | list) and len(data) == 2 and isinstance(data[0], Tensor):
        inputs, targets = data[0], torch.as_tensor(data[1])
        if len(inputs) != len(targets):
            raise WarpaintError(f"{name} has {len(inputs)} inputs but {len(targets)} targets")
        data = zip(inputs.split(BATCH), targets.split(BATCH), strict=True) if len(inputs) else []
    batches = list(data) if isinstance(data, Iterable) else []
    if not batches or not all(isinstance(b, tuple | list) and len(b) == 2 for b in batches):
        raise WarpaintError(f"{name} must be tensors (inputs, targets), or batches of such pairs")
    return batches


def _moved(value: Any, device: torch.device) -> Any:
    if isinstance(value, Mapping):
        return {key: _moved(item, device) for key, item in value.items()}
    return value.to(device) if isinstance(value, Tensor) else value
