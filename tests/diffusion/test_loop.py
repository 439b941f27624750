"""The training loop. Run as a script, this file is the small job that the tests launch and kill."""

import json
import math
import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from warpaint.diffusion import checkpoints
from warpaint.diffusion.loop import Settings, launched, train
from warpaint.errors import WarpaintError

SETTINGS = Settings(
    steps=12, learning_rate=0.02, batches=4, warmup=3, cooldown=0.5, ema=0.5, save_every=4
)


class Job(torch.nn.Module):
    """Learns to add up two channels. Its dropout and its data are both random."""

    def __init__(self):
        super().__init__()
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.layer = torch.nn.Conv2d(2, 2, 3, padding=1).to(memory_format=torch.channels_last)
            self.unused = torch.nn.Linear(1, 1)
            self.frozen = torch.nn.Linear(1, 1).requires_grad_(False)

    @staticmethod
    def draw(seed):
        return np.random.default_rng(seed).normal(size=(4, 2, 3, 3)).astype(np.float32)

    def loss(self, batch):
        guess = self.layer(torch.nn.functional.dropout(batch, 0.01))
        return (guess - batch.sum(1, keepdim=True)).square().mean()

    def run(self, settings=SETTINGS, **options):
        return train(self, self.loss, settings, draw=self.draw, **options)


def test_it_finds_a_known_answer():
    job = Job()
    job.run(replace(SETTINGS, steps=300, batches=1))
    wanted = torch.nn.functional.pad(torch.ones(2, 2, 1, 1), (1, 1, 1, 1))
    torch.testing.assert_close(job.layer.weight, wanted, atol=0.05, rtol=0)
    assert not job.training


def test_it_equals_plain_adamw_with_a_moving_average():
    ours, plain, seen = Job(), Job(), []
    batch = torch.from_numpy(Job.draw(0))
    settings = Settings(steps=9, learning_rate=0.1, warmup=2, cooldown=1 / 3, ema=0.3)
    train(
        ours,
        lambda _: ours.layer(batch).square().mean(),
        replace(settings, validate_every=4),
        validate=lambda step: seen.append((step, ours.training, ours.layer.weight.clone())),
    )
    optimiser = torch.optim.AdamW(plain.layer.parameters())
    averages = [plain.layer.weight.detach().clone()]
    for step, share in enumerate([1 / 2, 1, 1, 1, 1, 1, 1, 2 / 3, 1 / 3]):
        optimiser.param_groups[0]["lr"] = 0.1 * share
        optimiser.zero_grad()
        plain.layer(batch).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        optimiser.step()
        decay = min(0.3, (1 + step) / (10 + step))
        averages.append(decay * averages[-1] + (1 - decay) * plain.layer.weight.detach())
    assert [(step, training) for step, training, _ in seen] == [(4, False), (8, False), (9, False)]
    for step, _, weight in [*seen, (9, False, ours.layer.weight)]:
        torch.testing.assert_close(weight, averages[step], atol=1e-5, rtol=0)


def test_the_seed_alone_decides_a_run():
    before = torch.get_rng_state()
    first = Job().run()
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    assert Job().run(validate=lambda _: torch.rand(1)) == first
    assert Job().run(replace(SETTINGS, workers=1)) == first
    assert Job().run(replace(SETTINGS, seed=1)) != first


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.half)])
def test_mixed_precision_follows_full_precision(precision, dtype):
    job, types = Job(), set()
    job.layer.register_forward_hook(lambda *call: types.add(call[2].dtype))
    settings = replace(SETTINGS, steps=60, batches=1)
    losses = job.run(replace(settings, precision=precision))["loss"]
    assert (types, job.layer.weight.dtype) == ({dtype}, torch.float32)
    assert losses[-1] == pytest.approx(Job().run(settings)["loss"][-1], abs=0.15)


def test_a_non_finite_loss_is_skipped_and_counted(tmp_path):
    job, factors = Job(), iter([1, math.nan, 1, math.inf, 1, 1])
    history = train(
        job,
        lambda batch: {"loss": job.loss(batch) * next(factors), "other": 2},
        replace(SETTINGS, steps=6, batches=1, save_every=1),
        draw=job.draw,
        checkpoints=tmp_path,
    )
    assert (history["skipped"], history["other"]) == ([0, 1, 0, 1, 0, 0], [2] * 6)
    saved = load_file(tmp_path / checkpoints.FILE)
    assert all(value.isfinite().all() for key, value in saved.items() if "history" not in key)
    assert not any("frozen" in key for key in saved)


def test_divergence_stops_the_run_and_keeps_the_last_checkpoint(tmp_path):
    job = Job()
    job.run(checkpoints=tmp_path)
    before = (tmp_path / checkpoints.FILE).read_bytes()
    job.loss = lambda batch: job.layer(batch).sum() * math.nan
    with pytest.raises(WarpaintError, match="diverged"):
        job.run(replace(SETTINGS, steps=1000), checkpoints=tmp_path)
    assert (tmp_path / checkpoints.FILE).read_bytes() == before


def test_a_skipped_step_does_not_poison_running_statistics(tmp_path):
    norm, values = torch.nn.BatchNorm1d(1), iter([1.0, math.nan, 1.0])
    settings = Settings(steps=3, learning_rate=0.1)
    train(norm, lambda _: norm(torch.full((2, 1), next(values))).sum(), settings)
    assert norm.running_mean.item() == pytest.approx(1 - 0.9**2)


def test_a_checkpoint_of_something_else_is_refused(tmp_path):
    Job().run(checkpoints=tmp_path)
    with pytest.raises(WarpaintError, match=r"learning_rate 0\.02, not 0\.5"):
        Job().run(replace(SETTINGS, learning_rate=0.5), checkpoints=tmp_path)
    with pytest.raises(WarpaintError, match="already at step 12"):
        Job().run(replace(SETTINGS, steps=3), checkpoints=tmp_path)
    with pytest.raises(WarpaintError, match="another network"):
        Job().requires_grad_().run(checkpoints=tmp_path)
    save_file({}, tmp_path / checkpoints.FILE)
    with pytest.raises(WarpaintError, match="not a training checkpoint"):
        Job().run(checkpoints=tmp_path)
    (tmp_path / checkpoints.FILE).write_text("cut short")
    with pytest.raises(WarpaintError, match="not a readable checkpoint"):
        Job().run(checkpoints=tmp_path)


@pytest.mark.parametrize(
    "change", [{"steps": 0}, {"learning_rate": math.nan}, {"ema": 1}, {"seed": -1}, {"cooldown": 2}]
)
def test_bad_settings_are_named(change):
    with pytest.raises(WarpaintError, match=f"^{next(iter(change))} must be"):
        replace(SETTINGS, **change)


def test_a_run_killed_while_saving_resumes_to_the_same_losses(tmp_path):
    died = subprocess.run([sys.executable, __file__, "die", tmp_path], timeout=300)
    assert died.returncode == -signal.SIGKILL
    resumed, unbroken, steps = Job(), Job(), []
    settings = replace(SETTINGS, validate_every=1)
    assert resumed.run(settings, checkpoints=tmp_path, validate=steps.append) == unbroken.run()
    assert steps == list(range(5, 13))
    assert torch.equal(resumed.layer.weight, unbroken.layer.weight)
    assert [path.name for path in tmp_path.iterdir()] == [checkpoints.FILE]


def test_two_launched_processes_equal_one(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # Without MPI, only --multi_gpu makes the launcher start processes; the job picks the CPU.
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    launch += ["--num_processes=2", "--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    subprocess.run([*launch, __file__, "share", tmp_path], check=True, timeout=300)
    alone = Job()
    losses = alone.run()["loss"]
    for rank in range(2):
        result = json.loads((tmp_path / f"{rank}.json").read_text())
        assert result["batches"] == SETTINGS.steps * SETTINGS.batches // 2
        assert result["losses"] == pytest.approx(losses, abs=1e-5)
        torch.testing.assert_close(torch.tensor(result["weight"]), alone.layer.weight)


def die(folder):
    def save_half_of_the_second(tensors, path, notes):
        save_file(tensors, path, notes)
        if (folder / checkpoints.FILE).exists():
            os.truncate(path, path.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)

    checkpoints.save_file = save_half_of_the_second
    Job().run(checkpoints=folder)


def share(folder):
    job, accelerator, calls = Job(), launched("cpu"), []
    job.layer.register_forward_hook(lambda *_: calls.append(1))
    losses = job.run(accelerator=accelerator, checkpoints=folder)["loss"]
    result = {"losses": losses, "weight": job.layer.weight.tolist(), "batches": len(calls)}
    (folder / f"{accelerator.process_index}.json").write_text(json.dumps(result))
    accelerator.end_training()


if __name__ == "__main__":
    {"die": die, "share": share}[sys.argv[1]](Path(sys.argv[2]))
