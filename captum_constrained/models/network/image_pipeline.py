"""A Hugging Face image pipeline as a network, and its photos as that network's inputs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from os import PathLike, fspath
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ..pipelines import is_pipeline, settings_of

OUTPUTS = {"softmax": "logits", "sigmoid": "sigmoid", "none": "score"}
BLANK = Image.new("RGB", (32, 32))


class ImagePipeline:
    """An image-classification or zero-shot-image-classification pipeline, under its own settings.

    Attributes:
        forward: Takes pixel values, and gives logits.
        output: How the pipeline reads those, where that is not the model's own way.
        class_names: The labels of a zero-shot pipeline.
    """

    def __init__(self, pipeline: Any, class_names: Mapping[int, str] | None) -> None:
        self._pipeline, self.class_names = pipeline, class_names
        self.forward: Any = pipeline.model
        self.output: str | None = None
        if is_pipeline(pipeline, "ImageClassificationPipeline"):
            self._preparing, scoring = settings_of(pipeline)
            if "function_to_apply" in scoring:
                self.output = OUTPUTS[scoring["function_to_apply"].value]
        elif is_pipeline(pipeline, "ZeroShotImageClassificationPipeline"):
            self._compare_with_labels()
        else:
            raise TypeError(
                f"forward_func is a {type(pipeline).__name__}, and not a pipeline that classifies "
                "images. For texts use RemovalAttribution. Otherwise give pipeline.model, with the "
                "output of its processor as inputs."
            )

    def _compare_with_labels(self) -> None:
        if not self.class_names:
            raise ValueError("A zero-shot pipeline needs its candidate labels. Give class_names.")
        self.class_names = dict(enumerate(self.class_names.values()))
        pipeline, labels = self._pipeline, list(self.class_names.values())
        self._preparing, _ = settings_of(pipeline, candidate_labels=labels)
        (texts,) = pipeline.preprocess(BLANK, **self._preparing)["text_inputs"]
        self.forward = partial(_logits_by_label, pipeline.model, dict(texts))
        self.output = "sigmoid" if "siglip" in pipeline.model.config.model_type else "logits"

    def prepared(self, inputs: Any) -> Any:
        """Photos, or their files, as the pipeline hands them to its model; tensors as they are."""
        photos = inputs if isinstance(inputs, list) else [inputs]
        if not all(isinstance(each, Image.Image | str | PathLike) for each in photos):
            return inputs
        if not photos:
            return self.prepared(BLANK)[:0]
        photos = [fspath(each) if isinstance(each, PathLike) else each for each in photos]
        prepare = partial(self._pipeline.preprocess, **self._preparing)
        pixels = [prepare(photo)["pixel_values"] for photo in photos]
        if len({each.shape for each in pixels}) > 1:
            raise ValueError(
                "This pipeline leaves the photos in inputs at different sizes. Resize them to one, "
                "or explain one at a time."
            )
        return torch.cat(pixels).to(self._pipeline.device)


def _logits_by_label(model: Any, texts: dict[str, Tensor], pixel_values: Tensor) -> Tensor:
    texts = {key: value.to(pixel_values.device) for key, value in texts.items()}
    return model(**texts, pixel_values=pixel_values).logits_per_image
