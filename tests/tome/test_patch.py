import copy
import math
import pickle

import diffusers
import pytest
import tomesd
import torch
from diffusers.models.attention_processor import AttnProcessor
from torch.testing import assert_close

from warpaint import tome
from warpaint.errors import WarpaintError
from warpaint.models.flowvid.network.video_net import VideoNet

KINDS = ["unet", "sdxl", "gligen", "motion", "dit", "pixart", "sd3", "flux"]
both_modes = pytest.mark.parametrize("mode", ["auto", "tokens"])


def controlnet_for(unet):
    return diffusers.ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=(4,))


def distance(a, b):
    return ((a - b).norm() / b.norm()).item()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ratio": 0.75},
        {"ratio": 0.3, "max_downsample": 2},
        {"ratio": 0.8, "sx": 3, "sy": 2},
        {"merge_crossattn": True, "merge_mlp": True},
        {"merge_attn": False, "merge_mlp": True},
    ],
)
@pytest.mark.parametrize("size", [(16, 16), (11, 14)])
def test_matches_tomesd(build, options, size):
    model, call = build(height=size[0], width=size[1])
    theirs = tomesd.apply_patch(copy.deepcopy(model), use_rand=False, **options)
    with torch.no_grad():
        expected = theirs(*call.inputs.values()).sample
    assert distance(call(), expected) > 1e-3
    tome.apply_patch(model, use_rand=False, **options)
    assert_close(call(), expected, atol=2e-5, rtol=0)


@both_modes
@pytest.mark.parametrize("kind", KINDS)
def test_each_family_merges_and_is_exact_without(build, kind, mode):
    model, call = build(kind)
    whole, names = call(), list(model.state_dict())
    errors = []
    for ratio in (0, 0.1, 0.75):
        tome.apply_patch(model, ratio, mode=mode)
        errors.append(distance(call(), whole))
    assert 0 == errors[0] < errors[1] < errors[2] < 0.5
    assert list(model.state_dict()) == names
    tome.remove_patch(model)
    assert call().equal(whole)
    assert not any(m._forward_pre_hooks or "forward" in vars(m) for m in model.modules())


@both_modes
def test_the_seed_alone_decides(build, mode):
    model, call = build()
    tome.apply_patch(model, 0.25, mode=mode, seed=1)
    state = torch.get_rng_state()
    first = call()
    assert torch.get_rng_state().equal(state)
    call(sample=torch.randn(2, 4, 8, 12))
    assert call().equal(first)
    tome.apply_patch(model, 0.25, mode=mode, seed=2)
    assert not call().equal(first)


@both_modes
@pytest.mark.parametrize("kind", ["unet", "flux"])
def test_a_sample_does_not_depend_on_its_batch(build, kind, mode):
    model, call = build(kind, batch=3)
    tome.apply_patch(model, mode=mode)
    together = call()
    for size in (1, 2):
        fewer = {name: x[:size] for name, x in call.inputs.items() if not name.endswith("_ids")}
        assert_close(call(**fewer), together[:size], atol=2e-5, rtol=0)


@pytest.mark.parametrize(
    ("kind", "mode"), [("dit", "auto"), ("dit", "tokens"), ("sd3", "auto"), ("flux", "auto")]
)
def test_compiles_as_one_graph_that_never_reads_a_value(build, kind, mode):
    """Reading a value on the host is what would also break a CUDA graph; meta tensors have none."""
    model, call = build(kind)
    tome.apply_patch(model, mode=mode)
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    first = call(compiled)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(call(), first)
        assert_close(call(compiled), first)
    hollow = {name: value.to("meta") for name, value in call.inputs.items()}
    assert call(model.to("meta"), **hollow).shape == first.shape


def test_a_compiled_unet_can_be_patched_and_restored(build):
    model, call = build("sdxl")
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    whole = call(compiled)
    with tome.patched(compiled):
        assert_close(call(compiled), call())
        assert distance(call(compiled), whole) > 1e-4
    assert call(compiled).equal(whole)


def test_repeated_blocks_share_their_compiled_code(build):
    model, call = build("pixart")
    model.transformer_blocks.extend(copy.deepcopy(model.transformer_blocks))
    tome.apply_patch(model)
    expected, graphs = call(), []
    torch.compiler.reset()

    def record(graph, _inputs):
        graphs.append(graph)
        return graph

    for block in model.transformer_blocks:
        block.compile(fullgraph=True, backend=record)
    assert_close(call(), expected)
    assert 1 <= len(graphs) <= 2  # of four blocks; the first one's input has other strides


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("mode", ["keys", "tokens"])
def test_replays_as_a_cuda_graph(build, mode):
    model, call = build()
    tome.apply_patch(model.cuda(), mode=mode)
    inputs = {name: value.cuda() for name, value in call.inputs.items()}
    call(**inputs)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        replayed = call(**inputs)
    inputs["sample"].normal_()
    graph.replay()
    assert_close(replayed, call(**inputs))


@both_modes
@pytest.mark.parametrize("kind", ["unet", "flux"])
def test_checkpointing_keeps_gradients_even_across_sizes(build, kind, mode):
    model, call = build(kind, height=8, width=16)
    turned = build(kind, height=16, width=8)[1].inputs
    tome.apply_patch(model, mode=mode)

    def gradients():
        loss = call(grad=True).square().mean() + call(grad=True, **turned).square().mean()
        return torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)

    expected = gradients()
    model.enable_gradient_checkpointing()
    assert_close(gradients(), expected, atol=1e-7, rtol=1e-5)


@both_modes
@pytest.mark.parametrize("size", [(1, 8), (8, 1), (1, 1), (2, 2), (3, 5), (17, 9)])
def test_any_grid(build, size, mode):
    model, call = build(height=size[0], width=size[1])
    whole = call()
    tome.apply_patch(model, max_downsample=8, mode=mode)
    assert distance(call(), whole) < 0.5
    assert call().equal(whole) == (size == (1, 1))


@both_modes
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_its_own_patch(build, duplicate, mode):
    model, call = build()
    whole = call()
    tome.apply_patch(model, mode=mode, reuse=2)
    merged = call()
    twin = duplicate(model)
    assert call(twin).equal(merged)
    tome.remove_patch(twin)
    assert call(twin).equal(whole)
    assert call().equal(merged)


def test_survives_other_processors(build):
    model, call = build()
    with tome.patched(model, mode="tokens"):
        tokens = call()
    tome.apply_patch(model)
    keys = call()
    model.fuse_qkv_projections()
    assert_close(call(), keys)
    model.set_attn_processor(AttnProcessor())
    assert_close(call(), tokens)
    tome.apply_patch(model, mode="keys")
    with pytest.raises(WarpaintError, match="bypasses"):
        call()


@pytest.mark.parametrize("offload_first", [True, False])
def test_survives_offloading(build, offload_first):
    from accelerate import cpu_offload

    model, call = build()
    whole = call()
    with tome.patched(model):
        merged = call()
    steps = [tome.apply_patch, lambda model: cpu_offload(model, "cpu")]
    for step in reversed(steps) if offload_first else steps:
        step(model)
    assert call().equal(merged)
    tome.remove_patch(model)
    assert call().equal(whole)


def test_a_pipelines_controlnet_is_patched_too(build):
    unet, call = build()
    controlnet = controlnet_for(unet)
    torch.nn.init.normal_(controlnet.controlnet_mid_block.weight)
    pipeline = diffusers.StableDiffusionControlNetPipeline(
        None, None, None, unet, [controlnet], diffusers.DDIMScheduler(), None, None, None, False
    )

    def outputs():
        return call(), controlnet(*call.inputs.values(), torch.ones(2, 3, 16, 16))[1]

    whole = outputs()
    with tome.patched(pipeline):
        assert not any(map(torch.equal, outputs(), whole))
    assert all(map(torch.equal, outputs(), whole))


def test_the_earlier_patch_outlives_a_with_block_and_a_refusal(build):
    model, call = build()
    tome.apply_patch(model, 0.25)
    before = call()
    with pytest.raises(KeyboardInterrupt), tome.patched(model, 0.75):
        assert not call().equal(before)
        raise KeyboardInterrupt
    with pytest.raises(WarpaintError):
        tome.apply_patch(model, {4: 0.5})
    assert call().equal(before)


@pytest.mark.parametrize("kind", ["unet", "flux"])
def test_a_ratio_for_each_step(build, kind):
    model, call = build(kind)
    late = {"timestep": call.inputs["timestep"] / 5}
    whole = call(**late)
    with tome.patched(model, 0.5):
        merged = call()
    tome.apply_patch(model, lambda timestep, level: 0.5 if timestep > 300 else 0)
    assert call().equal(merged)
    assert call(**late).equal(whole)


def test_a_ratio_for_each_level(build):
    model, call = build()
    outputs = []
    for ratio in ({1: 0.5, 2: 0.5}, 0.5, {1: 0, 2: 0.5}, lambda _, level: 0.5 * (level - 1)):
        tome.apply_patch(model, ratio, max_downsample=2)
        outputs.append(call())
    assert outputs[0].equal(outputs[1])
    assert not outputs[0].equal(outputs[2])
    assert outputs[2].equal(outputs[3])


@both_modes
def test_matches_are_reused_within_a_run_only(build, mode):
    model, call = build()
    steps = [{"timestep": t, "sample": torch.randn(2, 4, 16, 16)} for t in (900, 700, 500, 300)]
    other_prompt = {**steps[1], "encoder_hidden_states": torch.randn(2, 5, 8)}
    tome.apply_patch(model, 0.25, mode=mode)
    fresh, other = [call(**step) for step in steps], call(**other_prompt)
    tome.apply_patch(model, 0.25, mode=mode, reuse=3)
    for _ in range(2):
        same = [call(**step).equal(made) for step, made in zip(steps, fresh, strict=True)]
        assert same == [True, False, False, True]
    call(**steps[0])
    assert call(**other_prompt).equal(other)


def test_frames_share_keys_within_a_clip(build):
    model, call = build(batch=4)
    changed = call.inputs["sample"].clone()
    changed[1] += 1
    tome.apply_patch(model, frames=2)
    assert list(map(torch.equal, call(), call(sample=changed))) == [False, False, True, True]
    with tome.patched(model, frames=3), pytest.raises(WarpaintError, match="batch of 4"):
        call()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *[({"ratio": bad}, "from 0 to 0.75") for bad in (-1, 0.9, 50, math.nan, "0.5", None, True)],
        ({"ratio": lambda timestep, level: 2}, "from 0 to 0.75"),
        ({"ratio": {1: 0.5}}, r"attention at \[2\]"),
        ({"ratio": {}}, "names levels"),
        ({"max_downsample": 1}, "starts at a downsampling of 2"),
        ({"max_downsample": 0}, "max_downsample must"),
        ({"sx": 1, "sy": 1}, "nothing to merge"),
        ({"sx": 1.5}, "sx must"),
        ({"merge_attn": False}, "all off"),
        ({"merge_mlp": "no"}, "True or False"),
        ({"mode": "fast"}, "mode must"),
        ({"mode": "keys", "use_rand": False}, "does not go with"),
        ({"mode": "tokens", "frames": 2}, "frames needs"),
        ({"seed": -1}, "seed must"),
        ({"reuse": 0}, "reuse must"),
    ],
)
def test_bad_arguments_are_refused_at_once(build, options, cause):
    with pytest.raises(WarpaintError, match=cause):
        tome.apply_patch(build("sdxl")[0], **options)


@pytest.mark.parametrize("model", [torch.nn.Linear(1, 1), "a/model", None])
def test_a_model_without_attention_is_refused(model):
    with pytest.raises(WarpaintError, match=f"nothing to merge: {type(model).__name__}"):
        tome.apply_patch(model)


@both_modes
@pytest.mark.parametrize("frames", [1, 4])
def test_merges_attention_to_the_first_and_previous_frame(build, frames, mode):
    unet, call = build()
    net = VideoNet(unet, controlnet_for(unet)).inflate()
    noisy, hint = torch.randn(1, frames, 4, 16, 16), torch.rand(1, frames, 3, 16, 16)
    text, flow = call.inputs["encoder_hidden_states"], torch.zeros(1, frames, 9, 16, 16)

    @torch.no_grad()
    def predict(ratio):
        with tome.patched(net, ratio, mode=mode):
            return net(noisy, torch.tensor([500]), text, hint, flow)

    whole = predict(0)
    slight, strong = ((predict(ratio) - whole).std((0, 2, 3, 4)) for ratio in (0.1, 0.5))
    assert ((slight > 0) & (slight < strong) & (strong < 0.2 * whole.std())).all()


@torch.no_grad()
def test_a_full_width_layer_is_merged_only_where_that_saves_time():
    model = diffusers.Transformer2DModel(8, 40, in_channels=32)
    small, large = torch.randn(1, 32, 16, 16), torch.randn(1, 32, 32, 32)
    whole = model(small, return_dict=False)[0], model(large, return_dict=False)[0]
    tome.apply_patch(model)
    with pytest.warns(UserWarning, match="256 tokens are left whole"):
        assert model(small, return_dict=False)[0].equal(whole[0])
    assert not model(large, return_dict=False)[0].equal(whole[1])
    assert not tome.apply_patch(model, mode="keys")(small, return_dict=False)[0].equal(whole[0])
