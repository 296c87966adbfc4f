"""Whether advice survives being stored, what it says of education, and what a formula costs.

python -m tests.benchmarks.moves [--rows N] [--show N]
"""

import argparse
import io
import time

import pandas as pd
from sklearn.linear_model import LogisticRegression

from captum_constrained import TableAttribution
from captum_constrained.projectors import Derived, Frozen, IncreaseOnly, Linear, Ordered, Steps

from ..real_tables import deployed, read_table

MONEY = ["Expenses", "Income", "Assets", "Debt", "Amount", "Price"]
EUROS = 6.010121  # In a thousand pesetas.


def fitted(train, labels, unseen, count, last=None):
    """The model, its explainer, and unseen rows that it turns down."""
    model = deployed(train, last).fit(train, labels)
    return model, TableAttribution(model, train), unseen[model.predict(unseen) == 0][:count]


def explained(title, explainer, rows, show=0, **options):
    explainer.explain(rows[:1], target=1, **options)
    start = time.process_time()
    found = explainer.explain(rows, target=1, **options)
    each = 1000 * (time.process_time() - start) / len(rows)
    print(f"{title}: {pd.Series(found.status).value_counts().to_dict()}, {each:.1f} ms a row")
    if show:
        print(found[:show])
    return found


def credit(count, show):
    train, labels, unseen = read_table("credit scoring")
    train, unseen = (t.assign(**(t[MONEY] * EUROS).round(2)) for t in (train, unseen))
    fixed = Frozen("Age", "Marital", "Records")
    for name, last in (("forest", None), ("linear", LogisticRegression(max_iter=1000))):
        model, explainer, denied = fitted(train, labels, unseen, count, last)
        for title, rules in (("any amount", [fixed, Steps(0)]), ("learned decimals", [fixed])):
            found = explained(f"credit, {name}, {title}", explainer, denied, constraints=rules)
            text = found.counterfactual[found.success].to_csv(float_format="%.2f", index=False)
            works = model.predict(pd.read_csv(io.StringIO(text)))
            print(f"    {works.sum()} of {len(works)} work once stored as cents")
        with_ratio = [t.assign(ltv=t.Amount / t.Price) for t in (train, unseen)]
        _, explainer, denied = fitted(with_ratio[0], labels, with_ratio[1], count, last)
        rules = [fixed, Derived("ltv = Amount / Price")]
        explained(f"credit, {name}, with a ratio", explainer, denied, constraints=rules)
        rules += [Steps(dict.fromkeys(MONEY, 50)), IncreaseOnly("Seniority")]
        shown = show * (last is None)
        explained(f"credit, {name}, in steps", explainer, denied, shown, constraints=rules, norm=1)


def adult(count, show):
    train, labels, unseen = read_table("Adult")
    ladder = train.sort_values("education-num").education.unique().tolist()
    fixed = ["sex", "race", "fnlwgt", "native-country", "marital-status", "relationship"]
    plain = [Frozen(*fixed, "capital-gain", "capital-loss"), IncreaseOnly("age")]
    ordered = [
        Ordered({"education": ladder}),
        IncreaseOnly("education"),
        Derived("`education-num` = education + 1"),
        Linear("change(age) >= change(education)"),
    ]
    _, explainer, denied = fitted(train, labels, unseen[unseen.relationship == "Husband"], count)
    for title, rules in (("unordered", plain), ("ordered", plain + ordered)):
        shown = show * (rules is not plain)
        found = explained(f"Adult, {title}", explainer, denied, shown, constraints=rules)
        new = found.counterfactual.education
        advised = new[found.success & (new != denied.education)]
        print(f"    changes of education: {advised.value_counts().to_dict()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--show", type=int, default=0, help="answers to print for each table")
    options = parser.parse_args()
    credit(options.rows, options.show)
    adult(options.rows, options.show)


if __name__ == "__main__":
    main()
