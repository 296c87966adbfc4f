"""Small random problems, and their answers by trying every set."""

from itertools import combinations

import numpy as np
from scipy import sparse

WORDS = ["good", "bad", "fine", "dull", "cat", "dog", "tea", "rain", "sun", "sea", "old", "new"]


def counts(seed, rows=150, classes=2):
    """Sparse counts whose labels depend on single words and on pairs."""
    random = np.random.default_rng(seed)
    X = random.poisson(0.7, (rows, len(WORDS))).astype(float)
    pairs = (X[:, :4] > 0) * (X[:, 4:8] > 0)
    scores = np.c_[X, 2 * pairs] @ random.normal(size=(len(WORDS) + 4, classes))
    return sparse.csr_matrix(X), (scores - scores.mean(0)).argmax(1)


def as_texts(X, seed=0):
    random = np.random.default_rng(seed)
    rows = (np.repeat(WORDS, row.astype(int)) for row in X.toarray())
    return [" ".join(random.permutation(words)) for words in rows]


def subsets(units, most):
    return [chosen for size in range(most + 1) for chosen in combinations(units, size)]


def without(row, sets):
    rows = np.tile(row, (len(sets), 1))
    for edited, chosen in zip(rows, sets, strict=True):
        edited[list(chosen)] = 0
    return rows


def smallest(meets, row, most, protected=()):
    """The size of the smallest removal from a dense row for which `meets` holds, or inf."""
    sets = subsets([c for c in np.flatnonzero(row) if c not in protected], most)
    met = meets(without(row, sets))
    return min((len(s) for s, ok in zip(sets, met, strict=True) if ok), default=np.inf)


def check_claims(found, optimum):
    """No status or bound says more than is true."""
    optimum = np.array(optimum)
    assert (found.lower_bound <= optimum).all()
    assert (found.distance >= optimum)[found.success].all()
    assert (found.distance == optimum)[np.isin(found.status, ["optimal", "already_met"])].all()
    assert np.isinf(optimum[found.status == "infeasible"]).all()
