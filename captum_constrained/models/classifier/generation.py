"""A text-generation pipeline as a classifier of whether a prompt still gets its answer."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.removal.words import passages_pattern
from ...problem.documents import is_chat, is_pair, parts_of
from ...problem.goal import Goal
from .pipelines import PipelineAdapter, lock

# With this lead in logits at every token, rounding cannot make generation go another way.
CLEAR_LEAD = 0.5
# Settings under which greedy generation is more than taking the top logit, and their neutral value.
STEERING = {"num_beams": 1, "repetition_penalty": 1, "no_repeat_ngram_size": 0, "min_new_tokens": 0}
STEERING_LISTS = ("bad_words_ids", "sequence_bias", "suppress_tokens", "stop_strings")


@dataclass(frozen=True)
class Answer:
    """One row's answer.

    Attributes:
        tokens: A reply that leads up to it and ends with it.
        count: How many of those tokens are the answer's own.
    """

    text: str
    tokens: list[int]
    count: int

    def is_in(self, reply: str) -> bool:
        return _find(self.text, reply) is not None


class GenerationPipeline(PipelineAdapter):
    """A prompt gets its answer if the greedy reply contains it. Batches are (row, prompt) pairs."""

    is_costly = True
    classes_ = np.array([False, True])

    def __init__(self, pipeline: Any) -> None:
        super().__init__(pipeline)
        if not self.has_gradients:
            raise TypeError("This pipeline has a slow tokenizer. Load it with use_fast=True.")
        self.answers: list[Answer] = []
        self._replies: dict[str, str] = {}
        self._is_sure: set[str] = set()
        self._keeps_logits = (
            "logits_to_keep" in inspect.signature(pipeline.model.forward).parameters
        )

    def asking(self, prompts: list[Any], targets: list[str] | None) -> GenerationPipeline:
        """A copy for one call, with each row's answer: its target, or else the whole reply."""
        if any(map(is_pair, prompts)):
            raise TypeError("inputs holds pairs, but this pipeline takes prompts or chats.")
        asked = copy.copy(self)
        asked._replies, asked._is_sure = {}, set()
        asked.answers = [
            asked._answer(row, prompt, None if targets is None else targets[row])
            for row, prompt in enumerate(prompts)
        ]
        return asked

    def reply(self, prompt: Any) -> str:
        if (key := ascii(prompt)) not in self._replies:
            with lock:
                output = self._pipeline(prompt, do_sample=False, return_full_text=False)
            self._replies[key] = output[0]["generated_text"]
        return self._replies[key]

    def predict_proba(self, batch: list[tuple[int, Any]]) -> np.ndarray:
        """The probability of the answer's tokens, after those that led up to them."""
        chances = []
        for row, prompt in batch:
            answer = self.answers[row]
            with lock:
                logits = self._pipeline.model(**self._with_reply(prompt, answer)[0]).logits
            own, others = _own_and_others(logits, answer)
            chances.append((own - others.logsumexp(1))[-answer.count :].sigmoid().prod().item())
            if (own - others.amax(1) > CLEAR_LEAD).all() and self._is_plain_greedy():
                self._is_sure.add(ascii((row, prompt)))
        return np.array(chances)

    def predict(self, batch: list[tuple[int, Any]]) -> list[bool]:
        """A reply is generated only where the pass above leaves in doubt that it is as before."""
        return [
            ascii((row, prompt)) in self._is_sure or self.answers[row].is_in(self.reply(prompt))
            for row, prompt in batch
        ]

    def _is_plain_greedy(self) -> bool:
        settings = getattr(self._pipeline, "generation_config", None)
        is_neutral = all(
            getattr(settings, n, None) in (None, usual) for n, usual in STEERING.items()
        )
        return is_neutral and not any(getattr(settings, name, None) for name in STEERING_LISTS)

    def _answer(self, row: int, prompt: Any, target: str | None) -> Answer:
        reply = self.reply(prompt)
        text = reply.strip() if target is None else target
        if not text.strip():
            raise ValueError(f"Row {row} has an empty answer. Name the one to explain as target.")
        if (place := _find(text, reply)) is None:
            needs_space = not is_chat(prompt) and not prompt[-1:].isspace()
            reply = " " * needs_space + text
            place = 0, len(reply)
        with lock:
            encoded = self._pipeline.tokenizer(
                reply[: place[1]], add_special_tokens=False, return_offsets_mapping=True
            )
        count = sum(end > place[0] for _, end in encoded["offset_mapping"])
        return Answer(text, encoded["input_ids"], count)

    def _with_reply(self, prompt: Any, answer: Answer) -> tuple[dict[str, Any], np.ndarray]:
        """The model's input for the prompt and the answer's tokens, and each token's place."""
        tokenizer, text = self._pipeline.tokenizer, prompt
        if is_chat(prompt):
            goes_on = prompt[-1].get("role") == "assistant"
            text = tokenizer.apply_chat_template(
                prompt,
                tokenize=False,
                add_generation_prompt=not goes_on,
                continue_final_message=goes_on,
            )
        encoded = tokenizer(text, add_special_tokens=text is prompt, return_offsets_mapping=True)
        # A prompt of which nothing is left starts as generation from scratch does.
        ids = (encoded["input_ids"] or [tokenizer.bos_token_id or 0]) + answer.tokens[:-1]
        places, in_document = np.full(len(ids), -1), _places_in_document(text, prompt)
        for token, (start, end) in enumerate(encoded["offset_mapping"]):
            places[token] = in_document[end - 1] if end > start else -1
        inputs = {
            "input_ids": torch.tensor([ids], device=self._pipeline.device),
            "use_cache": False,
        }
        return inputs | (
            {"logits_to_keep": len(answer.tokens)} if self._keeps_logits else {}
        ), places

    def _graded(
        self, value: Any, row: int, goal: Goal
    ) -> tuple[dict[str, Any], np.ndarray, Callable[[Tensor], Tensor]]:
        answer = self.answers[row]

        def margin(logits: Tensor) -> Tensor:
            # Log-odds do not saturate, so tokens that are copied from the prompt still count.
            own, others = _own_and_others(logits, answer)
            return goal.sign * (own - others.logsumexp(1))[-answer.count :].sum().cpu()

        return *self._with_reply(value, answer), margin


def _own_and_others(logits: Tensor, answer: Answer) -> tuple[Tensor, Tensor]:
    """For each of the answer's `tokens`, its logit, and all logits with its own left out."""
    logits = logits[0, -len(answer.tokens) :].float()
    tokens = torch.tensor(answer.tokens, device=logits.device)[:, None]
    return logits.gather(1, tokens)[:, 0], logits.scatter(1, tokens, -torch.inf)


def _places_in_document(templated: str, prompt: Any) -> np.ndarray:
    """For each character, its place in the prompt's document, or -1 if the template added it."""
    places, searched, start = np.full(len(templated), -1), 0, 0
    for part in parts_of(prompt):
        trimmed = part.strip()  # Some templates trim each message.
        if (found := templated.find(trimmed, searched)) >= 0:
            searched = found + len(trimmed)
            places[found:searched] = start + part.index(trimmed) + np.arange(len(trimmed))
        start += len(part) + 1
    return places


def _find(answer: str, reply: str) -> tuple[int, int] | None:
    """Where the reply has the answer, in any case and spacing, but not inside a longer word."""
    pattern = passages_pattern([answer])
    for match in pattern.finditer(reply):
        start, end = match.span()
        joins = (reply[max(at - 1, 0) : at + 1] for at in (start, end) if 0 < at < len(reply))
        if not any(pair.isascii() and pair.isalnum() for pair in joins):
            return start, end
    return None
