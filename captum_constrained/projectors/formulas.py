"""Formulas written as text. They are parsed into a few operations, and never run as code."""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass
from functools import lru_cache

from ..problem import formula as ops
from ..problem.grid import MOST_DECIMALS
from .base import brief
from .rules import Refusal, Syntax

LONGEST_FORMULA = 2000  # In characters, and in operations once powers are written out.
HIGHEST_POWER = 8
OPERATORS = {ast.Add: ops.ADD, ast.Sub: ops.SUBTRACT, ast.Mult: ops.MULTIPLY, ast.Div: ops.DIVIDE}
FUNCTIONS = {name: operation for operation, name in ops.UNARY.items()}

# A program in which a column is still given by its name.
Operations = tuple[tuple[int, str | float], ...]


@dataclass(frozen=True)
class Assignment:
    """`column = operations`, rounded to `decimals` if the formula says so."""

    column: str
    operations: Operations
    decimals: int | None
    is_floor: bool


@lru_cache(maxsize=1024)
def parse_formula(text: str) -> Assignment:
    try:
        if len(text) > LONGEST_FORMULA:
            raise Refusal(f"has more than {LONGEST_FORMULA:,} characters")
        return _Parser(text).assignment()
    except (RecursionError, MemoryError):
        problem = "has too many terms, or is nested too deeply"
    except SyntaxError:
        problem = "cannot be read. Write it like `loan to value` = Amount / Price"
    except (ArithmeticError, ValueError):
        problem = "has a part with no value, such as a division by zero"
    except Refusal as refusal:
        problem = str(refusal)
    raise ValueError(f"The formula {brief(text)} {problem}.")


class _Parser(Syntax):
    def assignment(self) -> Assignment:
        match self._tree():
            case ast.Compare(left=ast.Name(id=name), ops=[ast.Eq()], comparators=[right]) if (
                isinstance(column := self._atoms[name], str)
            ):
                inner, decimals, is_floor = self._rounding(right)
                operations = self._operations(inner)
                if _number(operations) is not None:
                    raise Refusal("reads no column")
                return Assignment(column, operations, decimals, is_floor)
        raise SyntaxError

    def _rounding(self, node: ast.expr) -> tuple[ast.expr, int | None, bool]:
        match node:
            case ast.Call(func=ast.Name(id=name), args=[inner, *rest]) if self._atoms[name] in (
                "round",
                "floor",
            ):
                decimals = _number(self._operations(rest[0])) if rest else 0
                if len(rest) > 1 or decimals not in range(MOST_DECIMALS + 1):
                    raise Refusal(f"must round to between 0 and {MOST_DECIMALS} decimals")
                return inner, int(decimals or 0), self._atoms[name] == "floor"
        return node, None, False

    def _operations(self, node: ast.expr) -> Operations:
        match node:
            case ast.Name(id=name):
                atom = self._atoms[name]
                return ((ops.COLUMN, atom),) if isinstance(atom, str) else _constant(atom)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                factor = _constant(-1.0 if isinstance(sign, ast.USub) else 1.0)
                return _combined(factor, ops.MULTIPLY, self._operations(operand))
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return _power(self._operations(left), _number(self._operations(right)))
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in OPERATORS:
                operation = OPERATORS[type(operator)]
                return _combined(self._operations(left), operation, self._operations(right))
            case ast.Call(func=ast.Name(id=name), args=[inner]) if self._atoms[name] in FUNCTIONS:
                return _applied(FUNCTIONS[str(self._atoms[name])], self._operations(inner))
            case ast.Call(func=ast.Name(id=name)) if self._atoms[name] not in FUNCTIONS:
                raise Refusal(
                    f"calls {brief(self._atoms[name])}. The functions are log, log1p and sqrt, and "
                    "round or floor around the whole"
                )
        raise SyntaxError


def _constant(value: float) -> Operations:
    if not math.isfinite(value):
        raise Refusal("has a number that is too large")
    return ((ops.NUMBER, value),)


def _number(operations: Operations) -> float | None:
    """The value of operations that read no column, which have been folded into one."""
    (operation, operand), *rest = operations
    return float(operand) if operation == ops.NUMBER and not rest else None


def _combined(left: Operations, operation: int, right: Operations) -> Operations:
    first, second = _number(left), _number(right)
    if operation == ops.DIVIDE and second == 0:
        raise ZeroDivisionError
    if first is not None and second is not None:
        return _constant(ops.BINARY[operation](first, second))
    if len(left) + len(right) > LONGEST_FORMULA:
        raise Refusal("has too many terms")
    return (*left, *right, (operation, 0.0))


def _applied(operation: int, inner: Operations) -> Operations:
    if (value := _number(inner)) is not None:
        return _constant(getattr(math, ops.UNARY[operation])(value))
    return (*inner, (operation, 0.0))


def _power(base: Operations, exponent: float | None) -> Operations:
    if exponent == 0.5:
        return _applied(ops.SQRT, base)
    if exponent is None or exponent not in range(1, HIGHEST_POWER + 1):
        raise Refusal(f"has a power other than 0.5 or a whole number from 1 to {HIGHEST_POWER}")
    result = base
    for _ in range(int(exponent) - 1):
        result = _combined(result, ops.MULTIPLY, base)
    return result
