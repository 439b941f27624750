import pytest
import torch
from torch import nn

from warpaint import pdiff
from warpaint.pdiff.demo import descend, digits, network


@pytest.fixture(scope="session")
def quick():
    return pdiff.Fast(steps=5, width=16)


@pytest.fixture(scope="session")
def data():
    return digits()


@pytest.fixture(scope="session")
def run(data):
    """Train a digit classifier from a seed, and record its last steps."""

    def run(seed, count=30):
        torch.manual_seed(seed)
        model = network()
        optimiser = torch.optim.AdamW(model.parameters(), 0.01)
        recorder = pdiff.Recorder(model, "all")
        for step in descend(model, optimiser, data[0], 80 + count, 32):
            if step >= 80:
                recorder.add()
        return recorder

    return run


@pytest.fixture(scope="session")
def recorder(run):
    return run(0)


@pytest.fixture(scope="session")
def generator(recorder):
    return pdiff.fit(recorder, method=pdiff.Fast(steps=100))


@pytest.fixture(scope="session")
def task(recorder, data):
    return pdiff.Task(recorder.model, *data)


@pytest.fixture
def wander():
    """Record a model whose selected parameters take a random walk."""

    def wander(model: nn.Module, select="all", count=6):
        torch.manual_seed(0)
        recorder = pdiff.Recorder(model, select)
        for step in range(count):
            for parameter in recorder.parameters():
                parameter.data += (0.01 if step else 0.2) * torch.randn_like(parameter)
            recorder.add()
        return recorder

    return wander
