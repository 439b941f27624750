"""Finding the layers to merge in a model, and patching them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from torch import nn

from warpaint.errors import WarpaintError
from warpaint.tome.layers import Block, Layer, Text, Transformer
from warpaint.tome.options import Mode, Options, Ratio
from warpaint.tome.steps import Steps

Model = TypeVar("Model")

# Classes go by name, so that this package needs no diffusers. Temporal transformers are absent:
# their sequences are a few frames long.
_TRANSFORMERS = {
    "DiTTransformer2DModel",
    "FluxControlNetModel",
    "FluxTransformer2DModel",
    "PixArtTransformer2DModel",
    "SD3ControlNetModel",
    "SD3Transformer2DModel",
    "Transformer2DModel",
    "TransformerSpatioTemporalModel",
}
_SELF_ATTENTION: dict[str, dict[str, Text]] = {
    "BasicTransformerBlock": {"attn1": "none"},
    "FluxSingleTransformerBlock": {"attn": "first"},
    "FluxTransformerBlock": {"attn": "first"},
    "JointTransformerBlock": {"attn": "last", "attn2": "none"},
}


class _Site(NamedTuple):
    """A transformer, the factor by which its grid is downsampled, and its blocks' layers."""

    transformer: nn.Module
    level: int
    blocks: dict[nn.Module, dict[nn.Module, Text | None]]


class _Installed(NamedTuple):
    steps: Steps
    sites: list[_Site]
    handles: list[Any]


def apply_patch(
    model: Model,
    ratio: Ratio = 0.5,
    max_downsample: int | None = None,
    sx: int = 2,
    sy: int = 2,
    use_rand: bool = True,
    merge_attn: bool = True,
    merge_crossattn: bool = False,
    merge_mlp: bool = False,
    *,
    mode: Mode = "auto",
    seed: int = 0,
    reuse: int = 1,
    frames: int = 1,
) -> Model:
    """Merge tokens in a diffusers pipeline or network, in place, instead of any earlier patch.

    Args:
        ratio: From 0, which is exact, to 0.75. Or `{level: ratio}`, a level being a downsampling
            factor; or `function(timestep, level)`, with timesteps falling from 1000 to 0.
        max_downsample: The coarsest level to merge. By default, only the finest with attention.
        sx, sy, use_rand, merge_attn, merge_crossattn, merge_mlp: As in tomesd. Changing any of
            them selects its method.
        mode: "keys" keeps every query and merges distant keys; "tokens" is tomesd's method;
            "auto" is "keys" wherever that applies and is likely to pay.
        seed: Picks the tokens that others join. No generator is read or advanced.
        reuse: How many sampler steps one matching serves.
        frames: Each run of this many pictures in the batch is a clip, and shares merged keys.
    """
    tomesd = (ratio, max_downsample, sx, sy, use_rand, merge_attn, merge_crossattn, merge_mlp)
    options = Options(*tomesd, mode, seed, reuse, frames)
    plans = []
    for network, sites in _choose(model, options).items():
        scale = 1000 if any(name.startswith("Flux") for name in _kinds(network)) else 1
        steps = Steps(network, options, [site.level for site in sites], scale)
        plans.append((network, steps, sites))
    remove_patch(model)
    for plan in plans:
        _install(*plan)
    return model


def remove_patch(model: Model) -> Model:
    """Undo `apply_patch`. A model that has no patch is left as it is."""
    for network, installed in _patches(model).items():
        for handle in installed.handles:
            handle.remove()
        del vars(network)["_tome"]
    return model


@contextmanager
def patched(model: Model, *args: Any, **kwargs: Any) -> Iterator[Model]:
    """`apply_patch` for the length of a `with` block; any earlier patch then returns."""
    earlier = _patches(model)
    apply_patch(model, *args, **kwargs)
    try:
        yield model
    finally:
        remove_patch(model)
        for network, installed in earlier.items():
            _install(network, installed.steps, installed.sites)


def _install(network: nn.Module, steps: Steps, sites: list[_Site]) -> None:
    handles: list[Any] = []

    def hook(module: nn.Module, function: Any) -> None:
        handles.append(module.register_forward_pre_hook(function, with_kwargs=True))

    if callable(steps.options.ratio) or steps.options.reuse > 1:
        hook(network, steps.advance)
    for number, site in enumerate(sites):
        transformer = Transformer(site.transformer, site.level, number, steps)
        hook(site.transformer, transformer.enter)
        for module, layers in site.blocks.items():
            block = Block(transformer)
            hook(module, block.enter)
            handles += [Layer(layer, block, text) for layer, text in layers.items()]
    vars(network)["_tome"] = _Installed(steps, sites, handles)


def _choose(model: object, options: Options) -> dict[nn.Module, list[_Site]]:
    """The sites that the options select in each network; there is at least one."""
    name = type(model).__name__
    found: dict[nn.Module, list[_Site]] = {}
    for network, transformer, level in _transformers(model):
        layers = {block: _layers(block, options) for block in transformer.modules()}
        if blocks := {block: chosen for block, chosen in layers.items() if chosen}:
            found.setdefault(network, []).append(_Site(transformer, level, blocks))
    if not found:
        raise WarpaintError(
            f"nothing to merge: {name} has none of the chosen layers in a diffusers U-Net, "
            "ControlNet, DiT, PixArt, SD3 or Flux transformer"
        )
    levels = sorted({site.level for sites in found.values() for site in sites})
    if isinstance(options.ratio, Mapping):
        wanted = set(options.ratio)
        coarsest = options.max_downsample or levels[-1]
        if not wanted or not wanted <= {level for level in levels if level <= coarsest}:
            raise WarpaintError(
                f"ratio names levels {sorted(wanted)}, but {name} has attention at {levels} "
                f"and max_downsample is {options.max_downsample}"
            )
    else:
        wanted = {level for level in levels if level <= (options.max_downsample or levels[0])}
    if not wanted:
        raise WarpaintError(
            f"nothing to merge: {name}'s attention starts at a downsampling of {levels[0]}, "
            f"past max_downsample={options.max_downsample}"
        )
    chosen = {key: [s for s in sites if s.level in wanted] for key, sites in found.items()}
    return {network: sites for network, sites in chosen.items() if sites}


def _layers(block: nn.Module, options: Options) -> dict[nn.Module, Text | None]:
    kind = next((kind for kind in _kinds(block) if kind in _SELF_ATTENTION), None)
    if kind is None:
        return {}
    names: dict[str, Text | None] = {}
    if options.merge_attn and not getattr(block, "only_cross_attention", False):
        names.update(_SELF_ATTENTION[kind])
    elif options.merge_attn and options.whole_tokens:
        names["attn1"] = None
    if options.merge_crossattn and kind == "BasicTransformerBlock":
        names["attn2"] = None
    if options.merge_mlp:
        names["ff"] = None
    layers = {getattr(block, name, None): text for name, text in names.items()}
    return {layer: text for layer, text in layers.items() if layer is not None}


def _transformers(model: object) -> Iterator[tuple[nn.Module, nn.Module, int]]:
    """Each spatial transformer, with the network that it belongs to and its level there."""
    modules = _modules(model)
    homes: dict[nn.Module, tuple[nn.Module, int]] = {}
    for network in modules:
        parts: dict[str, Any] = dict(network.named_children())
        down, up = (list(parts.get(name, [])) for name in ("down_blocks", "up_blocks"))
        depths = [*enumerate(down), *enumerate(reversed(up))]
        if down and "mid_block" in parts:
            depths.append((len(down) - 1, parts["mid_block"]))
        for depth, stage in depths:
            homes.update(dict.fromkeys(stage.modules(), (network, 2**depth)))
    for module in modules:
        if _TRANSFORMERS & set(_kinds(module)) and not vars(module).get("is_input_vectorized"):
            network, level = homes.get(module, (module, 1))
            yield network, module, level


def _patches(model: object) -> dict[nn.Module, _Installed]:
    return {module: vars(module)["_tome"] for module in _modules(model) if "_tome" in vars(module)}


def _modules(model: object) -> list[nn.Module]:
    """Every module of a network, or of the networks that a pipeline holds."""
    held = [model] if isinstance(model, nn.Module) else getattr(model, "__dict__", {}).values()
    return list(nn.ModuleList(part for part in held if isinstance(part, nn.Module)).modules())


def _kinds(module: nn.Module) -> list[str]:
    return [kind.__name__ for kind in type(module).__mro__]
