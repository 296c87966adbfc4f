"""Finding, in the source, the kernels that Python calls."""

import ast
from importlib import import_module
from pathlib import Path

from numba.extending import is_jitted

import captum_constrained

ROOT = Path(captum_constrained.__file__).parent


def entry_kernels():
    """By name, each kernel that code outside the kernels refers to."""
    sources = {path: ast.parse(path.read_text()) for path in ROOT.rglob("*.py")}
    decorated = {
        node.name
        for tree in sources.values()
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and node.decorator_list
    }
    found = {}
    for path, tree in sources.items():
        if not any(_last_name(node) in decorated for node in ast.walk(tree)):
            continue
        parts = path.relative_to(ROOT.parent).with_suffix("").parts
        scope = vars(import_module(".".join(parts).removesuffix(".__init__")))
        plain = [each for each in tree.body if not is_jitted(scope.get(getattr(each, "name", "")))]
        for node in (node for statement in plain for node in ast.walk(statement)):
            if _last_name(node) in decorated and is_jitted(value := _value_of(node, scope)):
                found[f"{value.__module__}.{value.__name__}"] = value
    return found


def _last_name(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _value_of(node, scope):
    if isinstance(node, ast.Attribute):
        return getattr(_value_of(node.value, scope), node.attr, None)
    return scope.get(node.id) if isinstance(node, ast.Name) else None
