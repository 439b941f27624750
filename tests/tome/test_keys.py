import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from warpaint import tome
from warpaint.errors import WarpaintError
from warpaint.tome import groups, keys
from warpaint.tome.grid import Grid, draw

quickly = settings(max_examples=40, deadline=None, derandomize=True, database=None)
sides, ratios = st.integers(2, 20), st.floats(0.01, 0.75)


def curve(height, width):
    return Grid.of_shape(height, width, "cpu").curve


def test_the_curve_fills_squares_whether_from_a_shape_or_positions():
    assert curve(2, 4).tolist() == [0, 1, 4, 5, 2, 3, 6, 7]
    positions = torch.cartesian_prod(torch.arange(5), torch.arange(7))
    assert Grid.of_positions(positions).curve.equal(curve(5, 7))


def test_draws_are_even_and_differ_by_seed():
    first, second = (draw(4000, seed, "cpu") % 4 for seed in (0, 1))
    assert (first.bincount() - 1000).abs().max() < 100
    assert 0.2 < (first == second).float().mean() < 0.3


@quickly
@given(sides, sides, ratios, st.integers(1, 2), st.integers(1, 2), st.integers(0, 3))
def test_every_key_counts_once(height, width, ratio, query_grids, key_grids, words):
    """A zero query weighs all keys alike, so merging must leave the values' mean as it is."""
    torch.manual_seed(0)
    key, value = torch.randn(2, 2, 3, key_grids * height * width + words, 4)
    query, image = torch.zeros(2, 3, query_grids * height * width, 4), key.shape[2] - words
    text = key[:, :, image:], value[:, :, image:]
    output = keys.attend(
        query, key[:, :, :image], value[:, :, :image], curve(height, width), ratio, text=text
    )
    assert_close(output, value.mean(2, keepdim=True).expand_as(output))


@quickly
@given(sides, sides, ratios, st.integers(1, 2))
def test_a_query_sees_the_key_at_its_own_place_unmerged(height, width, ratio, query_grids):
    torch.manual_seed(0)
    key = F.normalize(torch.randn(1, 2, height * width, 32), dim=-1)
    value = torch.randn_like(key)
    query = key.repeat(1, 1, query_grids, 1)
    output = keys.attend(query, key, value, curve(height, width), ratio, scale=200)
    assert_close(output, value.repeat(1, 1, query_grids, 1))


@pytest.mark.parametrize("frames", [1, 2])
@pytest.mark.parametrize("ratio", [0.1, 0.45])
def test_merging_equal_keys_loses_nothing(frames, ratio):
    torch.manual_seed(0)
    query = torch.randn(2, 2, 1024, 8)
    key = F.interpolate(torch.randn(2, 8, 4, 4), 32).flatten(2).mT.expand(2, -1, -1, -1)
    value = torch.randn(2, 1024, 8).expand_as(key)
    output = keys.attend(query, key, value, curve(32, 32), ratio, frames=frames)
    assert_close(output, F.scaled_dot_product_attention(query, key, value))


def test_heads_may_be_taken_a_few_at_a_time(monkeypatch):
    torch.manual_seed(0)
    inputs, text = torch.randn(3, 2, 3, 64, 4), tuple(torch.randn(2, 2, 3, 5, 4))
    together = keys.attend(*inputs, curve(8, 8), 0.25, text=text)
    monkeypatch.setattr(keys, "_NUMBERS_AT_ONCE", 1024)
    assert_close(keys.attend(*inputs, curve(8, 8), 0.25, text=text), together)


def test_keys_join_the_nearest_centre():
    windows = torch.tensor([0.0, 9, 0, 0, 10, 10, 1, 10])[:, None]
    labels = [groups.match(windows, 2, seed).tolist() for seed in range(8)]
    assert [0, 1, 0, 0, 1, 1, 0, 1] in labels


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_the_bias_as_a_channel_equals_the_bias_as_a_mask(dtype):
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 2, 2, 9, 40).to(dtype)
    bias = torch.arange(9).log().clamp(min=keys._NEVER).expand(2, 2, 9)[..., None].to(dtype)
    inputs = query, key, value, bias, 0, 40**-0.5
    tolerance = {"atol": 10 * torch.finfo(dtype).eps, "rtol": 0}
    assert_close(keys._attend_with_channel(*inputs), keys._attend_with_mask(*inputs), **tolerance)


def test_matching_is_linear_in_tokens():
    def operations(side):
        with FlopCounterMode(display=False) as counter:
            tome.merge_grid(torch.zeros(1, side * side, 4), (side, side), 0.5)
        return counter.get_total_flops()

    assert operations(128) == 16 * operations(32) > 0


@quickly
@given(sides, sides, ratios)
def test_a_merged_grid_keeps_its_sum(height, width, ratio):
    tokens = torch.randn(2, height * width, 3, generator=torch.Generator().manual_seed(0))
    merged, sizes = tome.merge_grid(tokens, (height, width), ratio)
    assert merged.shape[1] <= max(1, height * width * groups.kept_share(ratio))
    assert sizes.sum(1).tolist() == [height * width] * 2
    assert_close((merged * sizes[..., None]).sum(1), tokens.sum(1), atol=1e-4, rtol=0)


def test_a_grid_is_untouched_at_zero_and_must_fit_its_shape():
    tokens = torch.randn(1, 6, 2)
    assert tome.merge_grid(tokens, (2, 3), 0)[0] is tokens
    with pytest.raises(WarpaintError, match="do not fill"):
        tome.merge_grid(tokens, (2, 2), 0.5)
