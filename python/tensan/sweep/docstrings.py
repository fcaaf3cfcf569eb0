"""Learns a function's parameters from its signature and its docstring.

It reads the styles of numpydoc, Google, Sphinx, f2py, Cython and pybind11.
"""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Iterator

from tensan.sweep import formulas
from tensan.sweep.functions import Kind, Parameter, Shape

_LONGEST_DOCSTRING = 100_000
_GUESSED_ARGUMENTS = 4
_MOST_MENTIONED = 24

# In order: a type that names several kinds is tried as the first most often.
_KIND_WORDS = {
    Kind.CALLBACK: r"call-?back|callable|\bfunction\b",
    Kind.ARRAY: r"array|tensor|matrix|vector|buffer|memoryview|\[[:, 1]+\]",
    Kind.SEQUENCE: r"tuple|sequence|\blist\b|iterable",
    Kind.FLAG: r"\bbool",
    Kind.INTEGER: r"\b(u?int(eger|\d*)s?|long|s?size_t|py_ssize_t|supportsint|supportsindex)\b",
    Kind.REAL: r"\b(float\d*|double|real|scalar|number|supportsfloat)\b",
    Kind.COMPLEX: r"\bcomplex",
    Kind.TEXT: r"\b(str|string|bytes|char|character|literal)\b|['\"]\w+['\"]",
    Kind.DTYPE: r"^\W*(class\W+)?(\w+\.)?dtype|data-type",
}
_KIND_OF_DEFAULT = {
    bool: Kind.FLAG,
    int: Kind.INTEGER,
    float: Kind.REAL,
    complex: Kind.COMPLEX,
    str: Kind.TEXT,
    tuple: Kind.SEQUENCE,
    list: Kind.SEQUENCE,
}
_F2PY_DTYPES = dict(
    zip("fdFDilqb", "float32 float64 complex64 complex128 int32 int64 int64 int8".split())
)
_ENTRIES = [
    re.compile(r"(?P<names>\w+(?:, ?\w+)*) ?:(?: +(?P<type>.*))?"),  # a, b : type
    re.compile(r"(?P<names>\w+) ?\((?P<type>.*?)\) ?:(?P<text>.*)"),  # a (type): text
    re.compile(r":param (?:(?P<type>.*) )?(?P<names>\w+):(?P<text>.*)"),
    re.compile(r":type (?P<names>\w+):(?P<type>.*)"),
]
_ROWS_BY_COLUMNS = re.compile(r"\b(\w{1,6})-by-(\w{1,6})\b")
_STRUCTURE = re.compile(r"(?i)\b(schur|hessenberg|triangular|orthogonal|unitary|orthonormal)\b")
_LATER_SECTION = re.compile(r"(?m)^\s*(Returns?|Yields|Raises|Examples?|Notes|See Also):*\s*$")


def quoted_words(text: str) -> list[str]:
    """Words that may be an option's values. None of them can be a path or a command line."""
    return list(dict.fromkeys(re.findall(r"""['"]([A-Za-z0-9][\w-]{0,23})['"]""", text)))


def _split(text: str, brackets: str = "([{") -> list[str]:
    """Splits at the commas that are outside brackets."""
    closers = brackets.translate(str.maketrans("([{", ")]}"))
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in brackets) - (letter in closers)
        if letter == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts if part.strip()]


def _parenthesised(text: str) -> Iterator[str]:
    """The contents of each outermost pair of parentheses."""
    depth = start = 0
    for index, letter in enumerate(text):
        if letter == "(":
            start, depth = start if depth else index + 1, depth + 1
        elif letter == ")" and depth > 0:
            depth -= 1
            if depth == 0:
                yield text[start:index]


def _note_default(parameter: Parameter, value: object) -> None:
    kind = _KIND_OF_DEFAULT.get(type(value))
    if kind is not None and kind not in parameter.kinds:
        parameter.kinds.append(kind)
    if type(value) in (str, int, float) and isinstance(value, (str, int, float)):
        parameter.choices.append(value)
    parameter.has_computed_default |= value is None or (type(value) is int and value == -1)


def _note_default_text(parameter: Parameter, text: str) -> None:
    try:
        _note_default(parameter, ast.literal_eval(text.strip()))
    except (SyntaxError, ValueError, TypeError, RecursionError):
        parameter.has_computed_default = True
        parameter.default_formula = formulas.parse(text)


def _note_type(parameter: Parameter, text: str) -> None:
    parameter.type_text += " " + text
    kinds = [kind for kind, words in _KIND_WORDS.items() if re.search(words, text.lower())]
    if Kind.ARRAY in kinds and not re.search(r" or |\||Union", text):
        is_many = re.match(r"(?i)\W*(tuple|sequence|list)(\[| of)", text)
        kinds = [Kind.SEQUENCE if is_many else Kind.ARRAY]  # Other words describe the elements.
    parameter.kinds = list(dict.fromkeys(kinds + parameter.kinds))
    if Kind.ARRAY not in kinds:
        parameter.choices += quoted_words(text)
        for members in re.findall(r"\{(.*?)\}|Literal\[(.*?)\]", text):
            numbers = re.findall(r"(?<![\w'\".])-?\d{1,3}(?![\w'\".])", "".join(members))
            parameter.choices += map(int, numbers)
    elif code := re.search(r"array\('(\w)'\)", text):
        parameter.dtype = _F2PY_DTYPES.get(code[1])
    elif name := re.search(r"(float|complex|int)(8|16|32|64|128)", text):
        parameter.dtype = name[0]


def _note_shapes(parameter: Parameter, text: str) -> None:
    is_f2py = "with bounds" in text
    for contents in _parenthesised(text.partition("with bounds")[2] if is_f2py else text):
        axes = _split(contents.replace("`", ""))
        if not is_f2py and axes and axes[0] in ("*", "...", "…"):
            parameter.is_batched, axes = True, axes[1:]
        shape: Shape = tuple(map(formulas.parse, axes))
        is_prose = not is_f2py and any(axis is None or len(axis) > 20 for axis in shape)
        if shape and not is_prose and "optional" not in shape and shape not in parameter.shapes:
            parameter.shapes.append(shape)


def _note_entry(parameter: Parameter, type_text: str, text: str) -> None:
    _note_type(parameter, type_text)
    if default := re.search(r"Default:? +`*([^`\n]+?)`*\.?$", text, re.MULTILINE):
        _note_default_text(parameter, default[1])
    if Kind.ARRAY in parameter.kinds or not parameter.kinds:
        _note_shapes(parameter, type_text)
        for phrase in re.findall(r"(?:shape|size)[^.(]{0,20}(\(.*?\))[`\s.,]", text + " "):
            _note_shapes(parameter, phrase)
        if sizes := _ROWS_BY_COLUMNS.search(text):
            _note_shapes(parameter, "({}, {})".format(*sizes.groups()))
        if structure := _STRUCTURE.search(text):
            parameter.structure = structure[0]
        if parameter.shapes and not parameter.kinds:
            parameter.kinds = [Kind.ARRAY]
    if Kind.ARRAY not in parameter.kinds[:1]:
        parameter.choices += quoted_words(text)


def _entries(docstring: str) -> Iterator[tuple[str, str, str]]:
    """Gives each parameter's name, type and description."""
    lines = _LATER_SECTION.split(docstring)[0].splitlines()
    for number, line in enumerate(lines):
        match = next(filter(None, (form.fullmatch(line.strip()) for form in _ENTRIES)), None)
        if match is None:
            continue
        text = [match.groupdict().get("text") or ""]
        indent = len(line) - len(line.lstrip())
        for later in lines[number + 1:]:
            if later[: indent + 1].strip():
                break
            text.append(later.strip())
        for name in match["names"].split(","):
            yield name.strip(), match["type"] or "", "\n".join(text)


def _from_signature(function: Callable[..., object]) -> list[Parameter] | None:
    try:
        declared = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    if declared and all(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in declared):
        return None
    parameters = []
    for each in declared:
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        parameter = Parameter(
            each.name,
            is_required=each.default is each.empty,
            is_positional_only=each.kind is each.POSITIONAL_ONLY,
            is_keyword_only=each.kind is each.KEYWORD_ONLY,
        )
        if each.annotation is not each.empty:
            _note_type(parameter, inspect.formatannotation(each.annotation).strip("'"))
        _note_default(parameter, each.default)
        parameters.append(parameter)
    return parameters


def _from_first_lines(name: str, docstring: str) -> list[Parameter] | None:
    """Reads a line such as `x,info = solve(a,b,[lower])` or `solve(a: Tensor, *, out=None)`."""
    start = rf"(?m)^\s*(?:\d\. )?(?:[\w, ]+= *)?(?:\w+\.)*{re.escape(name)}(?=\()"
    call = re.search(start, "\n".join(docstring.splitlines()[:6]))
    inside = next(_parenthesised(docstring[call.end():]), None) if call else None
    if inside is None:
        return None
    # Brackets that follow no type enclose optional arguments.
    optional = re.search(r"(^|,)\s*\[|\[\s*,", inside) if ":" not in inside else None
    words = _split(inside[: optional.start()] if optional else inside)
    required = len(words)
    if optional:
        words += _split(re.sub(r"[][]", ",", inside[optional.start():]))
    parameters: list[Parameter] = []
    for index, word in enumerate(words):
        match = re.fullmatch(r"(?s)(?:([^=:]*[\s\]]))?(\w+)\s*(?::([^=]*))?(?:=(.*))?", word)
        if match is None:
            continue
        parameter = Parameter(
            match[2],
            is_required=index < required and match[4] is None,
            is_positional_only="/" in words[index:],
            is_keyword_only=any(earlier.startswith("*") for earlier in words[:index]),
        )
        _note_type(parameter, match[1] or match[3] or "")
        if match[4] is not None:
            _note_default_text(parameter, match[4])
        parameters.append(parameter)
    return parameters or (None if words else [])


def parameters_of(name: str, function: Callable[..., object]) -> list[Parameter]:
    """Without any signature, it gives a few optional parameters, for the search to try."""
    docstring = getattr(function, "__doc__", None)
    docstring = docstring[:_LONGEST_DOCSTRING] if isinstance(docstring, str) else ""
    parameters = _from_signature(function)
    if parameters is None:
        parameters = _from_first_lines(name, docstring)
    if parameters is None:
        return [
            Parameter(f"x{index + 1}", is_required=index == 0, is_positional_only=True)
            for index in range(_GUESSED_ARGUMENTS)
        ]
    by_name = {parameter.name: parameter for parameter in parameters}
    for entry, type_text, text in _entries(inspect.cleandoc(docstring)):
        if entry in by_name:
            _note_entry(by_name[entry], type_text, text)
    for parameter in parameters:
        parameter.choices = list(dict.fromkeys(parameter.choices))
        if Kind.TEXT in parameter.kinds:
            parameter.mentioned = quoted_words(docstring)[:_MOST_MENTIONED]
    return parameters
