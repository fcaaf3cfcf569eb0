"""Which code belongs to each area, and the choice of its mutants."""

import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from .faults import Mutant, find_mutants


@dataclass(frozen=True)
class Rule:
    area: str
    files: str  # Patterns under src/tensan, between spaces.
    function: str = ""  # If set, only in functions whose name has this regular expression.
    line: str = ""  # If set, only on lines that have this one.


# A mutant belongs to the first rule that covers it.
RULES = [
    Rule("fork", "engine/core/*fork.cpp base/sync/fork*.cpp checker/interpose/fork/*.cpp"),
    Rule("fork", "engine/*/*.cpp base/sync/*.cpp", function="fork|in_child|::stop|restart|disown"),
    Rule("errors", "engine/tasks/failures.cpp diag/error.cpp diag/report.cpp diag/stack_trace.cpp"),
    Rule("errors", "diag/crash/*.cpp diag/output/*.cpp diag/unwind/folded_stack.cpp"),
    Rule("engine", "engine/*.cpp engine/*/*.cpp base/sync/mutex.cpp ops/dispatch.cpp"),
    Rule("scratch", "tensor/workspace.cpp tensor/fence.cpp tensor/pool.cpp tensor/scratch.cpp"),
    Rule("scratch", "tensor/guarded_array.cpp"),
    Rule("lapack", "lapack/*.cpp ops/linalg/*.cpp"),
    Rule("scratch", "ops/*/*.cpp", line=r"layout\.add<|\bScratch<"),
    Rule("checker", "checker/core/*.cpp checker/interpose/**/*.cpp checker/launcher/*.cpp"),
]
AREAS = sorted({rule.area for rule in RULES})

# Assertions are checks themselves, so a fault in one is no fault in the library.
EXCLUDED = {"core_invariants.cpp"}


def mutants_by_area(root: Path) -> dict[str, list[Mutant]]:
    areas: dict[Mutant, str] = {}
    for rule in RULES:
        for pattern in rule.files.split():
            for path in sorted((root / "src/tensan").glob(pattern)):
                if path.name in EXCLUDED:
                    continue
                for mutant in find_mutants(str(path.relative_to(root)), path.read_text()):
                    if re.search(rule.function, mutant.function) and re.search(
                        rule.line, mutant.line_text()
                    ):
                        areas.setdefault(mutant, rule.area)
    return {area: [each for each in areas if areas[each] == area] for area in AREAS}


def sample(mutants: list[Mutant], seed: str) -> Iterator[Mutant]:
    """Gives all of them in a random order. This field's faults and the usual ones take turns."""
    shuffled = random.Random(seed).sample(mutants, len(mutants))
    pools = [[each for each in shuffled if each.kind.is_usual == usual] for usual in (False, True)]
    while any(pools):
        yield from (pool.pop() for pool in pools if pool)
