"""One training step on Stable Diffusion 1.5's architecture.

python -m benchmarks.flowvid.training_step

One clip of 16 frames at 512 x 512 in bf16, without the VAE and the text encoder. On CUDA it is run
and timed. Elsewhere it runs on tensors that have shapes but no values, which counts their memory.
"""

import gc
import time
from contextlib import nullcontext

import torch
from torch._subclasses import FakeTensorMode

from benchmarks.flowvid.architecture import skeleton
from warpaint.evaluate.memory import PeakMemory
from warpaint.models.flowvid.network.video_net import VideoNet
from warpaint.training.recipe import Recipe

CUDA = torch.cuda.is_available()
DEVICE = "cuda" if CUDA else "cpu"
TIMED_STEPS = 3
SHAPES = [(16, 4, 64, 64), (), (77, 768), (16, 3, 512, 512), (16, 9, 64, 64)]


def measure(*, light: bool, checkpointing: bool) -> str:
    gc.collect()  # the last measurement's network
    torch.cuda.empty_cache()
    net = VideoNet(skeleton("unet"), skeleton("controlnet")).inflate().train().requires_grad_()
    if light:
        net.train_lightly(Recipe().rank)
    if checkpointing:
        net.enable_gradient_checkpointing()
    shapes = {name: weight.shape for name, weight in net.state_dict().items()}
    with nullcontext() if CUDA else FakeTensorMode(), PeakMemory() as memory:
        weights = {name: 0.01 * torch.randn(shape, device=DEVICE) for name, shape in shapes.items()}
        net.load_state_dict(weights, assign=True)
        trained = [weight for weight in net.parameters() if weight.requires_grad]
        optimiser = torch.optim.AdamW(trained, 1e-5, fused=True)
        inputs = [torch.rand(1, *shape, device=DEVICE) for shape in SHAPES]

        def step() -> None:
            # The gradients are kept, as they are from one batch of a step to the next.
            with torch.autocast(DEVICE, torch.bfloat16):
                loss = net(*inputs).float().square().mean()
            loss.backward()
            optimiser.step()

        step()
        step()
    report = f"{sum(map(torch.numel, trained)) / 1e6:.0f} M trained, {memory.peak / 1e9:.1f} GB"
    if CUDA:
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        began = time.perf_counter()
        for _ in range(TIMED_STEPS):
            step()
        torch.cuda.synchronize()
        report += f", {(time.perf_counter() - began) / TIMED_STEPS:.2f} s"
        report += f", {torch.cuda.max_memory_reserved() / 1e9:.1f} GB reserved"
    return report


if __name__ == "__main__":
    for light, checkpointing in [(True, True), (False, True), (False, False)]:
        print(f"{light=}, {checkpointing=}:", measure(light=light, checkpointing=checkpointing))
