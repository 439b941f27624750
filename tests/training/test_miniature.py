"""The trained miniature, on scenes that it never saw: these tests check meaning, not shapes."""

import numpy as np
import pytest

from benchmarks.flowvid.ablation import PLAIN, as_decoded, autoencoded, propagated
from benchmarks.flowvid.ablation_scores import Miniature, Task

TASKS = [Task(number, length=4) for number in (200, 202, 204)]


@pytest.fixture(scope="module")
def miniatures():
    return {trained: Miniature(trained=trained, steps=5) for trained in (False, True)}


def test_the_scores_know_the_truth_from_the_source():
    for task in map(Task, range(8)):
        assert task.obeyed(task.truth).all()
        assert (task.obeyed(task.source) == [False, not task.restyles, False]).all()
        frozen = task.truth[:1].repeat(task.length, 0)
        assert task.flicker(task.truth) < task.flicker(frozen) / 3


@pytest.mark.parametrize("trained", [False, True], ids=["stock route", "paper's route"])
def test_the_prompt_steers_the_first_frame_and_the_video_follows(miniatures, trained):
    for task in TASKS[:2]:
        model = miniatures[trained].on(task)
        video = task.propagate(model, model.edit(task.source[0]))
        colour, _style, ground = task.obeyed(video).T
        assert colour.all() and ground.all()


@pytest.mark.parametrize("gated", [False, True])
def test_the_flow_conditions_carry_what_the_prompt_leaves_open(gated):
    miniature = Miniature(trained=True, gated=gated, steps=5)

    def psnr(**options):
        videos = [task.propagate(miniature.on(task, **PLAIN, **options)) for task in TASKS]
        return np.mean([*map(Task.psnr, TASKS, videos)])

    spatial = psnr(conditions=())
    assert psnr(conditions=("warped",)) > spatial + 1
    assert psnr() > spatial + 2


def test_the_gated_route_nears_the_vae_and_beats_stock_weights_where_revealed(miniatures):
    def psnr(method, **options):
        return np.mean([task.psnr(method(task), **options) for task in TASKS])

    def stock(task):
        return task.propagate(miniatures[False].on(task, **PLAIN))

    assert psnr(as_decoded) > psnr(autoencoded) - 2
    assert psnr(propagated) > psnr(as_decoded) + 1
    assert psnr(propagated, revealed=True) > psnr(stock, revealed=True)
