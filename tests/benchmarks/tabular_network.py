"""A small tabular network on many rows.

python -m tests.benchmarks.tabular_network
"""

import time

import torch
from sklearn.datasets import make_classification

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Ball, Bounds, Frozen, Linear, MaxChanged


def trained_network(features, labels):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(20, 64), torch.nn.ReLU(), torch.nn.Linear(64, 64), torch.nn.ReLU()]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(64, 3))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(features), labels).backward()
        optimiser.step()
    return model


def main():
    X, y = make_classification(10_000, 20, n_informative=8, n_classes=3, random_state=0)
    rows = torch.tensor(X, dtype=torch.float32)
    method = ConstrainedAttribution(trained_network(rows, torch.tensor(y)))
    cases = {
        "no constraints": [],
        "box, frozen, 3 changes": [Bounds(-20, 20), Frozen(0, 1), MaxChanged(3)],
        "ball": [Ball(3.0)],
        "two linear rows": [Linear(torch.eye(20)[:2] - torch.eye(20)[2:4], 0, change=True)],
    }
    for name, constraints in cases.items():
        start = time.perf_counter()
        found = method.explain(rows, constraints=constraints)
        print(f"{name}: {time.perf_counter() - start:.1f} s, {found.success.mean():.1%} met")


if __name__ == "__main__":
    main()
