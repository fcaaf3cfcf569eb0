"""What is known of a function before it is called."""

from __future__ import annotations

import dataclasses
import enum
from typing import Optional

# A formula for each axis, or None where the size is not documented.
Shape = tuple[Optional[str], ...]


class Kind(enum.Enum):
    ARRAY = enum.auto()
    INTEGER = enum.auto()
    REAL = enum.auto()
    COMPLEX = enum.auto()
    FLAG = enum.auto()
    TEXT = enum.auto()
    SEQUENCE = enum.auto()
    CALLBACK = enum.auto()
    DTYPE = enum.auto()


@dataclasses.dataclass
class Parameter:
    name: str
    is_required: bool = True
    is_positional_only: bool = False
    is_keyword_only: bool = False
    kinds: list[Kind] = dataclasses.field(default_factory=list)  # Empty if nothing is known.
    shapes: list[Shape] = dataclasses.field(default_factory=list)  # The alternatives.
    is_batched: bool = False  # Whether more axes may precede a shape.
    structure: str | None = None  # What its description asks of a matrix, such as "triangular".
    dtype: str | None = None
    choices: list[str | int | float] = dataclasses.field(default_factory=list)
    mentioned: list[str] = dataclasses.field(default_factory=list)  # Words quoted anywhere.
    has_computed_default: bool = False
    default_formula: str | None = None
    type_text: str = ""


@dataclasses.dataclass
class Function:
    module: str
    name: str
    parameters: list[Parameter]
    libraries: list[str]  # Whose arrays it may take: keys of calls.LIBRARIES.
    folder: str | None = None  # Where the module is, if Python would not find it by itself.
    skipped_for: str | None = None

    @property
    def full_name(self) -> str:
        return f"{self.module}.{self.name}"
