"""What runs inside a patched model. None of it copies a library's `forward`.

A hook on each transformer notes its grid, a hook on each block takes that up, and the block's
layers are wrapped. All are plain objects, so a patched model can be copied and pickled.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from warpaint.errors import WarpaintError
from warpaint.tome import keys, tokens
from warpaint.tome.grid import Grid
from warpaint.tome.groups import kept_share
from warpaint.tome.steps import Arguments, Steps

# Where a layer's sequence has its text: nowhere, before the image (Flux) or after it (SD3).
Text = Literal["none", "first", "last"]

_UNFUSED = ("AttnProcessor", "SlicedAttnProcessor", "XFormersAttnProcessor")
# Merging costs each query about as much as attending to this many keys. The GPU's figure, which
# kernel launches set, is an estimate.
_COST_ON_CPU, _COST_ON_GPU = 512, 6144
_TOY_WIDTH = 256  # narrower models serve to test and study merging, so they are always merged

# Checkpointing reruns a block after other calls, of other sizes, may have passed through it.
_CALL_OF_INPUT = WeakIdKeyDictionary()


class Call(NamedTuple):
    grid: Grid
    ratio: float


class Transformer:
    """Notes the grid of each call to a module that flattens pictures into tokens."""

    def __init__(self, module: nn.Module, level: int, number: int, steps: Steps) -> None:
        self.arguments = Arguments(module)
        self.patch_size = getattr(getattr(module, "config", None), "patch_size", None) or 1
        self.level = level
        self.steps = steps
        # One seed for all its blocks, so that they can share compiled code.
        self.seed = int(steps.options.seed) * 1009 + number

    def enter(self, module: nn.Module, args: tuple, kwargs: dict[str, Any]) -> None:
        pictures = self.arguments.first(args, kwargs)
        if pictures.ndim == 4:
            height, width = (side // self.patch_size for side in pictures.shape[2:])
            grid = Grid.of_shape(height, width, pictures.device)
        else:
            ids = self.arguments(args, kwargs)["img_ids"]
            grid = Grid.of_positions((ids[0] if ids.ndim == 3 else ids)[:, 1:3].to(pictures.device))
        self.call = Call(grid, self.steps.ratios[self.level])


class Block:
    """Decides how one transformer block merges on each call, and does it for the block's layers."""

    def __init__(self, transformer: Transformer) -> None:
        self.transformer = transformer
        self.options = transformer.steps.options
        self.seed = transformer.seed

    def enter(self, module: nn.Module, args: tuple, kwargs: dict[str, Any]) -> None:
        hidden = args[0] if args else kwargs["hidden_states"]
        call = self.transformer.call
        if not torch.compiler.is_compiling():
            call = _CALL_OF_INPUT.setdefault(hidden, call)
        self.grid, self.ratio = call
        self.places: Tensor | None = None
        self.attentions = self.matchings = 0
        options, count = self.options, self.grid.curve.shape[0]
        if self.ratio == 0 or count < 4:
            self.ratio = 0
        elif options.whole_tokens or (options.mode == "auto" and _unfused(module)):
            seed = self.seed if options.use_rand else None
            targets = tokens.destinations(self.grid, (options.sy, options.sx), seed)
            self.kept = max(count - int(count * self.ratio), targets.shape[0])
            self.places = self._remember(lambda: tokens.match(hidden, targets, self.kept))
        elif options.mode == "auto" and not _pays(hidden, self.ratio):
            self.ratio = 0
            if not torch.compiler.is_compiling():
                warnings.warn(
                    f"layers of {count} tokens are left whole, as merging them at this ratio would "
                    "not save time here; pass mode='keys' to merge them anyway",
                    stacklevel=1,
                )

    def around(self, layer: Callable, text: Text | None, args: tuple, kwargs: dict) -> Any:
        """Run a layer merged. `text` is None unless the layer is self-attention."""
        if self.ratio == 0 or (text is None and self.places is None):
            return layer(*args, **kwargs)
        if self.places is not None and text in (None, "none"):
            hidden = args[0] if args else kwargs["hidden_states"]
            if hidden.shape[:2] != self.places.shape:
                raise WarpaintError("merge_mlp does not go with a chunked feed-forward layer")
            kwargs = {name: value for name, value in kwargs.items() if name != "hidden_states"}
            merged = tokens.merge(hidden, self.places, self.kept)
            return tokens.unmerge(layer(merged, *args[1:], **kwargs), self.places)
        before = self.attentions
        with _Interception(self, text or "none"):
            output = layer(*args, **kwargs)
        if self.attentions == before:
            raise WarpaintError(
                "this attention processor or backend bypasses scaled_dot_product_attention, where "
                "keys are merged: use diffusers' default, or on a U-Net or DiT mode='tokens'"
            )
        return output

    def attend(self, text: Text, query: Tensor, key: Tensor, value: Tensor, **how: Any) -> Tensor:
        """Merged attention, for a sequence that may also hold text."""
        self.attentions += 1
        count = self.grid.curve.shape[0]
        image = slice(-count, None) if text == "first" else slice(count)
        rest = slice(-count) if text == "first" else slice(count, None)
        if self.places is not None:
            return self._attend_tokens(image, rest, query, key, value, **how)
        frames = self.options.frames
        if query.shape[0] % frames:
            raise WarpaintError(f"frames={frames} does not divide the batch of {query.shape[0]}")
        merged: Callable[..., Tensor] = partial(
            keys.attend,
            curve=self.grid.curve,
            ratio=self.ratio,
            seed=self.seed,
            frames=frames,
            remember=self._remember,
            **how,
        )
        if text == "none":
            return merged(query, key, value)
        words = key[:, :, rest], value[:, :, rest]
        parts = [
            merged(query[:, :, image], key[:, :, image], value[:, :, image], text=words),
            F.scaled_dot_product_attention(query[:, :, rest], key, value, **how),
        ]
        return torch.cat(parts[::-1] if text == "first" else parts, 2)

    def _attend_tokens(self, image: slice, rest: slice, *inputs: Tensor, **how: Any) -> Tensor:
        """Merge after the projections, where Flux has already rotated tokens by position."""
        assert self.places is not None
        batch, heads = inputs[0].shape[:2]
        places = self.places.repeat_interleave(heads, 0)
        shortened = []
        for whole in inputs:
            merged = tokens.merge(whole[:, :, image].flatten(0, 1), places, self.kept)
            shortened.append(torch.cat([merged.unflatten(0, (batch, heads)), whole[:, :, rest]], 2))
        query, key, value = shortened
        output = F.scaled_dot_product_attention(query, key, value, **how).flatten(0, 1)
        parts = [tokens.unmerge(output[:, : self.kept], places), output[:, self.kept :]]
        return torch.cat(parts[::-1] if image.start else parts, 1).unflatten(0, (batch, heads))

    def _remember(self, matching: Callable[[], Tensor]) -> Tensor:
        # A rerun for gradients must not depend on later steps.
        if self.options.reuse == 1 or torch.is_grad_enabled():
            return matching()
        self.matchings += 1
        matches, name = self.transformer.steps.matches, (self, self.matchings, self.ratio)
        if name not in matches:
            matches[name] = matching()
        return matches[name]


class Layer:
    """Stands in for a layer's `forward`. Hooks would not do: Ctrl-C skips the closing one."""

    def __init__(self, module: nn.Module, block: Block, text: Text | None) -> None:
        self.module = module
        self.own = type(module).forward
        self.inner = vars(module).get("forward")  # another library's wrapper, such as offloading
        self.block: Block | None = block
        self.text = text
        module.forward = self.run  # a method: compiled code would be tied to a callable object

    def run(self, *args: Any, **kwargs: Any) -> Any:
        layer = self.inner or partial(self.own, self.module)
        if self.block is None:
            return layer(*args, **kwargs)
        return self.block.around(layer, self.text, args, kwargs)

    def remove(self) -> None:
        self.block = None  # if it was wrapped in turn, it has to stay, but does nothing
        if vars(self.module).get("forward") == self.run:
            del self.module.forward
            if self.inner is not None:
                self.module.forward = self.inner


class _Interception(TorchFunctionMode):
    """Sends attention to a block, whichever processor projects, rotates or caches its inputs."""

    def __init__(self, block: Block, text: Text) -> None:
        super().__init__()
        self.block = block
        self.text = text

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is Tensor.unflatten:  # torch.compile cannot trace the method from inside a mode
            return torch.unflatten(*args, **kwargs)
        if func is not F.scaled_dot_product_attention:
            return func(*args, **kwargs)
        names = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")
        named = {**dict(zip(names, args, strict=False)), **kwargs}
        query, key, value = named["query"], named["key"], named["value"]
        count, lengths = self.block.grid.curve.shape[0], (query.shape[2], key.shape[2])
        if any(length % count if self.text == "none" else length < count for length in lengths):
            # Something beside self-attention, such as attention to an image prompt.
            return func(*args, **kwargs)
        if named.get("attn_mask") is not None or named.get("is_causal"):
            raise WarpaintError("masked self-attention cannot be merged: remove the mask or patch")
        how = {"dropout_p": named.get("dropout_p", 0.0), "scale": named.get("scale")}
        return self.block.attend(self.text, query, key, value, **how)


def _unfused(block: nn.Module) -> bool:
    attention = getattr(block, "attn1", None)
    return attention is not None and type(attention.processor).__name__ in _UNFUSED


def _pays(hidden: Tensor, ratio: float) -> bool:
    saved = hidden.shape[1] * (1 - kept_share(ratio))
    return hidden.shape[2] < _TOY_WIDTH or saved >= (
        _COST_ON_CPU if hidden.is_cpu else _COST_ON_GPU
    )
