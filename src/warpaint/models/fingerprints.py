"""Names for networks, by their weights as loaded, whichever files and LoRAs they came from."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import torch

from warpaint.digests import digest

AT_ONCE = 32  # tensors that are copied from the device


def weights_digest(*modules: torch.nn.Module) -> str:
    """Hashed on every core, since one takes seconds over Stable Diffusion."""
    tensors = [x for module in modules for x in module.state_dict().values()]
    parts: list[object] = [torch.__version__, {x.device.type for x in tensors[:1]}]
    arrays = (x.flatten().cpu().contiguous().view(torch.uint8).numpy() for x in tensors)
    with ThreadPoolExecutor() as pool:
        while some := [*islice(arrays, AT_ONCE)]:
            parts += pool.map(digest, some)
    return digest(*parts)
