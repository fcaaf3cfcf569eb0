"""A call with its arguments, and its Python source.

Workers run that source, so a fault's script makes exactly the call that found it.
"""

from __future__ import annotations

import dataclasses
import functools
import keyword
import math
from collections.abc import Iterator
from typing import NamedTuple, Union

from tensan.sweep.functions import Function


@dataclasses.dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    dtype: str = "float64"
    fill: str = "dominant"
    layout: str = "rows"


@dataclasses.dataclass(frozen=True)
class Alias:
    """The very array that is passed for another parameter."""

    of: str


@dataclasses.dataclass(frozen=True)
class Code:
    """An expression, in which `{np}` stands for the array library."""

    source: str


Value = Union[None, bool, int, float, complex, str, Array, Alias, Code, tuple["Value", ...]]


class Library(NamedTuple):
    name: str  # As the source calls it.
    imported_by: str
    dtypes: tuple[str, ...]
    cast: str
    # A guard page follows a block's aligned end, so a short over-read stays unseen unless the array
    # is "flush": the tail of one whose length is a multiple of `aligned_length`.
    layouts: dict[str, str]
    aligned_length: int


_DTYPES = tuple("float64 float32 complex128 complex64 int64 int32 float16 uint8 bool".split())
LIBRARIES = {
    "numpy": Library(
        "np",
        "import numpy as np",
        (*_DTYPES, "longdouble", ">f8"),
        '{0}.astype("{1}")',
        {
            "rows": "{0}",
            "columns": "np.asfortranarray({0})",
            "strided": "{0}.repeat(2, -1)[..., ::2]",
            "flush": "np.pad({0}.ravel(), ({slack}, 0))[{slack}:].reshape({shape})",
            "reversed": "{0}[::-1]",
            "broadcast": "np.broadcast_to({0}[:1].copy(), {shape})",
        },
        4,
    ),
    "torch": Library(
        "torch",
        "import torch",
        (*_DTYPES, "bfloat16"),
        "{0}.to(torch.{1})",
        {
            "rows": "{0}",
            "columns": "{0}.transpose(0, -1).contiguous().transpose(0, -1)",
            "strided": "{0}.repeat_interleave(2, -1)[..., ::2]",
            "flush": "torch.nn.functional.pad({0}.ravel(), ({slack}, 0))[{slack}:].view({shape})",
            "conjugated": "{0}.conj()",
            "broadcast": "{0}[:1].clone().expand({shape})",
        },
        16,
    ),
}

# From the plainest. A "dominant" matrix is symmetric and positive definite, and one that is
# "varied" has no structure. The two counts are the identity permutation, from 1 and from 0.
FILLS = {
    "ones": "{np}.ones({shape})",
    "dominant": "({np}.ones({shape}) + 9 * {np}.eye({last_two}))",
    "count": "({np}.ones({shape}) + {np}.arange({last}))",
    "index": "({np}.zeros({shape}) + {np}.arange({last}))",
    "zeros": "{np}.zeros({shape})",
    "varied": "(9 * {np}.sin({np}.arange(1.0, {size} + 1) ** 2)).reshape({shape})",
    "nan": "{np}.full({shape}, {np}.nan)",
    "inf": "{np}.full({shape}, {np}.inf)",
    "one nan": "{np}.sqrt({np}.arange(-1.0, {size} - 1)).reshape({shape})",
}
NON_FINITE_FILLS = ("nan", "inf", "one nan")


@functools.lru_cache(maxsize=1 << 14)
def _array_source(array: Array, library_name: str) -> str:
    library, shape, fill = LIBRARIES[library_name], array.shape, array.fill
    if fill == "dominant" and len(shape) < 2:
        fill = "count"
    if not shape and fill in ("count", "index"):
        fill = "ones"
    source = FILLS[fill].format(
        np=library.name,
        shape=shape,
        size=math.prod(shape),
        last=shape[-1] if shape else 1,
        last_two=", ".join(map(str, shape[-2:])),
    )
    if array.dtype != ("float64" if library_name == "numpy" else "float32"):
        source = library.cast.format(source, array.dtype)
    slack = -math.prod(shape) % library.aligned_length
    if not shape or (array.layout == "flush" and slack == 0):
        return source
    return library.layouts[array.layout].format(source, shape=shape, slack=slack)


def arrays_in(value: Value) -> Iterator[Array]:
    if isinstance(value, Array):
        yield value
    elif isinstance(value, tuple):
        for member in value:
            yield from arrays_in(member)


@dataclasses.dataclass(frozen=True)
class Call:
    function: Function
    library: str
    arguments: dict[str, Value]

    def with_arguments(self, changed: dict[str, Value]) -> Call:
        return Call(self.function, self.library, {**self.arguments, **changed})

    def without(self, name: str) -> Call:
        kept = {key: value for key, value in self.arguments.items() if key != name}
        return Call(self.function, self.library, kept)

    def arrays(self) -> dict[str, Array]:
        return {name: each for name, each in self.arguments.items() if isinstance(each, Array)}

    def integers(self) -> dict[str, int]:
        return {
            name: value
            for name, value in self.arguments.items()
            if isinstance(value, int) and not isinstance(value, bool)
        }

    def has_non_finite(self) -> bool:
        return any(
            (isinstance(value, float) and not math.isfinite(value))
            or any(array.fill in NON_FINITE_FILLS for array in arrays_in(value))
            for value in self.arguments.values()
        )

    def _variable(self, name: str) -> str:
        taken = ("np", "torch", "sys", "float", self.function.module.partition(".")[0])
        return name + "_" if name in taken or keyword.iskeyword(name) else name

    def _source_of(self, value: Value) -> str:
        if isinstance(value, Array):
            return _array_source(value, self.library)
        if isinstance(value, Alias):
            return self._variable(value.of) if value.of in self.arrays() else "None"
        if isinstance(value, Code):
            return value.source.format(np=LIBRARIES[self.library].name)
        if isinstance(value, tuple):
            return "(" + ", ".join(map(self._source_of, value)) + ("," * (len(value) == 1)) + ")"
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        return repr(value)

    def source(self) -> str:
        """A line for each array, and then the call."""
        lines, words, is_in_place = [], [], True
        for parameter in self.function.parameters:
            name = parameter.name
            is_in_place = is_in_place and name in self.arguments and not parameter.is_keyword_only
            if name not in self.arguments or (parameter.is_positional_only and not is_in_place):
                continue
            text = self._source_of(self.arguments[name])
            if isinstance(self.arguments[name], Array):
                lines.append(f"{self._variable(name)} = {text}")
                text = self._variable(name)
            is_in_place = is_in_place and (parameter.is_required or parameter.is_positional_only)
            if not is_in_place:
                text = f"**{{{name!r}: {text}}}" if keyword.iskeyword(name) else f"{name}={text}"
            words.append(text)
        return "\n".join([*lines, f"{self.function.full_name}({', '.join(words)})"])

    def script(self) -> str:
        imports = [LIBRARIES[self.library].imported_by, f"import {self.function.module}"]
        if self.function.folder is not None:
            imports.insert(0, f"import sys; sys.path.append({self.function.folder!r})")
        return "\n".join([*imports, self.source(), ""])
