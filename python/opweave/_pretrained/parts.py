"""The graphs of a model: one for an encoder or a decoder, and two for a model that has both."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers.cache_utils import EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from .._capture.outline import Input, Size, Tensors
from . import attention, caches, inputs, probe, recurrence, rope
from .inputs import TEXT, takes
from .loading import Skeleton
from .repeats import repeating, replace_forward
from .tasks import Task

_KNOWN_HEADS = {"llama", "mistral", "qwen2", "qwen3"}
"""optimum makes the first, empty cache from the config. Of these types it knows how many heads of keys they have."""


@dataclass
class Part:
    name: str
    inputs: list[Input]
    call: Callable[[Tensors, bool], Tensors]
    cache: dict[str, Any] = field(default_factory=dict)
    """Its sizes, for genai_config.json."""
    warnings: list[str] = field(default_factory=list)


@contextlib.contextmanager
def _running(
    skeleton: Skeleton, given: Tensors, repeats: bool, cache: Any = None, attend: Any = attention.plain
) -> Iterator[None]:
    with (
        skeleton.weights(next(iter(given.values()))),
        attention.replaced(attend),
        rope.without_branches(skeleton.model),
        repeating(skeleton.model, cache) if repeats else contextlib.nullcontext(),
    ):
        yield


def _plain(name: str, skeleton: Skeleton, ports: list[Input], run: Callable[..., Any], outputs: Any) -> Part:
    def call(given: Tensors, repeats: bool) -> Tensors:
        with _running(skeleton, given, repeats):
            results = run(**given, return_dict=True)
        return {output: results[output] for output in outputs}

    return Part(name, ports, call)


def _without_cache(model: Any) -> Callable[..., Any]:
    return functools.partial(model.forward, use_cache=False) if takes(model, "use_cache") else model.forward


def _cache_input(name: str, kind: str, like: torch.Tensor, length: str, config: Any, layout: str) -> Input:
    shape: list[Size] = ["batch_size", *like.shape[1:]]
    if kind in caches.LENGTH_AXES:
        shape[caches.LENGTH_AXES[kind]] = length
    declared = list(shape)
    if layout == "optimum" and kind in ("key", "value"):
        heads = getattr(config, "num_attention_heads", None) or like.shape[1]
        if like.shape[1] not in (heads, 1) and config.model_type not in _KNOWN_HEADS:
            declared[1] = f"heads_{like.shape[1]}"
        if like.shape[3] not in (getattr(config, "hidden_size", 0) // heads, 1):
            declared[3] = f"head_size_{like.shape[3]}"
    return Input(name, tuple(shape), like.dtype, tuple(declared) if declared != shape else None, is_state=True)


def _present(past: str) -> str:
    return past.replace("past_key_values", "present").replace("past_", "present_")


def _cache_argument(model: Any) -> str | None:
    """transformers 5.27 calls it `cache`. XLM, which takes no `use_cache`, has long meant another thing by that."""
    names = ["past_key_values", "cache_params", *["cache"] * takes(model, "use_cache")]
    return next((name for name in names if takes(model, name)), None)


def _decoder(skeleton: Skeleton, layout: str) -> Part:
    model = skeleton.model
    config = model.config.get_text_config(decoder=True)
    argument = _cache_argument(model)
    text = ["input_ids", "attention_mask", *["position_ids"] * takes(model, "position_ids")]
    found = probe.Findings()
    if argument is not None:
        with probe.faked(skeleton):
            empty = caches.new_cache(model.config)
            example = {name: torch.ones(probe.BATCH, probe.LENGTH, dtype=torch.long) for name in text}
            found = probe.examine(model, empty, lambda: model.forward(**example, **{argument: empty}, use_cache=True))
    if not any(found.states):
        ports = [Input(name, TEXT) for name in text[: 1 + takes(model, "attention_mask")]]
        part = _plain("model", skeleton, ports, _without_cache(model), ["logits"])
        part.warnings.append(
            f"{config.model_type} has no cache that can be exported, so each step takes the whole text"
        )
        return part

    is_shared = layout == "genai" and found.fits_cached_attention
    has_keys = any("key" in state for state in found.states)
    word = "ssm" if any("Mamba" in type(module).__name__ for module in found.recurrent) else "recurrent"
    pasts = [
        {
            kind: _cache_input(
                f"past_key_values.{i}.{kind}"
                if kind in ("key", "value")
                else f"past_{kind.replace('recurrent', word)}.{i}",
                *(kind, like, "past_sequence_length", config, layout),
            )
            for kind, like in state.items()
        }
        for i, state in enumerate(found.states)
    ]
    width: Size = ("past_sequence_length", "sequence_length") if has_keys and not is_shared else "total_sequence_length"
    ports = [Input(name, ("batch_size", width) if name == "attention_mask" else TEXT) for name in text]

    def call(given: Tensors, repeats: bool) -> Tensors:
        cache, arguments = caches.new_cache(model.config), {name: given[name] for name in text}
        for layer, past in zip(cache.layers, pasts, strict=True):
            # transformers writes to the states of one size in place.
            state = {kind: given[port.name] for kind, port in past.items()}
            caches.set_state(layer, {k: t if k in caches.LENGTH_AXES else t.clone() for k, t in state.items()})
        mask, length, attend = given["attention_mask"], given["input_ids"].shape[1], attention.plain
        if is_shared:
            attend = attention.with_cache_inside(cache, mask, mask.shape[1] - length)
        elif not has_keys:
            arguments["attention_mask"] = mask.index_select(1, torch.arange(length) + (mask.shape[1] - length))
        with contextlib.ExitStack() as patches:
            for module in found.recurrent:
                steps = functools.partial(recurrence.token_by_token, module, cache, length)
                patches.enter_context(replace_forward(module, steps))
            patches.enter_context(_running(skeleton, given, repeats, cache, attend))
            outputs = {
                "logits": model.forward(**arguments, **{str(argument): cache}, use_cache=True, return_dict=True).logits
            }
        for layer, past in zip(cache.layers, pasts, strict=True):
            outputs |= {_present(port.name): caches.get_state(layer)[kind] for kind, port in past.items()}
        return outputs

    part = Part("model", [*ports, *(port for past in pasts for port in past.values())], call)
    shapes = {tuple((kind, port.shape) for kind, port in past.items()) for past in pasts}
    if len(shapes) == 1 and list(pasts[0]) == ["key", "value"] and pasts[0]["key"].shape == pasts[0]["value"].shape:
        _, heads, _, size = pasts[0]["key"].shape
        part.cache = {"layers": len(pasts), "heads": heads, "head_size": size, "is_shared": is_shared}
    if layout == "genai" and not is_shared:
        part.warnings.append(
            f"GroupQueryAttention cannot compute the attention of {config.model_type}, so each step copies the cache"
        )
    return part


def _new_rows(states: torch.Tensor, known: Any, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Cross-attention projects only those of the encoder's states that its cache lacks: all at first, and then none."""

    def cut(value: Any) -> Any:
        is_states = torch.is_tensor(value) and value.dim() == 3 and str(value.shape[1]) == str(states.shape[1])
        return value.narrow(1, known, value.shape[1] - known) if is_states else value

    return forward(*map(cut, args), **{name: cut(value) for name, value in kwargs.items()})


def _merged_decoder(skeleton: Skeleton, encoder: Part, layout: str) -> Part:
    model = skeleton.model
    config = model.config.get_text_config(decoder=True)
    has_mask = {"input_ids", "attention_mask"} <= {port.name for port in encoder.inputs}

    def run(given: Tensors, cache: Any) -> Any:
        states = BaseModelOutput(last_hidden_state=given["encoder_hidden_states"])
        mask = {"attention_mask": given["encoder_attention_mask"]} if has_mask else {}
        settings = {"past_key_values": cache, "use_cache": True, "return_dict": True}
        return model.forward(encoder_outputs=states, decoder_input_ids=given["input_ids"], **mask, **settings)

    with probe.faked(skeleton), attention.replaced(attention.plain):
        sizes: dict[Any, Any] = inputs.EXAMPLES | {"batch_size": probe.BATCH}
        source = {p.name: torch.ones([sizes.get(n, n) for n in p.shape], dtype=p.dtype) for p in encoder.inputs}
        states = model.get_encoder()(**source, return_dict=True).last_hidden_state
        example = {
            "input_ids": torch.ones(probe.BATCH, probe.LENGTH, dtype=torch.long),
            "encoder_hidden_states": states,
            "encoder_attention_mask": source.get("attention_mask"),
        }
        empty = {side: caches.new_cache(model.config) for side in ("decoder", "encoder")}
        crossing = probe.callers(empty["encoder"], "update")
        run(example, EncoderDecoderCache(*empty.values()))

    lengths = {"decoder": "past_sequence_length", "encoder": "past_encoder_sequence_length"}
    pasts = [
        (side, i, kind, _cache_input(f"past_key_values.{i}.{side}.{kind}", kind, like, lengths[side], config, layout))
        for i in range(len(empty["decoder"].layers))
        for side, cache in empty.items()
        for kind, like in caches.get_state(cache.layers[i]).items()
    ]
    if not pasts or not crossing:
        raise NotImplementedError("its decoder does not use transformers' cache")

    def call(given: Tensors, _repeats: bool) -> Tensors:
        sides = {side: caches.new_cache(model.config) for side in empty}
        cache = EncoderDecoderCache(*sides.values())
        for side, i, kind, port in pasts:
            caches.set_state(sides[side].layers[i], {kind: given[port.name]})
        cut = functools.partial(_new_rows, given["encoder_hidden_states"], sides["encoder"].get_seq_length())
        with contextlib.ExitStack() as patches:
            for module in crossing:
                patches.enter_context(replace_forward(module, cut))
            patches.enter_context(_running(skeleton, given, repeats=False))
            logits = run(given, cache).logits
        presents = {_present(p.name): caches.get_state(sides[side].layers[i])[kind] for side, i, kind, p in pasts}
        return {"logits": logits} | presents

    source_text = ("batch_size", "encoder_sequence_length")
    ports = [Input("input_ids", TEXT), Input("encoder_hidden_states", (*source_text, states.shape[2]), torch.float32)]
    ports += [Input("encoder_attention_mask", source_text)] * has_mask
    return Part("decoder_model_merged", [*ports, *(port for *_, port in pasts)], call)


def _towers(skeleton: Skeleton, ports: list[Input]) -> Iterator[Part]:
    for name, side, own in (("text", "text", ports[:1] + ports[2:]), ("vision", "image", ports[1:2])):
        features = getattr(skeleton.model, f"get_{side}_features")

        def run(features: Any = features, output: str = f"{side}_embeds", **arguments: Any) -> Tensors:
            return {output: features(**arguments).pooler_output}

        yield _plain(f"{name}_model", skeleton, own, run, [f"{side}_embeds"])


def parts_of(skeleton: Skeleton, task: Task, layout: str, processor: Mapping[str, Any]) -> list[Part]:
    model = skeleton.model
    if task.name == "text-generation":
        return [_decoder(skeleton, layout)]
    if task.generates or (task.name == "feature-extraction" and model.config.is_encoder_decoder):
        tower = model.get_encoder()
        name = "encoder_model" if task.generates else "model"
        ports = inputs.of_encoder(tower if hasattr(tower, "main_input_name") else model, processor)
        encoder = _plain(name, skeleton, ports, tower, ["last_hidden_state"])
        return [encoder, _merged_decoder(skeleton, encoder, layout)] if task.generates else [encoder]
    has_towers = "text_embeds" in task.outputs
    ports = (inputs.of_texts_and_images if has_towers else inputs.of_encoder)(model, processor)
    parts = [_plain("model", skeleton, ports, _without_cache(model), task.outputs)]
    if layout == "transformers.js" and has_towers:
        parts += _towers(skeleton, ports)
    return parts
