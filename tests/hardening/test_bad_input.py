"""Bad rows, bad models, and calls that are cut short."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from captum_constrained.compiled import kernel
from captum_constrained.projectors import Ball, Linear, MaxChanged

from ..tables import loans
from .solvers import X, Y, exact_methods, explainer_of, fitted, new_model


def with_cell(value):
    return np.where(np.eye(2, 4, 1), value, X[:2])


BAD_CALLS = [
    ({"inputs": with_cell(-np.inf)}, "infinite values in column 1"),
    ({"inputs": with_cell(-1e300)}, r"huge values in column 1, such as -1e\+300"),
    ({"inputs": X[:2].astype(str)}, "Column 0 of inputs should hold numbers"),
    ({"inputs": X[:2] * 1j}, "should hold numbers"),
    ({"inputs": np.zeros((1, 4), "datetime64[s]")}, "should hold numbers"),
    ({"inputs": X[:2, :3]}, "has 3 columns, but the model takes 4"),
    ({"inputs": X[None]}, r"got shape \(1, 400, 4\)"),
    ({"inputs": [[1, 2, 3, 4], [1]]}, "rows of different lengths"),
    ({"inputs": None}, "DataFrame or an array, got NoneType"),
    ({"inputs": sparse.csr_array(X)}, "RemovalAttribution"),
    ({"inputs": torch.tensor(X).to_sparse()}, "RemovalAttribution"),
    ({"target": [0, 1, 0]}, "target has 3 rows but the inputs have 2"),
    ({"at_least": np.nan}, "at_least must be a probability"),
    ({"scale": np.nan}, "scale must be positive"),
    ({"scale": 1e-200}, "scale must lie between"),
    ({"scale": 1e200}, "scale must lie between"),
    ({"constraints": Ball(1.0, center=np.nan)}, "center of Ball"),
    ({"constraints": Linear([np.inf, 0, 0, 0], 1)}, "must be finite"),
]


@exact_methods
def test_bad_calls_name_their_cause(method):
    _, explain = fitted(method)
    for options, message in BAD_CALLS:
        with pytest.raises((ValueError, TypeError), match=message):
            explain(**{"inputs": X[:2], **options})


@exact_methods
@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_largest_values_and_scales_give_true_answers(method, scale):
    _, explain = fitted(method)
    rows = np.r_[X[:2], with_cell(3e38)[:1]]
    plain, found = explain(rows), explain(rows, scale=scale)
    assert set(plain.status) == set(found.status) == {"optimal"}
    np.testing.assert_allclose(found.distance * scale, plain.distance, rtol=1e-6)


def test_a_gap_that_the_model_cannot_take_gets_its_own_message():
    with pytest.raises(ValueError, match="LogisticRegression does not accept missing values"):
        fitted("linear")[1](with_cell(np.nan))


@exact_methods
def test_sparse_columns_in_a_frame_stay_sparse(method):
    _, explain = fitted(method)
    table = pd.DataFrame(X[:4]).astype({1: pd.SparseDtype(float, 0)})
    found = explain(table).counterfactual
    assert found.dtypes.equals(table.dtypes)
    assert np.array_equal(found.to_numpy(float), explain(X[:4]).counterfactual)


@exact_methods
def test_unusable_models_are_refused(method):
    one_class = new_model(method).fit(X, Y)
    one_class.classes_ = one_class.classes_[:1]
    on_text = make_pipeline(CountVectorizer(), new_model(method)).fit(["good", "bad"], [1, 0])
    for model, message in (
        (new_model(method), "not fitted"),
        (one_class, "one class"),
        (on_text, "Use RemovalAttribution"),
        (None, "must be a fitted scikit-learn estimator"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            explainer_of(method, model)


@exact_methods
@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_model_that_raises_halfway_leaves_the_explainer_usable(method, failure, monkeypatch):
    table, labels = loans.loans(gaps=True)
    model = loans.pipeline(new_model(method)).fit(table, labels)
    gaps = table.Price.isna()
    rows, goal = table[gaps][:6].copy(), {"target": "good", "at_least": 0.7, "n_jobs": 2}
    expected, honest = explainer_of(method, model, table).explain(rows, **goal), model.predict_proba
    for calls_that_work in (0, 1):  # The check of a new reading, then the final one.
        explainer, answers = explainer_of(method, model, table), [honest] * calls_that_work

        def faulty(rows, answers=answers):
            if not answers:
                raise failure("the model is down")
            return answers.pop()(rows)

        with monkeypatch.context() as patch, pytest.raises(failure, match="the model is down"):
            patch.setattr(type(model), "predict_proba", lambda _, rows: faulty(rows))
            explainer.explain(rows, **goal)
        assert explainer.explain(rows, **goal).counterfactual.equals(expected.counterfactual)
        assert rows.equals(table[gaps][:6])


@exact_methods
def test_threads_share_one_explainer(method):
    """Each call has other gaps, so the threads also race to read the model for their tables."""
    table, labels = loans.loans(gaps=True)
    model = loans.pipeline(new_model(method)).fit(table, labels)
    batches = [table[start : start + 2] for start in range(0, 24, 2)]

    def answers(explainer, run):
        options = {"constraints": [MaxChanged(2), Linear("Amount <= Age")], "n_jobs": 2}
        return pd.concat(run(lambda rows: explainer.explain(rows, **options).to_frame(), batches))

    expected = answers(explainer_of(method, model, table), map)
    with ThreadPoolExecutor(4) as threads:
        assert answers(explainer_of(method, model, table), threads.map).equals(expected)


def test_a_kernel_runs_with_nowhere_to_cache_it():
    """numba finds no folder for a function without a file, as for one in a read-only place."""
    assert kernel(eval("lambda x: x + 1"))(2) == 3


ENDLESS = """
import signal, threading
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from captum_constrained import ForestAttribution
from captum_constrained.search.forest import anytime

signal.signal(signal.SIGINT, signal.default_int_handler)
noise = np.random.default_rng(0).random((1000, 31))
model = RandomForestClassifier(60, random_state=0).fit(noise[:, 1:], noise[:, 0] > 0.5)
explainer, rows = ForestAttribution(model), noise[:, 1:].repeat(30, 0)
prove = anytime.RowSearch._prove
anytime.RowSearch._prove = lambda search: (print("searching", flush=True), prove(search))
for n_jobs in (1, 2):
    try:
        explainer.explain(rows, True, at_least=0.99, max_steps=3000, n_jobs=n_jobs)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join()
    print("idle", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_compiled_search_and_its_threads():
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE, text=True
    ) as child:
        watchdog = threading.Timer(180, child.kill)  # Only so that a failure ends.
        watchdog.start()
        lines = (line.strip() for line in child.stdout)
        try:
            for _ in range(2):
                assert any("searching" in line for line in lines)
                child.send_signal(signal.SIGINT)
                assert "interrupted" in lines and "idle" in lines
            assert child.wait() == 0
        finally:
            watchdog.cancel()
            child.kill()
