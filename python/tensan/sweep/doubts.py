"""Judges whether a call's input is well-formed. Each doubt is a reason to think that it is not."""

from __future__ import annotations

import collections
from collections.abc import Container, Iterator

from tensan.sweep import formulas
from tensan.sweep.calls import Alias, Array, Call, Value, arrays_in
from tensan.sweep.functions import Kind, Parameter, Shape
from tensan.sweep.outcomes import Symptom

_KINDS_OF_TYPE: dict[type, set[Kind]] = {
    Array: {Kind.ARRAY, Kind.SEQUENCE},
    str: {Kind.TEXT},
    float: {Kind.REAL, Kind.COMPLEX},
    tuple: {Kind.SEQUENCE},
    int: {Kind.INTEGER, Kind.REAL, Kind.COMPLEX, Kind.FLAG},
}
_EXTREME = 1e100


def _documented_shape(parameter: Parameter, array: Array) -> Shape | None:
    """The alternative that has the array's rank, with None for each batch axis."""
    for shape in sorted(parameter.shapes, key=len, reverse=True):
        extra = len(array.shape) - len(shape)
        if extra == 0 or (extra > 0 and parameter.is_batched):
            return (None,) * extra + shape
    return None


def _about_value(parameter: Parameter, value: Value, largest: int | None) -> str | None:
    name = parameter.name
    if isinstance(value, Alias):
        return f"{name} and {value.of} are the same array"
    if value in parameter.choices:
        return None
    if parameter.has_computed_default and type(value) is int:
        return f"{name} replaces a default that the function works out"
    kinds = _KINDS_OF_TYPE.get(type(value))
    if kinds and parameter.kinds and not kinds.intersection(parameter.kinds):
        return f"{name} is not of its documented type"
    if isinstance(value, Array) and parameter.shapes and not _documented_shape(parameter, value):
        return f"{name} does not have its documented number of axes"
    if isinstance(value, Array) and parameter.structure and min(value.shape[-2:], default=0) > 1:
        return f"{name} may lack its documented structure ({parameter.structure})"
    for member in value if isinstance(value, tuple) else [value]:
        if isinstance(member, float) and member and not 1 / _EXTREME < abs(member) < _EXTREME:
            return f"{name} is extreme"
        if isinstance(member, int) and member < 0:
            return f"{name} is negative"
        if isinstance(member, int) and largest is not None and member > max(largest, 1):
            return f"{name} is larger than any array's size"
    return None


class _Sizes:
    """Compares a call's sizes with their documented formulas."""

    def __init__(self, call: Call) -> None:
        parameters = {each.name: each for each in call.function.parameters}
        self.axes: list[tuple[str, str | None, int]] = []  # Parameter, formula and size.
        for name, array in call.arrays().items():
            shape = _documented_shape(parameters[name], array) or (None,) * len(array.shape)
            self.axes += [(name, formula, size) for formula, size in zip(shape, array.shape)]
        self.values = {name.lower(): value for name, value in call.integers().items()}
        self.uses = collections.Counter(self.values.keys())
        for _, formula, size in self.axes:
            if formula is not None:
                self.uses.update(formulas.symbols(formula))
                if formula.isidentifier():
                    self.values.setdefault(formula, size)

    def mismatches(self) -> set[str]:
        return {
            name
            for name, formula, size in self.axes
            if formula is not None and formulas.evaluate(formula, self.values) not in (None, size)
        }

    def is_tied(self, array: str) -> bool:
        """Whether the docs relate each of the array's sizes to another."""
        return all(
            formula is not None and all(self.uses[each] > 1 for each in formulas.symbols(formula))
            for name, formula, _ in self.axes
            if name == array
        )


def _about_sizes(call: Call, symptom: Symptom) -> Iterator[str]:
    sizes = _Sizes(call)
    for name in sorted(sizes.mismatches()):
        yield f"the shape of {name} disagrees with the docs"
    arrays = [each for value in call.arguments.values() for each in arrays_in(value)]
    given = {name.lower(): name for name in call.arguments}
    blamed = given.get(symptom.argument) or given.get(symptom.argument.removeprefix("i"))
    distinct = {size for array in arrays for size in array.shape}

    if symptom.kind == "blas-bad-argument":
        required = {each.name for each in call.function.parameters if each.is_required}
        distinct |= {size for name, size in call.integers().items() if name in required}
        is_square = len(distinct) == 1 and 0 not in distinct
        if blamed is not None:
            yield f"the library refuses the caller's own {blamed}"
        elif symptom.is_about_values:
            yield f"the library refuses the values in {symptom.argument}"
        elif not (symptom.is_about_empty or "work" in symptom.argument or is_square):
            yield "the library refuses sizes that the caller chose"
    elif blamed in call.arrays() and len(call.arguments) > 1 and not sizes.is_tied(str(blamed)):
        yield f"the array that is too short is the caller's own {blamed}"
    elif len(arrays) > 1 and len(distinct) > 1 and any(f is None for _, f, _ in sizes.axes):
        yield "the arrays' sizes differ, and the docs do not say that they may"


def doubts_about(call: Call, symptom: Symptom, words: Container[tuple[str, str]]) -> list[str]:
    """`words` are the options that the function has accepted without a finding."""
    doubts = ["it has NaN or infinity"] if call.has_non_finite() else []
    sizes = [
        size for value in call.arguments.values() for a in arrays_in(value) for size in a.shape
    ]
    for parameter in call.function.parameters:
        if parameter.name not in call.arguments:
            continue
        value = call.arguments[parameter.name]
        if doubt := _about_value(parameter, value, max(sizes, default=None)):
            doubts.append(doubt)
        elif isinstance(value, str) and value not in parameter.choices:
            if (parameter.name, value) not in words:
                doubts.append(f"{value!r} is no known value of {parameter.name}")
    return doubts + list(_about_sizes(call, symptom))
