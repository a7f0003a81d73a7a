"""What a checkpoint is for, and which of transformers' classes does that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import transformers
from transformers.models.auto import modeling_auto

from .._report import failure


@dataclass(frozen=True)
class Task:
    name: str
    auto: str
    mapping: str
    outputs: tuple[str, ...] = ("logits",)
    generates: bool = False

    def classes(self, model_type: str) -> tuple[str, ...]:
        names = getattr(modeling_auto, f"MODEL_{self.mapping}MAPPING_NAMES").get(model_type, ())
        return (names,) if isinstance(names, str) else tuple(names)


def _head(name: str, head: str, mapping: str, *outputs: str, generates: bool = False) -> Task:
    return Task(name, f"AutoModelFor{head}", f"FOR_{mapping}_", outputs or ("logits",), generates)


TASKS = (
    _head("text2text-generation", "Seq2SeqLM", "SEQ_TO_SEQ_CAUSAL_LM", generates=True),
    _head("automatic-speech-recognition", "SpeechSeq2Seq", "SPEECH_SEQ_2_SEQ", generates=True),
    _head("automatic-speech-recognition", "CTC", "CTC"),
    _head("fill-mask", "MaskedLM", "MASKED_LM"),
    _head("text-generation", "CausalLM", "CAUSAL_LM", generates=True),
    _head("text-classification", "SequenceClassification", "SEQUENCE_CLASSIFICATION"),
    _head("token-classification", "TokenClassification", "TOKEN_CLASSIFICATION"),
    _head("question-answering", "QuestionAnswering", "QUESTION_ANSWERING", "start_logits", "end_logits"),
    _head("image-classification", "ImageClassification", "IMAGE_CLASSIFICATION"),
    _head("object-detection", "ObjectDetection", "OBJECT_DETECTION", "logits", "pred_boxes"),
    _head("semantic-segmentation", "SemanticSegmentation", "SEMANTIC_SEGMENTATION"),
    _head("depth-estimation", "DepthEstimation", "DEPTH_ESTIMATION", "predicted_depth"),
    _head("audio-classification", "AudioClassification", "AUDIO_CLASSIFICATION"),
    _head("image-to-text", "ImageTextToText", "IMAGE_TEXT_TO_TEXT", generates=True),
    _head(
        "zero-shot-image-classification",
        "ZeroShotImageClassification",
        "ZERO_SHOT_IMAGE_CLASSIFICATION",
        *("logits_per_image", "logits_per_text", "text_embeds", "image_embeds"),
    ),
    Task("feature-extraction", "AutoModel", "", ("last_hidden_state",)),
)
"""A class that stands under several goes by the first."""


def choose(config: Any, name: str | None) -> Task:
    remote = {auto: [path.rpartition(".")[2]] for auto, path in getattr(config, "auto_map", {}).items()}
    possible = {
        task: classes
        for task in TASKS
        if (classes := [*task.classes(config.model_type), *remote.get(task.auto, ())])
        and (task.name != "image-to-text" or config.is_encoder_decoder)
    }
    names = ", ".join(dict.fromkeys(task.name for task in possible)) or "none"
    if name is not None:
        found = [task for task in possible if task.name == name]
        problem = f"transformers {transformers.__version__} has no task '{name}' for {config.model_type}"
    else:
        saved = getattr(config, "architectures", None) or []
        found = [task for task, classes in possible.items() if set(saved) & set(classes)]
        if getattr(config, "is_decoder", False) or getattr(config, "causal", False):
            found.sort(key=lambda task: not task.generates)
        problem = f"config.json has the architectures {saved}, which tell no task; name one with --task"
    if not found:
        raise failure(f"{problem}\n  the tasks for {config.model_type} are: {names}")
    return found[0]


def also_served(task: Task, config: Any) -> list[Task]:
    """One class of BART both generates and fills masks."""
    if task.name != "text2text-generation":
        return []
    classes = task.classes(config.model_type)
    return [other for other in TASKS if other.name == "fill-mask" and other.classes(config.model_type) == classes]
