import json
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch import nn

from warpaint import pdiff
from warpaint.errors import WarpaintError
from warpaint.pdiff import checkpoints as storage
from warpaint.pdiff.demo import network
from warpaint.pdiff.pca import principal, survey


@pytest.mark.parametrize(
    ("select", "names"),
    [
        ("norm:last1", ["4.weight", "4.bias"]),
        ("norm:first1", ["1.weight", "1.bias"]),
        ("norm:last2", ["1.weight", "1.bias", "4.weight", "4.bias"]),
        ("6", ["6.weight", "6.bias"]),
        ("6.bias, 0.w*", ["0.weight", "6.bias"]),
        (["*.running_var"], ["1.running_var", "4.running_var"]),
    ],
)
def test_a_model_and_its_state_dict_select_the_same_tensors(select, names):
    model = network()
    assert pdiff.Recorder(model, select).names == names
    states = [{n: t + step for n, t in model.state_dict().items()} for step in range(2)]
    assert list(pdiff.load_checkpoints(states, select)[0]) == names


@pytest.mark.parametrize("select", ["lora", "norm:last3", "norm:last0", "6,head", "", []])
def test_a_selection_that_misses_is_refused(select):
    with pytest.raises(WarpaintError, match="select"):
        pdiff.Recorder(network(), select)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    count=st.integers(2, 9),
    shapes=st.lists(st.lists(st.integers(1, 7), max_size=3), min_size=1, max_size=4),
    size=st.sampled_from([1e-3, 1, 1e3]),
)
def test_pca_loses_nothing(count, shapes, size):
    torch.manual_seed(0)
    states = [{str(n): size * torch.randn(s) for n, s in enumerate(shapes)} for _ in range(count)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "BLOCK", 64)
        patch.setattr(storage, "IN_MEMORY", 100)
        checkpoints = pdiff.load_checkpoints(states)
        basis, coordinates = principal(checkpoints, survey(checkpoints)[0], count)
    for state, vector in zip(states, basis.mean + coordinates @ basis.directions, strict=True):
        restored = checkpoints.layout.unflatten(vector)
        torch.testing.assert_close(restored, state, rtol=0, atol=2e-3 * size + 1e-4)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"a": torch.ones(2)}, "b is missing"),
        ({"a": torch.ones(2), "b": torch.ones(3), "c": torch.ones(1)}, "c is torch.float32"),
        ({"a": torch.ones(2), "b": torch.ones(4)}, r"b is torch.float32 of shape \[4\]"),
        ({"a": torch.ones(2), "b": torch.ones(3).half()}, "b is torch.float16"),
        ({"a": torch.ones(2), "b": torch.tensor([1, torch.nan, 1])}, "b is not finite"),
        ({"a": torch.ones(2), "b": torch.tensor([1, -torch.inf, 1])}, "b is not finite"),
    ],
)
def test_a_bad_checkpoint_is_named_and_harms_no_other(state, message):
    good = [{"a": torch.rand(2), "b": torch.rand(3)} for _ in range(2)]
    checkpoints = pdiff.load_checkpoints(good[:1])
    with pytest.raises(WarpaintError, match=f"checkpoint 1: {message}"):
        checkpoints.append(state)
    checkpoints.append(good[1])
    torch.testing.assert_close(list(checkpoints), good)


def test_an_infinite_first_checkpoint_is_no_mask():
    with pytest.raises(WarpaintError, match="checkpoint 0: a is not finite"):
        pdiff.load_checkpoints([{"a": torch.tensor([-torch.inf])}, {"a": torch.ones(1)}])


def test_too_few_or_identical_checkpoints_are_refused():
    recorder = pdiff.Recorder(network())
    recorder.add()
    with pytest.raises(WarpaintError, match="at least 2"):
        pdiff.fit(recorder)
    recorder.add()
    with pytest.raises(WarpaintError, match="are the same"):
        pdiff.fit(recorder)


def test_a_folder_is_read_in_the_forms_that_trainers_write(tmp_path):
    states = [{"w": torch.rand(3)} for _ in range(5)]
    torch.save(states[0], tmp_path / "epoch1.pt", _use_new_zipfile_serialization=False)
    torch.save({"state_dict": states[1], "loss": torch.ones(1)}, tmp_path / "epoch2.CKPT")
    torch.save({"model": states[2], "optimizer": {"state": {}}}, tmp_path / "Epoch3.pth")
    save_file(states[3], tmp_path / "epoch10.safetensors")
    (tmp_path / "epoch11").mkdir()
    save_file(states[4], tmp_path / "epoch11/model.safetensors")
    for stray in ("._epoch1.pt", "notes.txt", "training_args.bin"):
        (tmp_path / stray).write_text("no weights")
    torch.testing.assert_close(list(pdiff.load_checkpoints(tmp_path)), states)

    names = ["epoch1.pt", "epoch2", "Epoch3", "epoch10", "epoch11"]
    table = tmp_path / "conditions.json"
    table.write_text(json.dumps({n: [i, 1] for i, n in enumerate(names)}), encoding="utf-8-sig")
    conditions = pdiff.load_checkpoints(tmp_path, conditions=table).conditions
    assert [c[0] for c in conditions] == [0, 1, 2, 3, 4]
    with pytest.raises(WarpaintError, match="no entry 'epoch2"):
        pdiff.load_checkpoints(tmp_path, conditions={"epoch1": [0]})
    with pytest.raises(WarpaintError, match="do not keep the layers' order"):
        pdiff.load_checkpoints(tmp_path, "norm:last2")


def test_safetensors_files_are_read_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "BLOCK", 15)
    states = [
        {"a": torch.rand(3, 4).bfloat16(), "b.running_var": torch.rand(7), "c": torch.tensor(step)}
        for step in range(3)
    ]
    for step, state in enumerate(states):
        save_file(state, tmp_path / f"{step}.safetensors", {"note": "x" * 20 * step})
    checkpoints = pdiff.load_checkpoints(tmp_path)
    matrix = torch.cat([block.clone() for _, _, block in checkpoints.blocks()], 1)
    torch.testing.assert_close([checkpoints.state(v, row) for row, v in enumerate(matrix)], states)
    (tmp_path / "1.safetensors").unlink()
    with pytest.raises(WarpaintError, match=r"1\.safetensors: is no longer readable"):
        checkpoints[1]


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    for name in "ab":
        torch.save({"w": torch.ones(1), "x": Touches(tmp_path / "ran")}, tmp_path / f"{name}.pt")
    with pytest.raises(WarpaintError, match=r"a\.pt: .* more than weights"):
        pdiff.load_checkpoints(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["b.pt", "b.safetensors"])
def test_a_damaged_file_is_named(tmp_path, name):
    torch.save({"w": torch.ones(1)}, tmp_path / "a.pt")
    (tmp_path / name).write_bytes(b"cut short")
    with pytest.raises(WarpaintError, match=name):
        pdiff.load_checkpoints(tmp_path)


def test_apply_sees_through_wrappers_and_refuses_strangers():
    model = nn.Linear(2, 1)
    pdiff.apply(model, {"module._orig_mod.bias": torch.tensor([7.0])})
    assert model.bias == 7
    with pytest.raises(WarpaintError, match="no tensor head"):
        pdiff.apply(model, {"bias": torch.zeros(1), "head": torch.zeros(1)})
    assert model.bias == 7
