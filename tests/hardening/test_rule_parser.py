"""The rule parser on random, huge and hostile text."""

import math
import random
from fractions import Fraction

import pytest

from captum_constrained.projectors import Linear
from captum_constrained.projectors.rules import LONGEST_RULE, parse_rule

NAMES = [
    "a",
    "Age",
    "é",
    "年齢",
    "class",
    "None",
    "atom0",
    "change",
    "_x1",
    "`x y`",
    "`<=`",
    "`1`",
    "`😀`",
]
PIECES = [
    *NAMES,
    *[
        "+",
        "-",
        "*",
        "/",
        "(",
        ")",
        "(",
        ")",
        "<=",
        ">=",
        "==",
        "=",
        "<",
        "!=",
        "≤",
        "≥",
        "**",
        "^",
        "0",
        "1",
        "2.5",
        ".5",
        "1e3",
        "1e999",
        "1e-999",
        "original",
        "change(",
    ],
    *[
        "`",
        "'",
        '"',
        ",",
        ".",
        ";",
        ":",
        "#",
        "[",
        "]",
        "{",
        "}",
        "@",
        "\\",
        "%",
        "~",
        "²",
        "٣",
        "½",
        "ﬁ",
        "lambda",
        "if",
        "not",
        "__import__",
        "1_0",
        "0x1f",
        "1j",
    ],
    *["\0", "\n", "\t", "\u202e", "\u200b", "\u0301", "\ud800"],
]


def number(choose):
    text = choose.choice(["2", "0.5", "3.", ".25", "1e1", "12", "1E-1", "007"])
    return text, Fraction(text)


def expression(choose, new, old, depth):
    """A random linear expression: its text, how tightly that binds, and its exact value."""
    kind = choose.choice("nnvvvf" if depth == 0 else "++--**/u")
    if kind == "n":
        text, value = number(choose)
        return text, 3, value
    if kind in "vf":
        name = choose.choice(NAMES)
        x, x0 = new[name.strip("`")], old[name.strip("`")]
        calls = [(f"change({name})", 3, x - x0), (f"original ( {name} )", 3, x0)]
        return (name, 3, x) if kind == "v" else choose.choice(calls)

    def operand(binding):
        text, own, value = expression(choose, new, old, choose.randrange(depth))
        return f"({text})" if own < binding or choose.random() < 0.1 else text, value

    if kind in "+-":
        (left, x), (right, y) = operand(0), operand(1)
        return f"{left}{kind} {right}", 0, x + y if kind == "+" else x - y
    (text, x), (factor, y) = operand(2), number(choose)
    return {
        "u": (f"-{text}", 2, -x),
        "/": (f"{text}/{factor}", 1, x / y),
        "*": (choose.choice([f"{factor} * {text}", f"{text}*{factor}"]), 1, x * y),
    }[kind]


def test_accepted_rules_mean_what_they_say():
    choose, accepted = random.Random(0), 0
    for _ in range(1500):
        new, old = ({n.strip("`"): Fraction(choose.randint(-9, 9)) for n in NAMES} for _ in "12")
        sides = [
            expression(choose, new, old, choose.randrange(5)) for _ in range(choose.randint(2, 3))
        ]
        signs = [choose.choice(["<=", "≤", ">=", "≥", "==", "="]) for _ in sides[1:]]
        text = "".join(f"{side[0]} {sign} " for side, sign in zip(sides, [*signs, ""], strict=True))
        try:
            rows = parse_rule(text)
        except ValueError as error:
            assert "constrains no column" in str(error)
            continue
        accepted += 1
        for row, left, sign, right in zip(rows, sides[:-1], signs, sides[1:], strict=True):
            total = row.constant + sum(c * new[name] for name, c in row.values.items())
            total += sum(c * old[name] for name, c in row.originals.items())
            exact = (left[2] - right[2]) * (-1 if sign in (">=", "≥") else 1)
            assert total == pytest.approx(float(exact), abs=1e-9), text
            assert row.is_equality == (sign in ("=", "=="))
    assert accepted > 1000


@pytest.mark.filterwarnings("error")
def test_any_text_is_a_rule_or_a_value_error():
    choose, accepted = random.Random(1), 0
    for _ in range(20_000):
        pieces = choose.choices(PIECES[: choose.choice([24, 34, None])], k=choose.randrange(7))
        pieces.insert(choose.randint(0, len(pieces)), choose.choice(["<=", "<= 1", "a >="]))
        try:
            rows = parse_rule(choose.choice(["", " "]).join(pieces))
        except ValueError as error:
            assert type(error) is ValueError and str(error).startswith("The rule")
        else:
            accepted += 1
            assert all(row.values and math.isfinite(row.constant) for row in rows)
    assert accepted > 200


@pytest.mark.parametrize(
    "text",
    [
        "(" * 9000 + "a" + ")" * 9000 + " <= 1",
        "-" * 19_000 + "a <= 1",
        "a" + "**a" * 6000 + " <= 1",
        "change(" * 2000 + "a" + ")" * 2000 + " <= 1",
        "a" + "(1)" * 6000 + " <= 1",
        "a <= " + "9" * 19_000,
        "a <= 9**9**9**9",
        "a / 1e-320 <= 1",
        "`" * 19_999,
        "1" * 19_000 + "$",
        "a + " * 2_000_000,
        "change(**a) <= 1",
        "change(a, **b) <= 1",
        "change(*a) <= 1",
        "() <= a",
    ],
    ids=lambda text: text[:12],
)
def test_deep_huge_and_odd_rules_are_refused_briefly(text):
    with pytest.raises(ValueError, match="rule") as refusal:
        Linear(text)
    assert len(str(refusal.value)) < 400


def test_a_sum_of_thousands_of_columns_is_a_rule():
    text = " + ".join(f"x{n}" for n in range(2000)) + " <= 1"
    assert len(text) < LONGEST_RULE
    assert parse_rule(text)[0].values == {f"x{n}": 1 for n in range(2000)}


def test_nothing_is_executed(tmp_path):
    mark = tmp_path / "mark"
    for code in (f"open({str(mark)!r}, 'w')", f"__import__('os').mkdir({str(mark)!r})", "exit()"):
        with pytest.raises(ValueError, match="The rule"):
            Linear(f"a <= {code}")
    assert not mark.exists()
