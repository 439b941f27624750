import threading

import cv2
import pytest
import torch

from warpaint.streams import ahead, copies, opencv_limited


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

    usual = torch.get_num_threads(), cv2.getNumThreads()
    assert [*ahead(cores(), torch_threads=7), *ahead(cores())] == [7, usual[0]]
    first, second = opencv_limited(5), opencv_limited(5)
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert cv2.getNumThreads() == 5
    second.__exit__(None, None, None)
    assert (torch.get_num_threads(), cv2.getNumThreads()) == usual


def test_copies_may_be_read_on_threads_of_their_own():
    def slowly():
        for number in range(50):
            threading.Event().wait(0.001)
            yield number

    streams = [ahead(copy) for copy in copies(slowly(), 3)]
    assert [*zip(*streams, strict=True)] == [(number,) * 3 for number in range(50)]
