"""The simple ways to get new weights from checkpoints, which a generator has to beat."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from warpaint.pdiff.checkpoints import Checkpoints
from warpaint.pdiff.layout import State
from warpaint.pdiff.task import Task

SOUP_SIZE = 16
NOISE = 0.25  # of the checkpoints' own deviation
TUNING_STEPS = 5
TUNING_RATE = 0.05  # likewise


class Baselines:
    """Each method yields `count` sets of weights, made from the given rows of the checkpoints."""

    def __init__(
        self, checkpoints: Checkpoints, rows: Sequence[int], count: int, rng: torch.Generator
    ) -> None:
        self.checkpoints, self.rows, self.count, self.rng = checkpoints, rows, count, rng
        self.mean, self.deviation = torch.empty(2, checkpoints.layout.size)
        for _, columns, block in checkpoints.blocks(rows):
            self.deviation[columns], self.mean[columns] = torch.std_mean(block, 0, correction=0)

    def soup(self) -> State:
        return self.checkpoints.state(self.mean, self.rows[-1])

    def small_soups(self) -> Iterator[State]:
        for _ in range(self.count):
            rows = self._some(SOUP_SIZE)
            mean = torch.empty_like(self.mean)
            for _, columns, block in self.checkpoints.blocks(rows):
                mean[columns] = block.mean(0)
            yield self.checkpoints.state(mean, rows[0])

    def noised(self) -> Iterator[State]:
        for _ in range(self.count):
            row = self._some(1)[0]
            yield self.checkpoints.state(self.checkpoints.vector(row) + NOISE * self._noise(), row)

    def gaussian(self) -> Iterator[State]:
        """An independent Gaussian for each value."""
        for _ in range(self.count):
            yield self.checkpoints.state(self.mean + self._noise(), self.rows[-1])

    def fine_tuned(self, task: Task) -> Iterator[State]:
        for _ in range(self.count if task.loss else 0):
            yield self._tune(task, self.checkpoints[self._some(1)[0]])

    def _tune(self, task: Task, state: State) -> State:
        """Sign descent: like Adam's first steps, but safe in half precision."""
        assert task.loss
        with task.wearing(state) as own, torch.enable_grad():
            rates = {
                own[slot.names[0]]: TUNING_RATE * slot.scale * deviation.mean().item()
                for slot, deviation in self.checkpoints.layout.split(self.deviation)
                if isinstance(own[slot.names[0]], torch.nn.Parameter)
            }
            frozen = [weight for weight in rates if not weight.requires_grad]
            try:
                weights = [weight.requires_grad_() for weight in rates]
                for turn in torch.randint(len(task.train), (TUNING_STEPS,), generator=self.rng):
                    loss = task.measure(task.loss, task.train[turn]).mean()
                    if weights and loss.requires_grad:
                        slopes = torch.autograd.grad(loss, weights, materialize_grads=True)
                        for weight, slope in zip(weights, slopes, strict=True):
                            weight.detach().sub_(slope.sign(), alpha=rates[weight])
            finally:
                for weight in frozen:
                    weight.requires_grad_(False)
            return {name: tensor.detach().to("cpu", copy=True) for name, tensor in own.items()}

    def _some(self, count: int) -> list[int]:
        return [self.rows[i] for i in torch.randperm(len(self.rows), generator=self.rng)[:count]]

    def _noise(self) -> Tensor:
        return self.deviation * torch.randn(len(self.mean), generator=self.rng)
