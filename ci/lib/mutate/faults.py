"""The kinds of fault, and where each can be planted in a C++ file.

It reads the text, not a syntax tree, and so relies on clang-format's spacing: `a < b` is a
comparison and `a<b` is a template. A mutant that does not compile is thrown away later.
"""

import difflib
import re
from dataclasses import dataclass, field
from typing import Iterator


@dataclass(frozen=True)
class Kind:
    name: str
    preset: str = "asan"  # The preset whose tests are most likely to catch it.
    is_usual: bool = False  # Whether any mutation tool has it.


LOCK = Kind("lock dropped", "tsan")
SHORT = Kind("size one short")
ROUNDED = Kind("size rounded down")
NARROWER = Kind("narrower type")
ORDER = Kind("memory order weakened", "tsan")
DEPENDENCY = Kind("dependency dropped")
OPERATOR = Kind("operator changed", is_usual=True)
CONSTANT = Kind("constant changed", is_usual=True)

# A count of elements that a workspace or an array of scratch space is given.
COUNT = r"""(?:\.add<[^(]*>|Array<[^(]*> \w+|Scratch<[^(]*> \w+)\(\s*" *",\s*(%s)(?=[,)])""" % (
    r"(?:[^(),;]|\((?:[^()]|\([^()]*\))*\))+"
)

# Each pattern's first group is replaced. In the replacement, {} stands for that group.
EDITS = [
    (LOCK, r"^ +((?:const )?(?:\w+::)*(?:MutexLock|Pass|ReportLock) \w+(?:\(.*\))?;)", ""),
    (ORDER, r"memory_order_(acquire|release|acq_rel)", "relaxed"),
    (ORDER, r"\.load\(()\)", "std::memory_order_relaxed"),
    (ORDER, r"\.store\(\w+()\)", ", std::memory_order_relaxed"),
    (DEPENDENCY, r"\.(?:reads|writes) = \{([^{}]+)\}", ""),
    (SHORT, COUNT, "std::max<int64_t>(0, ({}) - 1)"),
    (SHORT, r"(?:Bytes|bytes|size\(\)|size|count|length|capacity|\bn)( \+ 1)\b", ""),
    (SHORT, r"\bmem(?:cpy|set|cmp|move)\([^;]*, ((?:sizeof )?[\w.()]+)\)[; ]", "{} - 1"),
    (SHORT, r"[(,] ?(\w+(?:_bytes|\.size\(\)))(?=\);)", "{} - 1"),
    (ROUNDED, COUNT, "({}) / 2 * 2"),
    (ROUNDED, r"( \+ \w+ - 1)\)", ""),
    (ROUNDED, r"std::(ceil)\b", "floor"),
    (ROUNDED, r" / \w+\)( \+ 1)\b", ""),
    (NARROWER, r"^ +(?:const )?(?:std::\w+<)?(double)\b", "float"),
    (NARROWER, r"^ +(?:const )?(?:std::\w+<)?u?int(64)_t\b", "16"),
    (NARROWER, r"(sizeof\([\w:<>]+\))", "({} / 2)"),
    (OPERATOR, r" ([<>])(?= )", "{}="),
    (OPERATOR, r" [<>](=) ", ""),
    (OPERATOR, r" (==)\s", "!="),
    (OPERATOR, r" (!=)\s", "=="),
    (OPERATOR, r" (&&)\s", "||"),
    (OPERATOR, r" (\|\|)\s", "&&"),
    (OPERATOR, r" (\+)=?\s", "-"),
    (OPERATOR, r" (-)=?\s", "+"),
    (OPERATOR, r"[ (](!)(?=\w)", ""),
    (OPERATOR, r"std::(min)\b", "max"),
    (OPERATOR, r"std::(max)\b", "min"),
    (CONSTANT, r"(?<![\w.'])(\d+)(?![\w.'])", "({} + 1)"),
    (CONSTANT, r"\b(true|false)\b", "!{}"),
]

# A statement that is dropped is of the first kind that fits it, or fits its function's name.
DROPS = [
    (Kind("fork step skipped"), "", r"fork|child|pause|resume"),
    (Kind("error swallowed"), r"^(?:\w+::)*(?:throw|\w*(?:fail|refuse|rethrow|report|expect))", ""),
    (Kind("notify dropped"), r"notify|wake_|alert_|\.post\(|publish\(|dispatch\(", ""),
    (Kind("wait dropped"), r"wait|join\(|\bsleep\(", ""),
    (DEPENDENCY, r"(?:reads|writes)\.push_back|blockers|readers|has_writer", ""),
    (Kind("cleanup skipped"), r"\bclose|free|release|unmap|reset|clear|erase|unpin|^delete ", ""),
    (Kind("statement dropped", is_usual=True), "", ""),
]

NESTED = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
# A call, an assignment or a throw, which may follow an `if`.
STATEMENT = re.compile(
    r"(?<=[;{}])\s*\n +(?:if " + NESTED + r"\s+)?"
    r"((?!return\b)(?:throw |delete |\+\+|--|\*?[\w:.\[\]>-]+(?:\(| [-+|]?= ))[^;{}]*;)"
)
# Assertions, and an operator's claims and sample inputs, are tests themselves.
CHECKS = (
    r"\b(?:TENSAN_DCHECK|static_assert)" + NESTED + ";"
    r"|\b[\w.()]*(?:assert_held|check_invariants)\(\);"
    r"|^\w[^;{]*(?:check_invariants\(|Claims&|Sampler&)[^;{]*\{\n(?:  .*\n|\n)*\}"
)
NOT_CODE = re.compile(
    r"//.*|/\*.*?\*/|^#.*|R\"(\w*)\((?s:.*?)\)\1\"|\"(?:\\.|[^\"\\])*\"|(?<!\d)'(?:\\.|[^'\\])+'"
    "|" + CHECKS,
    re.MULTILINE,
)
FUNCTION = re.compile(r"^[^\s}].*?([\w:~]+)\(", re.MULTILINE)


@dataclass(frozen=True)
class Mutant:
    path: str
    start: int
    end: int
    replacement: str
    kind: Kind
    function: str = field(compare=False)
    source: str = field(compare=False, repr=False)

    def line(self) -> int:
        return self.source.count("\n", 0, self.start) + 1

    def line_text(self) -> str:
        return self.source.split("\n")[self.line() - 1]

    def text(self) -> str:
        return self.source[:self.start] + self.replacement + self.source[self.end:]

    def diff(self) -> str:
        before, after = self.source.splitlines(True), self.text().splitlines(True)
        return "".join(difflib.unified_diff(before, after, f"a/{self.path}", f"b/{self.path}"))


def blank(match: re.Match[str]) -> str:
    """Keeps the length and the lines, and a string's quotes."""
    spaces = re.sub(r"[^\n]", " ", match[0])
    return f'"{spaces[2:]}"' if match[0].startswith('"') else spaces


def find_mutants(path: str, source: str) -> Iterator[Mutant]:
    code = NOT_CODE.sub(blank, source)
    functions = [(match.start(), match[1]) for match in FUNCTION.finditer(code)]

    def function_at(offset: int) -> str:
        return next((name for start, name in reversed(functions) if start <= offset), "")

    def mutant(kind: Kind, match: re.Match[str], replacement: str) -> Mutant:
        start, end = match.span(1)
        return Mutant(path, start, end, replacement, kind, function_at(start), source)

    for kind, pattern, replacement in EDITS:
        for match in re.finditer(pattern, code, re.MULTILINE):
            yield mutant(kind, match, replacement.format(source[slice(*match.span(1))]))
    for match in STATEMENT.finditer(code):
        function = function_at(match.start(1))
        kind = next(
            kind
            for kind, statement, name in DROPS
            if re.search(statement, match[1]) and re.search(name, function)
        )
        yield mutant(kind, match, "{}")
