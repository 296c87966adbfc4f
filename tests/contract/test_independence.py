"""A call depends on its own row and today's model, and leaves everything as it found it."""

import copy
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from captum_constrained import driver

from .case import assert_same, cells, differ
from .cases import cases, every_case
from .subjects import Function, Network, NetworkInFunction

networks = cases(lambda case: isinstance(case.subject, Network))


def global_state():
    generators = random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()
    hooks = len(nn.modules.module._global_forward_pre_hooks)
    return generators, hooks, torch.is_grad_enabled(), torch.get_num_threads(), np.geterr()


@every_case
def test_a_row_does_not_depend_on_its_neighbours_or_on_earlier_calls(case):
    tolerance = 1e-5 * isinstance(case.subject, Network)
    for rows in ([1], [1, 0, 1]):
        assert_same(case.explain(rows=rows), case.found[rows], tolerance)
    assert_same(case.explain(n_jobs=2), case.found, tolerance)
    assert_same(case.explain(), case.found)


@every_case
def test_threads_can_share_an_explainer(case):
    model, explainer = case.fresh()
    before = case.subject.state(model)
    with ThreadPoolExecutor(2) as threads:
        for found in threads.map(case.explain, [explainer] * 2):
            assert_same(found, case.found)
    assert case.subject.state(model) == before


@every_case
def test_the_model_the_inputs_and_global_state_are_left_as_found(case, monkeypatch):
    model = case.subject.build()
    before, inputs = (case.subject.state(model), global_state()), cells(case.inputs)
    explainer = case.explainer_of(model)
    case.explain(explainer)
    assert (case.subject.state(model), global_state()) == before

    def interrupted(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(driver, "verify", interrupted)
        case.explain(explainer)
    assert (case.subject.state(model), global_state()) == before
    assert not differ(cells(case.inputs), inputs).any()


@networks
@pytest.mark.parametrize(("error", "at_call"), [(KeyboardInterrupt, 1), (ZeroDivisionError, 2)])
def test_a_modules_error_comes_through_and_leaves_no_trace(case, error, at_call):
    (model, explainer), calls = case.fresh(), []

    def fail(*_):
        calls.append(None)
        if len(calls) == at_call:
            raise error

    model.register_forward_hook(fail)
    before = case.subject.state(model), global_state()
    with pytest.raises(error):
        case.explain(explainer)
    assert (case.subject.state(model), global_state()) == before
    assert_same(case.explain(explainer), case.found)


@every_case
def test_an_explainer_follows_a_refitted_model_and_a_result_does_not(case):
    model, explainer = case.fresh()
    earlier = case.explain(explainer)
    case.subject.refit(model)
    later = case.explain(explainer)
    assert not np.array_equal(later.confidence_before, earlier.confidence_before)
    assert_same(later, case.explain(case.explainer_of(model)))
    assert repr(earlier) == repr(case.found)


@cases(lambda case: not isinstance(case.subject, Function | NetworkInFunction))
def test_an_explainer_can_be_saved_and_copied(case):
    case.explain(rows=[0])
    for twin in (pickle.loads(pickle.dumps(case.shared[1])), copy.deepcopy(case.shared[1])):
        assert_same(case.explain(twin), case.found)


@networks
def test_a_module_never_sees_more_rows_than_the_batch_size(case):
    (model, explainer), sizes = case.fresh(), []
    model.register_forward_hook(lambda _, inputs, output: sizes.append(len(output)))
    assert_same(case.explain(explainer, internal_batch_size=3), case.found, 1e-5)
    assert max(sizes) <= 3
