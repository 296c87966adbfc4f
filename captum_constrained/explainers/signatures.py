"""One written signature for `explain`, `attribute` and `alternatives`."""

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
        return _taking(method, list(signature.parameters.values()))

    return decorate


def with_options_of(
    template: Callable[..., Any],
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Spell out a method's `**options` as the parameters of `template` that follow its inputs."""
    _self, _inputs, *options = inspect.signature(template).parameters.values()

    def decorate(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        own = inspect.signature(method).parameters.values()
        leading = [each for each in own if each.kind is Parameter.POSITIONAL_OR_KEYWORD]
        keywords = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in options]
        return _taking(method, leading + keywords)

    return decorate


def _taking(method: Callable[..., Result], parameters: list[Parameter]) -> Callable[..., Result]:
    @wraps(method)
    def checked(*arguments: Any, **options: Any) -> Result:
        refuse_unknown(options.keys() - inspect.signature(checked).parameters.keys(), checked)
        return method(*arguments, **options)

    vars(checked)["__signature__"] = inspect.signature(method).replace(parameters=parameters)
    return checked


def with_flag(name: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Add a keyword that is False by default to a method of `with_arguments_of`."""

    def decorate(checked: Callable[..., Result]) -> Callable[..., Result]:
        signature = inspect.signature(checked)
        flag = Parameter(name, Parameter.KEYWORD_ONLY, default=False, annotation="bool")
        parameters = [*signature.parameters.values(), flag]
        vars(checked)["__signature__"] = signature.replace(parameters=parameters)
        return checked

    return decorate
