"""Rows shared among threads, processes and a Dask cluster."""

import pickle
import threading

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from captum_constrained import ForestAttribution, LinearAttribution
from captum_constrained.projectors import Convex, Implies, Linear
from captum_constrained.search.program import batch

from ..tables import loans
from .solvers import X, fitted

TABLE, LABELS = loans.loans(gaps=True)
RULES = [Linear("Amount <= Age - 18"), Implies({"Home": "owner"}, "Age >= 24")]


class CountedForest(RandomForestClassifier):
    """Counts the times that it is packed to be sent."""

    packed = 0

    def __getstate__(self):
        CountedForest.packed += 1
        return super().__getstate__()


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        Client(local) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def explainers():
    models = CountedForest(12, max_depth=6, random_state=0), LogisticRegression()
    forest, linear = (loans.pipeline(model).fit(TABLE, LABELS) for model in models)
    return ForestAttribution(forest, TABLE), LinearAttribution(linear, TABLE)


def assert_identical(found, expected):
    assert found.counterfactual.equals(expected.counterfactual)
    assert found.to_frame().equals(expected.to_frame())


@pytest.mark.parametrize("backend", ["threading", "loky", "dask"])
def test_answers_are_identical_and_the_model_is_packed_once(backend, explainers, request):
    if backend == "dask":
        request.getfixturevalue("cluster")
    # A lambda cannot be pickled in the ordinary way.
    rules = [*RULES, Convex(lambda rows: rows[:, 0] - 99)]
    for explainer in explainers:
        expected = explainer.explain(TABLE[:48], constraints=RULES)
        CountedForest.packed = 0
        with joblib.parallel_config(backend):
            assert_identical(explainer.explain(TABLE[:48], constraints=RULES, n_jobs=2), expected)
            is_sent = backend != "threading" and explainer is explainers[0]
            assert CountedForest.packed == is_sent
            found = explainer.explain(TABLE[:2], constraints=rules, n_jobs=2)
        assert_identical(found, explainer.explain(TABLE[:2], constraints=rules))


def test_each_dask_worker_receives_the_model_once(cluster, explainers):
    def received(dask_worker):
        """Bytes that this worker has fetched from others, and how many tasks it has run."""
        sizes = [entry["total"] for entry in dask_worker.transfer_incoming_log]
        return sum(sizes), dask_worker.state.executed_count

    before, sent, scatter = cluster.run(received), [], cluster.scatter
    with pytest.MonkeyPatch.context() as patch, joblib.parallel_config("dask"):
        patch.setattr(
            cluster, "scatter", lambda data, **more: sent.append(data) or scatter(data, **more)
        )
        found = explainers[0].explain(TABLE[:300])
    (parcel,), after = sent, cluster.run(received)
    assert found.success.all() and parcel.nbytes > len(pickle.dumps(explainers[0].model))
    assert sum(after[worker][1] - before[worker][1] for worker in after) > 1
    assert all(after[worker][0] - before[worker][0] < 1.5 * parcel.nbytes for worker in after)


def test_n_jobs_is_that_of_the_active_configuration(monkeypatch):
    explain, search, threads = fitted("exact")[1], batch.ExactRun._search_piece, set()

    def watched(*arguments):
        threads.add(threading.current_thread())
        return search(*arguments)

    monkeypatch.setattr(batch.ExactRun, "_search_piece", watched)
    alone = explain(X[:40])
    assert threads == {threading.current_thread()}
    threads.clear()
    with joblib.parallel_config(n_jobs=2):
        assert np.array_equal(explain(X[:40]).counterfactual, alone.counterfactual)
    assert threads and threading.current_thread() not in threads
