"""Generate a network's weights by diffusion, and judge them honestly.

recorder = pdiff.Recorder(model, select="norm:last2")
recorder.add()  # after each step of your own training loop
generator = pdiff.fit(recorder)
model.load_state_dict(generator.sample(100, seed=0)[0], strict=False)
"""

from warpaint.pdiff.auditing import Audit, audit
from warpaint.pdiff.fitting import fit
from warpaint.pdiff.generator import Generator, Samples
from warpaint.pdiff.recipes import Fast, Paper
from warpaint.pdiff.selection import apply
from warpaint.pdiff.sources import Recorder, load_checkpoints
from warpaint.pdiff.task import Task

__all__ = [
    "Audit",
    "Fast",
    "Generator",
    "Paper",
    "Recorder",
    "Samples",
    "Task",
    "apply",
    "audit",
    "fit",
    "load_checkpoints",
]
