import threading

import cv2
import pytest
import torch
from threadpoolctl import ThreadpoolController

from warpaint.streams import ahead, copies, threads_limited


def test_ahead_keeps_order_passes_errors_and_ends_its_thread():
    threads = threading.active_count()
    assert [*ahead([None, 0, []])] == [None, 0, []]
    stream = ahead(1 / x for x in (1, 0, 2))
    assert next(stream) == 1
    with pytest.raises(ZeroDivisionError):
        next(stream)
    assert threading.active_count() == threads


def test_thread_limits_stay_inside_their_streams():
    def cores():
        yield torch.get_num_threads()

    def counts():
        blas = ThreadpoolController().select(user_api="blas").info()
        return torch.get_num_threads(), cv2.getNumThreads(), {x["num_threads"] for x in blas}

    usual = counts()
    assert [*ahead(cores(), torch_threads=7), *ahead(cores())] == [7, usual[0]]
    first, second = threads_limited(5), threads_limited(5)
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert counts()[1] == 5
    with threads_limited(1):
        assert counts()[1:] in [(1, {1}), (1, set())]  # macOS has a BLAS with no such setting
    second.__exit__(None, None, None)
    assert counts() == usual


def test_copies_may_be_read_on_threads_of_their_own():
    def slowly():
        for number in range(50):
            threading.Event().wait(0.001)
            yield number

    streams = [ahead(copy) for copy in copies(slowly(), 3)]
    assert [*zip(*streams, strict=True)] == [(number,) * 3 for number in range(50)]
