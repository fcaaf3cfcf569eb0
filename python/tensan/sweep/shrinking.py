"""Makes a faulty call as well-formed as it can be, and then as plain."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator

from tensan.sweep.calls import FILLS, LIBRARIES, Alias, Array, Call, Value, arrays_in

_SMALL_SIZES = (1, 2, 3, 4, 0)


def _size_cost(size: int) -> int:
    """An empty array is a special case, so a small one is the better witness."""
    return size if size > 0 else 6 - size


def _cost(value: Value, library: str) -> int:
    if isinstance(value, Array):
        return (
            sum(1 + _size_cost(size) for size in value.shape)
            + 2 * (not value.shape)
            + list(FILLS).index(value.fill)
            + LIBRARIES[library].dtypes.index(value.dtype)
            + 3 * (value.layout != "rows")
        )
    if isinstance(value, tuple):
        return sum(_cost(member, library) for member in value)
    if isinstance(value, int):
        return abs(value)
    return int(isinstance(value, (float, complex)) and value != 1)


def complexity(call: Call) -> int:
    return sum(10 + _cost(value, call.library) for value in call.arguments.values())


def _resized(value: Value, new_size: Callable[[int], int], with_integers: bool) -> Value:
    if isinstance(value, Array):
        return dataclasses.replace(value, shape=tuple(map(new_size, value.shape)))
    if isinstance(value, tuple):
        return tuple(_resized(member, new_size, with_integers) for member in value)
    return new_size(value) if with_integers and type(value) is int else value


def _with_other_sizes(call: Call) -> Iterator[Call]:
    """Changes sizes in all the arguments together, since they must often agree."""
    arrays = [array for value in call.arguments.values() for array in arrays_in(value)]
    sizes = sorted({size for array in arrays for size in array.shape})
    changes = [dict.fromkeys(sizes, new) for new in _SMALL_SIZES]
    changes.append({size: rank + 1 for rank, size in enumerate(sizes)})
    changes += [{old: new} for old in sizes for new in (*_SMALL_SIZES, old // 2, max(old - 1, 0))]
    for change in changes:
        for with_integers in (True, False):
            yield call.with_arguments(
                {
                    name: _resized(value, lambda size: change.get(size, size), with_integers)
                    for name, value in call.arguments.items()
                }
            )


def _simpler_arrays(array: Array, dtype: str | None) -> Iterator[Array]:
    plain = dataclasses.replace
    yield Array(array.shape, dtype or "float64", "ones")
    yield plain(array, layout="rows")
    yield from (plain(array, dtype=each) for each in (dtype or "float64", "complex128"))
    yield from (plain(array, fill=fill) for fill in ("ones", "dominant", "index", "varied", "nan"))
    for axis, size in enumerate(array.shape):
        before, after = array.shape[:axis], array.shape[axis + 1:]
        yield plain(array, shape=before + after)
        for new in (1, 2, size // 2, max(size - 1, 0), size + 1):
            yield plain(array, shape=(*before, new, *after))
    if len(array.shape) < 2:
        yield plain(array, shape=(*array.shape, 1))


def _simpler_values(value: Value, call: Call, dtype: str | None = None) -> Iterator[Value]:
    if isinstance(value, Array):
        yield from _simpler_arrays(
            value, dtype if dtype in LIBRARIES[call.library].dtypes else None
        )
    elif isinstance(value, Alias):
        yield call.arrays().get(value.of)
    elif isinstance(value, tuple):
        for index, member in enumerate(value):
            for simpler in _simpler_values(member, call):
                yield (*value[:index], simpler, *value[index + 1:])
    elif isinstance(value, bool):
        yield False
    elif isinstance(value, int):
        yield from (0, 1, 2, value // 2, value - 1)
    elif isinstance(value, (float, complex)):
        yield 1.0


def _neighbours(call: Call) -> Iterator[Call]:
    yield from _with_other_sizes(call)
    arrays = call.arrays().items()
    yield call.with_arguments({n: dataclasses.replace(a, dtype="float64") for n, a in arrays})
    for parameter in call.function.parameters:
        name = parameter.name
        if name not in call.arguments:
            continue
        if not parameter.is_required:
            yield call.without(name)
        for value in _simpler_values(call.arguments[name], call, parameter.dtype):
            yield call.with_arguments({name: value})
        for choice in parameter.choices[:4]:
            yield call.with_arguments({name: choice})


def shrink(
    call: Call, count_doubts: Callable[[Call], int], is_faulty: Callable[[Call], bool | None]
) -> Call:
    """`is_faulty` gives None once it has been asked too often."""
    best = (count_doubts(call), complexity(call))
    tried = {call.source()}
    while True:
        scored = [((count_doubts(each), complexity(each)), each) for each in _neighbours(call)]
        for score, candidate in sorted(scored, key=lambda pair: pair[0]):
            if score >= best:
                return call
            if (source := candidate.source()) in tried:
                continue
            tried.add(source)
            if (verdict := is_faulty(candidate)) is None:
                return call
            if verdict:
                call, best = candidate, score
                break
        else:
            return call
