"""Scoring an answer to a prompt and generating a reply, from one pass over the prompt."""

from __future__ import annotations

import copy
import inspect
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from .token_gains import are_same_logits

# Settings under which greedy generation is more than taking the top logit, and their neutral value.
STEERING = {"num_beams": 1, "repetition_penalty": 1, "no_repeat_ngram_size": 0, "min_new_tokens": 0}
STEERING_LISTS = ("bad_words_ids", "sequence_bias", "suppress_tokens", "stop_strings")


@dataclass(frozen=True)
class ReadPrompt:
    """A prompt, its tokens, and the model's keys and values for all but the last of them."""

    value: Any
    ids: list[int]
    cache: Any = None


class _OtherTokens(Exception):
    """The pipeline encodes the prompt in a way of its own, so our cache does not fit."""


@dataclass
class _Expecting:
    """A streamer. Generation hands it the prompt's tokens before it calls the model."""

    ids: list[int] | None

    def put(self, tokens: Tensor) -> None:
        expected, self.ids = self.ids, None
        if expected is not None and tokens.tolist() != [expected]:
            raise _OtherTokens

    def end(self) -> None:
        pass


class PromptReader:
    """Call it in evaluation mode, and with the tokenizer's lock."""

    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        parameters = inspect.signature(pipeline.model.forward).parameters
        self._keeps_logits = "logits_to_keep" in parameters
        # Both names are in use among the versions of transformers that we support.
        self._cache_name = "cache" if "cache" in parameters else "past_key_values"

    @property
    def is_plain_greedy(self) -> bool:
        settings = getattr(self._pipeline, "generation_config", None)
        is_neutral = all(
            getattr(settings, name, None) in (None, usual) for name, usual in STEERING.items()
        )
        return is_neutral and not any(getattr(settings, name, None) for name in STEERING_LISTS)

    def inputs(self, ids: list[int], kept: int) -> dict[str, Any]:
        """The model's arguments, where only the last `kept` logits are wanted."""
        inputs = {"input_ids": torch.tensor([ids], device=self._pipeline.device)}
        return inputs | ({"logits_to_keep": kept} if self._keeps_logits else {})

    def read(self, prompt: Any, ids: list[int]) -> ReadPrompt:
        is_worth_it = len(ids) > 1 and self.is_plain_greedy and self._can_resume
        return self._cached(prompt, ids) if is_worth_it else ReadPrompt(prompt, ids)

    @torch.no_grad()
    def logits(self, prompt: ReadPrompt, reply: list[int]) -> Tensor:
        """(1, positions, vocabulary), whose last positions predict the reply's tokens."""
        unread = prompt.ids if prompt.cache is None else prompt.ids[-1:]
        inputs = self.inputs(unread + reply[:-1], len(reply))
        return self._pipeline.model(**inputs, **self._resuming(prompt)).logits

    def reply(self, prompt: ReadPrompt) -> str:
        if prompt.cache is not None:
            with suppress(_OtherTokens):
                return self._generate(prompt, streamer=_Expecting(prompt.ids))
        return self._generate(ReadPrompt(prompt.value, prompt.ids))

    def _generate(self, prompt: ReadPrompt, **options: Any) -> str:
        options.update(self._resuming(prompt), do_sample=False, return_full_text=False)
        return self._pipeline(prompt.value, **options)[0]["generated_text"]

    @torch.no_grad()
    def _cached(self, prompt: Any, ids: list[int]) -> ReadPrompt:
        output = self._pipeline.model(**self.inputs(ids[:-1], 1), use_cache=True)
        return ReadPrompt(prompt, ids, getattr(output, self._cache_name, None))

    def _resuming(self, prompt: ReadPrompt) -> dict[str, Any]:
        """The model extends a cache in place, so each use gets a copy."""
        return {} if prompt.cache is None else {self._cache_name: copy.deepcopy(prompt.cache)}

    @cached_property
    def _can_resume(self) -> bool:
        """Whether the model goes on from a cache as from the start. Recurrent layers may not."""
        text = "one two three four"
        ids = self._pipeline.tokenizer(text)["input_ids"]
        try:
            cached = self._cached(text, ids)
            self._generate(cached, max_new_tokens=1)
            resumed = self.logits(cached, ids)[0, -len(ids) :]
        except (RuntimeError, ValueError, TypeError, IndexError):
            return False
        return are_same_logits(resumed, self.logits(ReadPrompt(text, ids), ids)[0, -len(ids) :])
