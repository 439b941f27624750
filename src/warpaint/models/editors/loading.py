"""From the name of a diffusers model to its image-to-image pipeline, on a device."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import diffusers
import torch
import transformers

from warpaint.devices import fast_dtype
from warpaint.digests import digest
from warpaint.errors import WarpaintError
from warpaint.models.editors.pipelines import PipelineEditor
from warpaint.models.flowvid.loading.loras import fold_in, lora_file
from warpaint.models.flowvid.loading.sources import Source, blaming, gist, quietly
from warpaint.models.flowvid.loading.weights import load_vae
from warpaint.models.flowvid.memory import fitting_in_memory
from warpaint.models.flowvid.options import PromptOptions

WORKING_BYTES = 3e9  # of a GPU's memory, beside the weights
FROM_FILES = {"model", "lora", "lora_scale", "vae"}  # options that say what to load


def named_editor(
    options: PromptOptions, device: torch.device, *, steps: int | None, merge: float
) -> PipelineEditor:
    source = Source.find(str(options.model))
    index = source.config("model_index.json")
    if (name := index.get("_class_name")) not in dir(diffusers):
        raise WarpaintError(f"{source.name}: is a {name}, which diffusers does not have")
    kind = _for_pictures(name)
    lora = lora_file(str(options.lora)) if options.lora else None
    load = partial(_loaded, kind, source, lora, options, device)
    named = [Path(str(x)).expanduser() for x in (options.model, options.vae) if x]
    files = [*named, *(file for x in named for file in sorted(x.rglob("*"))), *filter(None, [lora])]
    stamps = [(x.stat().st_size, x.stat().st_mtime_ns) for x in files if x.is_file()]
    fingerprint = digest(source.folder.name, stamps, device.type, diffusers.__version__)
    return PipelineEditor(kind, load, fingerprint, options, steps=steps, merge=merge)


def own_editor(
    pipeline: Any, options: PromptOptions, *, steps: int | None, merge: float
) -> PipelineEditor:
    """A user's pipeline stays on its device, with its own LoRAs and offloading."""
    if options.prompt is None:
        raise WarpaintError(f"a {type(pipeline).__name__} needs a prompt")
    for name in sorted(FROM_FILES & options.changed().keys()):
        raise WarpaintError(f"{name} has no effect on a pipeline that is loaded already")
    return PipelineEditor(
        type(pipeline), lambda: pipeline, uuid4().hex, options, steps=steps, merge=merge
    )


def offloading(sizes: Sequence[int], free: int) -> Literal["model", "sequential"] | None:
    """The fastest way in which networks of so many bytes fit a GPU's `free` ones."""
    room = free - WORKING_BYTES
    return None if sum(sizes) <= room else "model" if max(sizes) <= room else "sequential"


@quietly()
def _for_pictures(name: Any) -> Any:
    """The image-to-image form of a pipeline, or the pipeline itself if it has none."""
    from diffusers.pipelines import auto_pipeline

    forms = auto_pipeline.AUTO_IMAGE2IMAGE_PIPELINES_MAPPING
    form = None if "Inpaint" in name else auto_pipeline._get_task_class(forms, name, False)
    return form or getattr(diffusers, name)


def _loaded(
    kind: Any, source: Source, lora: Path | None, options: PromptOptions, device: torch.device
) -> Any:
    index, dtype = source.config("model_index.json"), fast_dtype(device)
    if "transformer" in index and dtype == torch.float16:  # in which they overflow
        dtype = torch.bfloat16
    parts: dict[str, Any] = dict.fromkeys({"safety_checker"} & index.keys())
    if options.vae:
        parts["vae"] = load_vae(str(options.vae), source, dtype)
    networks = {
        part: network
        for part, entry in index.items()
        if part not in parts and (network := _network(entry))
    }
    for part in networks:  # so that a pickle is refused before any large download
        source.variants(part)
    for part in index.keys() - networks.keys() - parts.keys():
        for file in source.files(part, r".*(?<!\.py)"):
            source.fetch(file)
    parts |= {part: source.load(network, part, dtype) for part, network in networks.items()}
    try:
        with blaming(source.name), quietly():
            pipeline = kind.from_pretrained(
                source.folder, dtype=dtype, use_safetensors=True, **parts
            )
    except ImportError as error:  # such as torchvision, for Qwen's processor
        raise WarpaintError(f"{source.name}: {gist(error)}") from error
    pipeline.set_progress_bar_config(disable=True)
    if lora:
        fold_in(pipeline, lora, options.lora_scale)
    with fitting_in_memory(), quietly():
        _place(pipeline, device)
    return pipeline


def _network(entry: object) -> Any:
    """The class that an entry of a pipeline's index names, if it is a network's."""
    match entry:
        case [str(library), str(name)] if library in ("diffusers", "transformers"):
            kind = getattr(diffusers if library == "diffusers" else transformers, name, None)
            return kind if isinstance(kind, type) and issubclass(kind, torch.nn.Module) else None
    return None


def _place(pipeline: Any, device: torch.device) -> None:
    networks = [x for x in pipeline.components.values() if isinstance(x, torch.nn.Module)]
    sizes = [sum(weight.nbytes for weight in network.parameters()) for network in networks]
    if device.type == "cuda" and (way := offloading(sizes, torch.cuda.mem_get_info(device)[0])):
        getattr(pipeline, f"enable_{way}_cpu_offload")(device=device)
    else:
        pipeline.to(device)
