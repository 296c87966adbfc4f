"""One written signature for both `explain` and `attribute`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from inspect import Parameter
from typing import Any, ParamSpec, TypeVar

from ..errors import refuse_unknown

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def with_arguments_of(
    template: Callable[Arguments, Any],
) -> Callable[[Callable[..., Result]], Callable[Arguments, Result]]:
    """Give a method the parameters of `template`, for editors, type checkers and `help`."""
    signature = inspect.signature(template)

    def decorate(method: Callable[..., Result]) -> Callable[Arguments, Result]:
        @wraps(method)
        def checked(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
            refuse_unknown(options.keys() - inspect.signature(checked).parameters.keys(), checked)
            return method(*arguments, **options)

        returned = inspect.signature(method).return_annotation
        vars(checked)["__signature__"] = signature.replace(return_annotation=returned)
        return checked

    return decorate


def with_flag(name: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Add a keyword that is False by default to a method of `with_arguments_of`."""

    def decorate(checked: Callable[..., Result]) -> Callable[..., Result]:
        signature = inspect.signature(checked)
        flag = Parameter(name, Parameter.KEYWORD_ONLY, default=False, annotation="bool")
        parameters = [*signature.parameters.values(), flag]
        vars(checked)["__signature__"] = signature.replace(parameters=parameters)
        return checked

    return decorate
