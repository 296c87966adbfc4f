"""Ctrl-C or an error on one thread ends the searches on the others."""

import threading
import time

import pytest
import torch
from torch import nn

from captum_constrained import ConstrainedAttribution
from captum_constrained.problem.budget import Budget

from .cases import every_case


@every_case
def test_every_search_can_be_stopped(case):
    """A search has to read `budget.clock` between its steps, which is where it is stopped."""
    is_running, rounds = threading.Event(), []

    def work(fails):
        if fails:
            is_running.wait()
            raise ZeroDivisionError
        while len(rounds) < 500:
            is_running.set()
            rounds.append(case.explain())

    before = case.subject.state(case.shared[0])
    with pytest.raises(ZeroDivisionError):
        Budget(1, n_jobs=2).map(work, [False, True], [1, 1])
    assert len(rounds) < 500 and case.subject.state(case.shared[0]) == before


class Endless(nn.Module):
    """It never reaches its goal, and fails on rows that are not positive once another has begun."""

    def __init__(self, error):
        super().__init__()
        self.error, self.calls, self.is_running = error, 0, threading.Event()

    def forward(self, rows):
        if (rows <= 0).any():
            self.is_running.wait()
            raise self.error
        self.calls += 1
        self.is_running.set()
        time.sleep(0.001)
        return rows.sum(1)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_no_thread_is_left_calling_the_model(error):
    model, steps = Endless(error), 10_000
    options = {"method": "gradient", "max_steps": steps, "n_jobs": 2, "internal_batch_size": 1}
    with pytest.raises(error):
        ConstrainedAttribution(model, "score").explain(
            torch.tensor([[1.0], [0.0]]), at_least=1e9, **options
        )
    calls = model.calls
    assert model.training and calls < steps
    time.sleep(0.02)
    assert model.calls == calls
