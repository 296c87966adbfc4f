"""Linear rules written as text. They are parsed into coefficients, and never evaluated."""

from __future__ import annotations

import ast
import math
import re
from dataclasses import dataclass
from functools import lru_cache

import torch

from ..problem.allowed import AllowedSet
from ..problem.layout import Layout
from ..problem.primitives import Inequalities
from .base import brief

LONGEST_RULE = 20_000
FUNCTIONS = ("change", "original")
_TOKEN = re.compile(
    r"`(?P<quoted>[^`]+)`|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>[^\W\d]\w*)"
    r"|(?P<symbol><=|>=|==|!=|\*\*|[-+*/(),<>=≤≥^])|(?P<other>\S)"
)
_SPELLINGS = {"=": "==", "≤": "<=", "≥": ">=", "^": "**"}

# Coefficients by (column, whether it is the original value); the constant's key is None.
Terms = dict[tuple[str, bool] | None, float]


@dataclass(frozen=True)
class Relation:
    """`values . x + originals . origin + constant` is at most zero, or is zero."""

    values: dict[str, float]
    originals: dict[str, float]
    constant: float
    is_equality: bool


@lru_cache(maxsize=1024)
def parse_rule(text: str) -> tuple[Relation, ...]:
    """Each comparison in `text`, as coefficients."""
    if len(text) > LONGEST_RULE:
        raise ValueError(f"A rule may have {LONGEST_RULE:,} characters. Give a matrix instead.")
    try:
        return _Parser(text).comparisons()
    except (RecursionError, MemoryError):
        problem = "has too many terms, or is nested too deeply. Give a matrix instead"
    except SyntaxError:
        problem = "cannot be read. Write it like `hours per week` <= 0.8 * Price + 5"
    except Refusal as refusal:
        problem = str(refusal)
    raise ValueError(f"The rule {brief(text)} {problem}.")


def rule_inequalities(text: str, allowed: AllowedSet) -> Inequalities:
    """The rule as inequalities on this batch's columns."""
    parsed, layout = parse_rule(text), allowed.layout
    values, originals = torch.zeros(2, len(parsed), layout.width, dtype=torch.float64)
    for position, comparison in enumerate(parsed):
        for matrix, terms in ((values, comparison.values), (originals, comparison.originals)):
            for name, coefficient in terms.items():
                matrix[position, column_named(text, name, layout)] = coefficient
    values, originals = values.to(layout.device), originals.to(layout.device)
    layout.require_order(f"The rule {text!r}", originals.any(0))
    bound = values.new_tensor([[-comparison.constant for comparison in parsed]])
    equal = torch.tensor([comparison.is_equality for comparison in parsed], device=layout.device)
    rules = Inequalities(values[None], bound, equal)
    if not originals.any():
        return rules
    rules = rules.plus(-originals[None], allowed.origin, allowed.remainder)
    missing = allowed.missing_cells(allowed.origin)
    # A rule on a missing original does not apply.
    return rules.only(missing.double() @ originals.abs().T == 0) if missing.any() else rules


def column_named(text: str, name: str, layout: Layout) -> int:
    """The position of a column that a rule names. With no names, `0` is the first."""
    spelled = {str(column): column for column in layout.names or ()}
    if layout.names is None and name.isdecimal():
        spelled[name] = int(name)
    for odd in spelled if name not in spelled else ():
        if name in odd and odd in text and not odd.isidentifier():
            raise ValueError(f"In the rule {text!r}, put backticks around the name: `{odd}`.")
    return layout.index(f"The rule {text!r}", spelled.get(name, name))


class Refusal(Exception):
    """Completes the sentence "The rule ..."."""


class Syntax:
    """Swaps names and numbers for plain identifiers, and lets Python find the structure."""

    def __init__(self, text: str) -> None:
        self._atoms: dict[str, str | float] = {}
        self._source = " ".join(self._spelled(token) for token in _TOKEN.finditer(text))

    def _spelled(self, token: re.Match[str]) -> str:
        if token["other"]:
            raise Refusal(f"has the stray character {token['other']!r}; put odd names in backticks")
        if token["symbol"]:
            return _SPELLINGS.get(token["symbol"], token["symbol"])
        name = f"atom{len(self._atoms)}"
        self._atoms[name] = token["quoted"] or token["name"] or float(token["number"])
        return name

    def _tree(self) -> ast.expr:
        tree = ast.parse(self._source, mode="eval").body
        if any(isinstance(node, ast.keyword) for node in ast.walk(tree)):
            raise SyntaxError
        return tree


class _Parser(Syntax):
    def comparisons(self) -> tuple[Relation, ...]:
        tree = self._tree()
        if not isinstance(tree, ast.Compare):
            raise Refusal("has no comparison. Use <=, >= or ==")
        sides = [self._terms(side) for side in (tree.left, *tree.comparators)]
        return tuple(map(_comparison, sides, tree.ops, sides[1:]))

    def _terms(self, node: ast.expr) -> Terms:
        match node:
            case ast.Name(id=name):
                atom = self._atoms[name]
                return {None: atom} if isinstance(atom, float) else {(atom, False): 1.0}
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return _sum({}, self._terms(operand), -1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp():
                return self._chain(node)
            case ast.Call(func=ast.Name(id=name), args=[argument]) if (
                self._atoms[name] in FUNCTIONS
            ):
                inner = self._terms(argument)
                if any(key is None or key[1] for key in inner):
                    raise Refusal(f"may only have columns inside {self._atoms[name]}()")
                original: Terms = {(key[0], True): value for key, value in inner.items() if key}
                return original if self._atoms[name] == "original" else _sum(inner, original, -1)
            case ast.Call(func=ast.Name(id=name)) if self._atoms[name] not in FUNCTIONS:
                raise Refusal(
                    f"is not linear: it calls {brief(self._atoms[name])}, and the only functions "
                    "are change() and original()"
                )
        raise SyntaxError

    def _chain(self, node: ast.expr) -> Terms:
        """A long sum is a tree as deep as it is long, so it is walked without recursion."""
        operations = []
        while isinstance(node, ast.BinOp):
            operations.append(node)
            node = node.left
        terms = self._terms(node)
        for operation in reversed(operations):
            terms = _combined(terms, operation.op, self._terms(operation.right))
        return terms


def _sum(left: Terms, right: Terms, factor: float) -> Terms:
    return left | {key: left.get(key, 0.0) + factor * value for key, value in right.items()}


def _combined(left: Terms, operator: ast.operator, right: Terms) -> Terms:
    if isinstance(operator, ast.Add | ast.Sub):
        return _sum(left, right, 1 if isinstance(operator, ast.Add) else -1)
    if isinstance(operator, ast.Mult) and set(left) == {None}:
        return _sum({}, right, left[None])
    if isinstance(operator, ast.Mult) and set(right) == {None}:
        return _sum({}, left, right[None])
    if isinstance(operator, ast.Div) and set(right) == {None}:
        if right[None] == 0:
            raise Refusal("divides by zero")
        return _sum({}, left, 1 / right[None])
    raise Refusal(
        "is not linear: a column may only be multiplied or divided by a number. Write a ratio "
        "such as a / b <= 2 as a <= 2 * b, or use Convex"
    )


def _comparison(left: Terms, comparison: ast.cmpop, right: Terms) -> Relation:
    if not isinstance(comparison, ast.LtE | ast.GtE | ast.Eq):
        raise Refusal("must use <=, >= or ==, since <, > and != leave no nearest point")
    terms = _sum(right, left, -1) if isinstance(comparison, ast.GtE) else _sum(left, right, -1)
    if not all(map(math.isfinite, terms.values())):
        raise Refusal("has a number that is too large")
    values, originals = (
        {key[0]: value for key, value in terms.items() if key and key[1] == wanted}
        for wanted in (False, True)
    )
    if not values:
        raise Refusal("constrains no column")
    return Relation(values, originals, terms.get(None, 0.0), isinstance(comparison, ast.Eq))
