"""Reads `@pytest.mark.tensan(expect=..., ignore=...)`."""

from __future__ import annotations

import dataclasses
import difflib

import pytest

from tensan.program import UsageError


@dataclasses.dataclass
class Allowance:
    expect: set[str] = dataclasses.field(default_factory=set)
    ignore: set[str] = dataclasses.field(default_factory=set)


def allowance_of(item: pytest.Item, known_kinds: list[str]) -> Allowance:
    """Combines the markers of the test, its class and its module."""
    allowance = Allowance()
    for marker in item.iter_markers("tensan"):
        if marker.args or not marker.kwargs or not marker.kwargs.keys() <= vars(allowance).keys():
            raise UsageError('the tensan marker takes expect="KIND" or ignore="KIND"')
        for name, value in marker.kwargs.items():
            for kind in value if isinstance(value, (list, tuple, set)) else [value]:
                if kind not in known_kinds:
                    near = difflib.get_close_matches(str(kind), known_kinds, n=1) or known_kinds
                    raise UsageError(
                        f"the tensan marker names {kind!r}, which is no kind of finding; "
                        f"did you mean {', '.join(near)}?"
                    )
                getattr(allowance, name).add(kind)
    return allowance
