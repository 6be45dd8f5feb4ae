"""Griffe extension: in signatures, replace private constants and type aliases with their definitions."""

import dataclasses
from typing import Any

from griffe import Expr, ExprName, Extension, Module, Object


class ExpandPrivateNames(Extension):
    def on_package(self, *, pkg: Module, **_: Any) -> None:
        _expand_members(pkg, pkg)


def _expand_members(parent: Object, package: Module) -> None:
    for member in parent.members.values():
        if member.is_alias:
            continue
        if member.is_function:
            member.returns = _expanded(member.returns, package)
            for parameter in member.parameters:
                parameter.annotation = _expanded(parameter.annotation, package)
                parameter.default = _expanded(parameter.default, package)
        elif member.is_attribute:
            member.annotation = _expanded(member.annotation, package)
            member.value = _expanded(member.value, package)
        else:
            _expand_members(member, package)


def _expanded(node: Any, package: Module) -> Any:
    if isinstance(node, ExprName):
        value = _private_value(node, package)
        return node if value is None else _expanded(value, package)
    if isinstance(node, list):
        return [_expanded(item, package) for item in node]
    if isinstance(node, Expr):
        parts = {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
        return dataclasses.replace(node, **{name: _expanded(part, package) for name, part in parts.items()})
    return node


def _private_value(name: ExprName, package: Module) -> Expr | str | None:
    """The value of the module-level variable that `name` refers to, unless its package exports it."""
    try:
        found = package.modules_collection[name.canonical_path]
    except KeyError:  # The name belongs to Python or to a library.
        return None
    found = found.final_target if found.is_alias else found
    is_private = found.name not in (found.package.exports or ())
    return found.value if found.is_attribute and found.parent.is_module and is_private else None
