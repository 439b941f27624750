"""Time token merging beside tomesd, on Stable Diffusion 1.5's architecture with random weights.

python -m benchmarks.tome.speed --sizes 512 1024 2048
python -m benchmarks.tome.speed --whole --compile --batch 2 --sizes 1024 --ratios 0.5   # on a GPU
"""

import copy
import time
import warnings
from statistics import median
from typing import Annotated

import cyclopts
import tomesd
import torch
from diffusers import Transformer2DModel, UNet2DConditionModel
from torch import nn

from warpaint import tome
from warpaint.devices import pick_device

Several = cyclopts.Parameter(consume_multiple=True)


def attention_layer():
    """One of the five finest transformers, with all but its norms and self-attention taken out."""
    model = Transformer2DModel(8, 40, in_channels=320)
    model.norm = model.proj_in = model.proj_out = model.transformer_blocks[0].ff = nn.Identity()
    return model


def contenders(model, ratios, tokens):
    def twin():
        return copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})

    yield "unpatched", model
    for ratio in ratios:
        yield f"tomesd {ratio}", tomesd.apply_patch(twin(), ratio)
        yield f"warpaint {ratio}", tome.apply_patch(twin(), ratio)
        if tokens:
            yield f"tokens {ratio}", tome.apply_patch(twin(), ratio, mode="tokens")


def seconds(model, inputs, device):
    """By the clock on a GPU. On the CPU's one thread, processor time, which other work spares."""
    if device.type == "cpu":
        start = time.process_time()
        model(*inputs, return_dict=False)
        return time.process_time() - start
    torch.accelerator.synchronize()
    start = time.perf_counter()
    model(*inputs, return_dict=False)
    torch.accelerator.synchronize()
    return time.perf_counter() - start


@torch.no_grad()
def main(
    *,
    sizes: Annotated[tuple[int, ...], Several] = (512, 1024, 2048),
    ratios: Annotated[tuple[float, ...], Several] = (0.1, 0.25, 0.5, 0.75),
    batch: int = 1,
    rounds: int = 3,
    whole: bool = False,
    compile: bool = False,
    tokens: bool = False,
    device: str = "auto",
):
    """Print the median time of each contender; they take turns.

    Args:
        whole: Time a whole U-Net call, instead of one attention layer with its matching.
        compile: Add every contender compiled, with CUDA graphs on a GPU.
        tokens: Add our implementation of tomesd's method.
    """
    where = pick_device(device)
    on_cpu = where.type == "cpu"
    if on_cpu:
        torch.set_num_threads(1)
    like = {"device": where, "dtype": torch.float32 if on_cpu else torch.float16}
    warnings.filterwarnings("ignore", "layers of")  # that they are too small to merge
    torch.manual_seed(0)
    model = UNet2DConditionModel(cross_attention_dim=768) if whole else attention_layer()
    models = dict(contenders(model.eval().to(like["device"]).type(like["dtype"]), ratios, tokens))
    if compile:
        torch._dynamo.config.recompile_limit = 256  # the contenders share their code objects
        for name, eager in list(models.items()):
            models[f"{name} compiled"] = torch.compile(
                eager, mode="reduce-overhead", fullgraph="tomesd" not in name, dynamic=False
            )

    def inputs_at(size):
        latents = torch.randn(batch, 4 if whole else 320, size // 8, size // 8, **like)
        prompt = torch.tensor([500], device=where), torch.randn(batch, 77, 768, **like)
        return (latents, *prompt) if whole else (latents,)

    for size in sizes:
        inputs = inputs_at(size)
        for contender in models.values():
            for warming in [inputs] * 3 if compile or not on_cpu else [inputs_at(128)]:
                contender(*warming, return_dict=False)
        times = [
            {name: seconds(m, inputs, where) for name, m in models.items()} for _ in range(rounds)
        ]
        medians = {name: median(row[name] for row in times) for name in models}
        for name, taken in medians.items():
            gain = medians["unpatched"] / taken
            print(f"{size:5} px  {name:24} {1000 * taken:10.1f} ms  {gain:5.2f}x", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
