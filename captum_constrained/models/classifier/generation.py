"""A text-generation pipeline as a classifier of whether a prompt still gets its answer."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.removal.texts import Texts
from ...inputs.removal.units import NOTHING, Removed
from ...inputs.removal.words import passages_pattern
from ...problem.documents import is_chat, is_pair, parts_of
from ...problem.goal import Goal
from .pipelines import PipelineAdapter, lock
from .prompts import PromptReader, ReadPrompt

# With this lead in logits at every token, rounding cannot make generation go another way.
CLEAR_LEAD = 0.5
# Attention to a passage that the answer is copied from saturates, so its gradient understates it.
SOURCE_WEIGHT = 4.0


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
        self._verdicts: dict[str, tuple[float, bool]] = {}
        self._reader = PromptReader(pipeline)

    def asking(self, prompts: list[Any], targets: list[str] | None) -> GenerationPipeline:
        """A copy for one call, with each row's answer: its target, or else the whole reply."""
        if any(map(is_pair, prompts)):
            raise TypeError("inputs holds pairs, but this pipeline takes prompts or chats.")
        asked = copy.copy(self)
        asked.answers, asked._replies, asked._verdicts = [], {}, {}
        for row, prompt in enumerate(prompts):
            read = asked._read(prompt)
            reply, target = asked.reply(prompt, read), None if targets is None else targets[row]
            asked.answers.append(asked._answer(row, prompt, reply, target))
            asked._verdict(row, prompt, read)
        return asked

    def reply(self, prompt: Any, read: ReadPrompt | None = None) -> str:
        if (key := ascii(prompt)) not in self._replies:
            with lock:
                self._replies[key] = self._reader.reply(read or self._read(prompt))
        return self._replies[key]

    def predict_proba(self, batch: list[tuple[int, Any]]) -> np.ndarray:
        """The probability of the answer's tokens, after those that led up to them."""
        return np.array([self._verdict(row, prompt)[0] for row, prompt in batch])

    def predict(self, batch: list[tuple[int, Any]]) -> list[bool]:
        return [self._verdict(row, prompt)[1] for row, prompt in batch]

    def guide(self, texts: Texts, row: int, goal: Goal) -> Callable[[Removed], np.ndarray]:
        gains, owners = super().guide(texts, row, goal), texts.units_by_character(row, NOTHING)
        document = "\n".join(parts_of(texts.edited(np.array([row]), [NOTHING])[0]))
        copies = passages_pattern([self.answers[row].text]).finditer(document)
        sources = [owners[match.start()] for match in copies]
        is_source = np.isin(np.arange(len(texts.features[texts.of(row)])), sources)
        return lambda removed: gains(removed) * np.where(is_source, SOURCE_WEIGHT, 1)

    def _read(self, prompt: Any) -> ReadPrompt:
        with lock:
            return self._reader.read(prompt, self._tokens(prompt)[0])

    def _verdict(self, row: int, prompt: Any, read: ReadPrompt | None = None) -> tuple[float, bool]:
        """The answer's probability, and whether it is given. Only doubt calls for a reply."""
        if (key := ascii((row, prompt))) not in self._verdicts:
            answer, read = self.answers[row], read or self._read(prompt)
            with lock:
                own, others = _own_and_others(self._reader.logits(read, answer.tokens), answer)
            chance = (own - others.logsumexp(1))[-answer.count :].sigmoid().prod().item()
            is_sure = self._reader.is_plain_greedy and (own - others.amax(1) > CLEAR_LEAD).all()
            self._verdicts[key] = chance, bool(is_sure) or answer.is_in(self.reply(prompt, read))
        return self._verdicts[key]

    def _answer(self, row: int, prompt: Any, reply: str, target: str | None) -> Answer:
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

    def _tokens(self, prompt: Any) -> tuple[list[int], np.ndarray]:
        """The prompt's tokens, and each one's place in its document."""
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
        ids = encoded["input_ids"] or [tokenizer.bos_token_id or 0]
        places, in_document = np.full(len(ids), -1), _places_in_document(text, prompt)
        for token, (start, end) in enumerate(encoded["offset_mapping"]):
            places[token] = in_document[end - 1] if end > start else -1
        return ids, places

    def _graded(
        self, value: Any, row: int, goal: Goal
    ) -> tuple[dict[str, Any], np.ndarray, Callable[[Tensor], Tensor]]:
        answer = self.answers[row]

        def margin(logits: Tensor) -> Tensor:
            # Log-odds do not saturate, so tokens that are copied from the prompt still count.
            own, others = _own_and_others(logits, answer)
            return goal.sign * (own - others.logsumexp(1))[-answer.count :].sum().cpu()

        ids, places = self._tokens(value)
        inputs = self._reader.inputs(ids + answer.tokens[:-1], len(answer.tokens))
        places = np.pad(places, (0, len(answer.tokens) - 1), constant_values=-1)
        return inputs | {"use_cache": False}, places, margin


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
