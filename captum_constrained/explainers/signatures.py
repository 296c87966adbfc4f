"""One written signature for both `explain` and `attribute`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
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
            refuse_unknown(options.keys() - signature.parameters.keys(), template)
            return method(*arguments, **options)

        returned = inspect.signature(method).return_annotation
        vars(checked)["__signature__"] = signature.replace(return_annotation=returned)
        return checked

    return decorate
