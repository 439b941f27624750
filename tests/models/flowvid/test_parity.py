"""Against diffusers' own pipeline and schedulers."""

import numpy as np
import pytest
import torch
from diffusers import DDIMInverseScheduler, DDIMScheduler, LCMScheduler, PNDMScheduler

from warpaint.models.flowvid.network.parts import ddim_table
from warpaint.models.flowvid.network.reuse import Reuse
from warpaint.models.flowvid.network.tuning import Compiler, tune
from warpaint.models.flowvid.sampling.denoise import Context, Fusion, Steps, invert, redraw
from warpaint.models.flowvid.sampling.hints import canny_hints
from warpaint.tensors import to_images, to_tensor

pytestmark = pytest.mark.usefixtures("no_gradients")
ZERO_SNR = {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def frame():
    blocks = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    return blocks.repeat(8, 0).repeat(8, 1)


def context_of(parts, frames, prompts=("dull", "ink"), guidance=7.5):
    hint = parts.net.embed_hint(canny_hints(frames)[None])[0]
    conditions = torch.randn(len(frames), 9, *hint.shape[-2:]) if parts.net.inflated else None
    return Context(parts.net, parts.embed(prompts), hint, conditions, 0.8, guidance)


def noise_like(latents, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return lambda: torch.randn(latents.shape, generator=generator)


def diffusers_edit(pipeline, frame, **settings):
    # Given latents, the pipeline skips the VAE's random draw, which we leave out too.
    latents = pipeline.vae.encode(to_tensor(frame)).latent_dist.mode()
    image = pipeline(
        "ink",
        latents * pipeline.vae.config.scaling_factor,
        canny_hints([frame]),
        generator=torch.Generator().manual_seed(0),
        output_type="pt",
        **settings,
    ).images
    return 2 * image - 1


@pytest.mark.parametrize(
    ("prediction", "fast", "strength"),
    [("epsilon", False, 0.8), ("v_prediction", False, 1.0), ("epsilon", True, 0.8)],
)
def test_freshly_inflated_equals_img2img(pipeline, parts, frame, prediction, fast, strength):
    changes = {"prediction_type": prediction, **(ZERO_SNR if prediction != "epsilon" else {})}
    kind = LCMScheduler if fast else DDIMScheduler
    pipeline.scheduler = kind.from_config(pipeline.scheduler.config, **changes)
    expected = diffusers_edit(
        pipeline, frame, negative_prompt="dull", num_inference_steps=5, strength=strength
    )

    parts.net.inflate()
    start = tune(parts).encode(to_tensor(frame))
    steps = Steps.plan(ddim_table(parts.scheduler.config, prediction), 5, fast=fast)
    everywhere = torch.full_like(start, strength)
    drawn = redraw(context_of(parts, [frame]), start, everywhere, steps, noise_like(start))
    torch.testing.assert_close(parts.decode(drawn).clamp(-1, 1), expected, atol=1e-4, rtol=0)


def test_paint_with_its_defaults_equals_img2img_with_its_own(pipeline, loaded, frame):
    square = np.ascontiguousarray(frame[:, :32])
    expected = to_images(diffusers_edit(pipeline, square, num_inference_steps=20))[0]
    assert np.abs(loaded(steps=None).edit(square).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction"])
def test_inversion_equals_the_inverse_scheduler(parts, frame, prediction):
    table = ddim_table(parts.scheduler.config, prediction)
    context, latents = context_of(parts, [frame] * 2, ["fox"], 1), torch.randn(2, 4, 8, 12)
    ours, _ = invert(context, latents, Steps.plan(table, 5))

    scheduler = DDIMInverseScheduler.from_config(table.config)
    scheduler.set_timesteps(5)
    for timestep in scheduler.timesteps.tolist():
        latents = scheduler.step(context.predict(latents, timestep), timestep, latents).prev_sample
    torch.testing.assert_close(ours, latents, atol=1e-4, rtol=0)


def test_the_scheduler_that_sd_ships_gives_the_usual_timesteps():
    shipped = PNDMScheduler(1000, 0.00085, 0.012, "scaled_linear", steps_offset=1)
    assert Steps.plan(ddim_table(shipped.config), 20).timesteps == [*range(951, 0, -50)]
    steps = Steps.plan(ddim_table(shipped.config, "v_prediction"), 20)
    assert (steps.timesteps[0], steps.signals[0]) == (999, 0)


def test_fusion_swaps_in_the_sources_keys_and_values(parts, frame):
    context, net = context_of(parts, [frame] * 3, ["fox"], 1), parts.net
    source, other = torch.randn(2, 3, 4, 8, 12)
    net.choose_fusion_layers("all")

    def fused(noisy):
        _, recorded = context.predict_recording(source, 500)
        guided = context._replace(text=context.text.repeat(2, 1, 1))
        return guided.predict_fused(noisy, 500, recorded)

    torch.testing.assert_close(fused(source), context.predict(source, 500))
    # Frames meet only in keys and values, so with the source's they are blind to each other.
    mixed = torch.cat([other[:2], source[2:]])
    torch.testing.assert_close(fused(mixed)[2], fused(source)[2])
    assert not torch.allclose(context.predict(mixed, 500)[2], fused(source)[2], atol=1e-4)


def test_each_pixel_is_redrawn_by_its_own_strength(parts, frame):
    start, steps = torch.randn(3, 4, 8, 12), Steps.plan(parts.scheduler, 10)
    strength = torch.tensor([0, 0.2, 0.9]).view(3, 1, 1, 1).expand_as(start)
    drawn = redraw(context_of(parts, [frame] * 3), start, strength, steps, noise_like(start))
    kept, touched, redrawn = (drawn - start).abs().mean((1, 2, 3))
    assert kept == 0 < touched < redrawn / 4


@pytest.mark.parametrize("inflated", [False, True])
def test_a_reusing_step_is_exact_if_nothing_changed(parts, frame, wake, inflated):
    if inflated:
        wake(parts.net.inflate())
    context, reuse = context_of(tune(parts), [frame] * 3), Reuse(3)
    noisy, other = torch.randn(2, 3, 4, 8, 12)
    whole = context.predict(noisy, 500, reuse)
    assert torch.equal(whole, context.predict(noisy, 500))
    torch.testing.assert_close(context.predict(noisy, 500, reuse), whole)
    assert not torch.allclose(context.predict(other, 500, reuse), whole, atol=0.1)


@pytest.mark.parametrize(
    ("shortcut", "batches"),
    [
        ({"reuse": 2}, [6, 6, 6]),
        ({"guided": 0.5}, [6, 6, 6, 3, 3, 3]),
        ({"reuse": 2, "guided": 0.5}, [6, 6, 3, 3]),
    ],
)
def test_shortcuts_skip_whole_passes_and_guidance(parts, frame, shortcut, batches):
    start, steps, seen = torch.randn(3, 4, 8, 12), Steps.plan(parts.scheduler, 6), []
    parts.net.controlnet.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    context = context_of(parts, [frame] * 3)
    redraw(context, start, torch.ones_like(start), steps, noise_like(start), **shortcut)
    assert seen == batches


def test_compiled_blocks_are_whole_graphs_with_the_same_result(parts, frame, wake):
    wake(parts.net.inflate()).choose_fusion_layers("decoder")
    context, start = context_of(tune(parts), [frame] * 3, ["fox"]), torch.randn(3, 4, 8, 12)
    fusion = Fusion(context, -start, 0.3)

    def run():
        steps, strength = Steps.plan(parts.scheduler, 3), torch.ones_like(start)
        return redraw(context, start, strength, steps, noise_like(start), fusion, reuse=2)

    graphs, expected = [], run()
    compiler = Compiler(
        parts.net, True, 0, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph
    )
    with compiler.running(graphs=False):
        run()
    assert not graphs
    with compiler.running(graphs=True):
        torch.testing.assert_close(run(), expected)
    assert graphs
