"""One guided step of U-Net and ControlNet with FlowVid's attention, beside plain diffusers.

python -m benchmarks.flowvid.step time     # 16 frames at 512 px: minutes a step on a CPU
python -m benchmarks.flowvid.step count    # operations and memory, from shapes alone
"""

import time
from collections.abc import Callable
from functools import partial

import torch
from cyclopts import App
from diffusers.models.attention import BasicTransformerBlock
from diffusers.models.attention_processor import AttnProcessor2_0
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from benchmarks.flowvid.architecture import BUILDERS, randomised, skeleton
from warpaint import tome
from warpaint.devices import fast_dtype, pick_device
from warpaint.evaluate.memory import PeakMemory
from warpaint.models.flowvid.network.parts import Parts
from warpaint.models.flowvid.network.reuse import Reuse
from warpaint.models.flowvid.network.tuning import Compiler, tune
from warpaint.models.flowvid.network.video_net import VideoNet, layers_of
from warpaint.models.flowvid.sampling.denoise import Context

app = App(help=__doc__)
TIMESTEP, GUIDANCE, MERGE = 500, 7.5, 0.5
FLASH = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu


class PlainAttention(AttnProcessor2_0):
    """FlowVid's attention in the obvious way, as cross-attention to two frames."""

    def __call__(self, attn, hidden_states, encoder_hidden_states=None, attention_mask=None):
        clips = hidden_states.unflatten(0, (2, -1))
        previous = torch.cat([clips[:, :1], clips[:, :-1]], dim=1)
        seen = torch.cat([clips[:, :1].expand_as(clips), previous], dim=2)
        return super().__call__(attn, hidden_states, seen.flatten(0, 1))


def inputs(frames: int, size: int, like: Tensor) -> list[Tensor]:
    torch.manual_seed(0)
    shapes = (frames, 4, size // 8, size // 8), (2, 77, 768), (frames, 3, size, size)
    return [torch.rand(shape).to(like) for shape in shapes]


def plain_step(unet, controlnet, noisy: Tensor, text: Tensor, hint: Tensor) -> Callable[[], Tensor]:
    for block in layers_of(unet, BasicTransformerBlock):
        block.attn1.set_processor(PlainAttention())
    text, hint = text.repeat_interleave(len(noisy), 0), torch.cat([hint] * 2)

    def step() -> Tensor:
        given = torch.cat([noisy] * 2), TIMESTEP, text
        skips, middle = controlnet(*given, hint, return_dict=False)
        added = {"down_block_additional_residuals": skips, "mid_block_additional_residual": middle}
        return torch.lerp(*unet(*given, **added).sample.float().chunk(2), GUIDANCE)

    return step


def our_context(net: VideoNet, noisy: Tensor, text: Tensor, hint: Tensor) -> Context:
    conditions = noisy.new_zeros(len(noisy), 9, *noisy.shape[2:]) if net.inflated else None
    return Context(net, text, net.embed_hint(hint[None])[0], conditions, 1.0, GUIDANCE)


def reusing_pair(context: Context, noisy: Tensor) -> Tensor:
    """A whole step, and one that reuses its features."""
    reuse = Reuse(2)
    context.predict(noisy, TIMESTEP, reuse)
    return context.predict(noisy, TIMESTEP, reuse)


def clock(device: torch.device) -> float:
    if device.type != "cpu":
        torch.accelerator.synchronize()
    # One thread's own time does not count the other work on a shared machine.
    alone = device.type == "cpu" and torch.get_num_threads() == 1
    return time.process_time() if alone else time.perf_counter()


@app.command(name="time")
@torch.no_grad()
def time_steps(
    frames: int = 16,
    size: int = 512,
    rounds: int = 5,
    device: str = "auto",
    trained: bool = False,
    compile: bool = True,
) -> None:
    """The first call of each contender is its cold time.

    Args:
        trained: Add the temporal layers of a trained checkpoint.
        compile: On CUDA, time compiled blocks too.
    """
    where = pick_device(device)
    parts = ("unet", "controlnet", "vae")
    unet, controlnet, vae = (randomised(part, where, fast_dtype(where)) for part in parts)
    noisy, text, hint = inputs(frames, size, unet.conv_in.weight)
    results = []

    def report(name: str, step: Callable[[], Tensor], steps: int = 1) -> None:
        seconds = []
        for _ in range(rounds):
            began, result = clock(where), step()
            seconds.append((clock(where) - began) / steps)
        results.append((min(seconds), result))
        best, expected = results[0]
        error = (result - expected).norm() / expected.norm()
        print(
            f"{name:32} cold {seconds[0]:8.3f} s, best {min(seconds):8.3f} s, "
            f"{best / min(seconds):.2f}x, off by {error:.0e}",
            flush=True,
        )

    report("plain diffusers", plain_step(unet, controlnet, noisy, text, hint))
    net = VideoNet(unet, controlnet)
    tune(Parts(net.inflate() if trained else net, vae, None, None, None))
    context = our_context(net, noisy, text, hint)
    for compiled in (False, True) if compile and where.type == "cuda" else (False,):
        name = "compiled" if compiled else "warpaint"
        with Compiler(net, compiled, 0).running(graphs=True):
            report(name, lambda: context.predict(noisy, TIMESTEP))
            report(f"{name}, reusing", lambda: reusing_pair(context, noisy), 2)
            with tome.patched(net, MERGE, mode="keys"):
                report(f"{name}, merging", lambda: context.predict(noisy, TIMESTEP))
                report(f"{name}, merging and reusing", lambda: reusing_pair(context, noisy), 2)


class FusedAttention(TorchFunctionMode):
    """Tensors without data would otherwise build the attention matrix, which no GPU does."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.nn.functional.scaled_dot_product_attention:
            return FLASH(*args[:3])[0]
        return function(*args, **kwargs or {})


def cost(run: Callable[[], object], networks: nn.Module) -> tuple[float, float]:
    """TFLOP, and the most GB in weights and tensors. A GPU's allocator and kernels add to that."""
    formulas = {FLASH: lambda query, key, value, *_, **__: sdpa_flop_count(query, key, value)}
    operations = FlopCounterMode(display=False, custom_mapping=formulas)
    with torch.no_grad(), FusedAttention(), operations, PeakMemory() as memory:
        run()
    weights = sum(weight.nbytes for weight in networks.parameters())
    return operations.get_total_flops() / 1e12, (weights + memory.peak) / 1e9


@app.command
def count(frames: int = 16, size: int = 512) -> None:
    """In half precision, with the weights of all four networks counted."""
    networks = nn.ModuleList(skeleton(part).half() for part in BUILDERS)
    unet, controlnet, vae, _ = networks
    noisy, text, hint = inputs(frames, size, unet.conv_in.weight)

    def report(name: str, run: Callable[[], object], steps: int = 1) -> None:
        operations, memory = cost(run, networks)
        print(f"{name:48} {operations / steps:5.2f} TFLOP {memory:5.1f} GB")

    def fused_step() -> None:
        with net.batch.fusing("record"):
            context._replace(text=text[:1]).predict(noisy, TIMESTEP)
        with net.batch.fusing("swap"):
            context.predict(noisy, TIMESTEP)

    report("plain diffusers: guided step", plain_step(unet, controlnet, noisy, text, hint))
    report("plain diffusers: decoding two frames", lambda: vae.decode(noisy[:2]))
    net = VideoNet(unet, controlnet)
    net.choose_fusion_layers("decoder")
    networks.append(tune(Parts(net, vae, None, None, None)).net)
    report("warpaint: decoding two frames", lambda: vae.decode(noisy[:2]))
    report("warpaint: encoding two frames", lambda: vae.encode(hint[:2]))
    for route in ("stock", "trained"):
        context = our_context(net.inflate() if route == "trained" else net, noisy, text, hint)
        report(f"{route}: guided step", partial(context.predict, noisy, TIMESTEP))
        unguided, pair = context._replace(text=text[:1]), partial(reusing_pair, context, noisy)
        report(f"{route}: unguided step", partial(unguided.predict, noisy, TIMESTEP))
        report(f"{route}: guided step, reusing", pair, 2)
        with tome.patched(net, MERGE, mode="keys"):
            report(f"{route}: guided step, merging", partial(context.predict, noisy, TIMESTEP))
            report(f"{route}: guided step, merging and reusing", pair, 2)
        report(f"{route}: inversion and fused step", fused_step)


if __name__ == "__main__":
    app()
