"""Finds a module's public functions. This runs in a worker, since it imports the module."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import inspect
import os
import re
import sys
import sysconfig
import types
from collections.abc import Callable

from tensan.program import UsageError
from tensan.sweep import docstrings
from tensan.sweep.functions import Function, Parameter

_C_FUNCTION = ctypes.CFUNCTYPE(None).__mro__[1]  # The base of every ctypes function.

# Words in the name or the type of a parameter that reaches outside the process.
_OUTSIDE = re.compile(
    r"(file|path|dir|folder|directory|directories)(name|like)?s?|fname|fp|fh|fid|fd|url|uri"
    r"|host(name)?|address|socket|cmd(line)?|commands?|shell|executable|program|script|argv"
    r"|pid|pgid|uid|gid|signum"
)


def _has_outside_name(parameter: Parameter) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", parameter.name)
    words += re.findall(r"[A-Za-z]+", parameter.type_text)
    return any(_OUTSIDE.fullmatch(word.lower()) for word in words)


def _has_outside_text(function: Callable[..., object], parameter: Parameter) -> bool:
    """Whether the description of a parameter with a plain name starts by calling it a path."""
    docstring = function.__doc__ if isinstance(function.__doc__, str) else ""
    start = rf"(?im)^\s*(:param )?{re.escape(parameter.name)} ?(\(.*\))?:(.*\n)?"
    noun = r"(path|file ?name|name of (the|a) file|directory|folder|url|shell command|command)\b"
    return re.search(rf"{start}\s*((the|an?) )?(\w+ )?{noun}", docstring) is not None


def reaches_outside(function: Callable[..., object], parameters: list[Parameter]) -> bool:
    return any(_has_outside_name(each) or _has_outside_text(function, each) for each in parameters)


def _is_own(module: types.ModuleType, name: str, value: object) -> bool:
    """False for a function that the module has imported for its own use."""
    owner = getattr(value, "__module__", None)
    if not isinstance(owner, str) or name in getattr(module, "__all__", ()):
        return True
    package = owner.partition(".")[0]
    if package.lstrip("_") == module.__name__.partition(".")[0].lstrip("_"):
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    is_standard = file.startswith(os.path.join(sysconfig.get_path("stdlib"), "lib-dynload"))
    return package not in sys.modules or (file.endswith(".so") and not is_standard)


def _is_function(value: object) -> bool:
    # A bare ctypes function checks nothing, so any wrong argument would crash it.
    if isinstance(value, (type, _C_FUNCTION)) or not callable(value):
        return False
    return (
        inspect.isroutine(value)
        or hasattr(value, "__wrapped__")
        or type(value).__name__ in ("fortran", "ufunc", "partial", "nb_func")
    )


def _libraries(function: Callable[..., object], parameters: list[Parameter]) -> list[str]:
    """PyTorch is tried only if the module has imported it, since that takes seconds."""
    text = str(function.__doc__) + "".join(each.type_text for each in parameters)
    has_numpy = importlib.util.find_spec("numpy") is not None
    if "torch" not in sys.modules:
        if not has_numpy:
            raise UsageError(f"the sweep needs NumPy; install it for {sys.executable}")
        return ["numpy"]
    if not has_numpy or re.search(r"Tensor|torch", text):
        return ["torch"]
    return ["numpy"] if re.search(r"ndarray|array_like|array\('", text) else ["numpy", "torch"]


def _import(name: str) -> tuple[types.ModuleType, str | None]:
    """Gives the module, and the function's name if `name` ends with one."""
    if not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"{name!r} is not the name of a module, such as scipy.linalg")
    try:
        return importlib.import_module(name), None
    except ModuleNotFoundError as error:
        parent, _, last = name.rpartition(".")
        if error.name == name and callable(getattr(sys.modules.get(parent), last, None)):
            return sys.modules[parent], last
        raise UsageError(f"{sys.executable} cannot import {name}: {error}") from None
    except (Exception, SystemExit) as error:
        raise UsageError(f"importing {name} failed: {type(error).__name__}: {error}") from None


def functions_of(name: str, local_folder: str) -> list[Function]:
    """`local_folder` is the one that has been added to sys.path."""
    module, only = _import(name)
    module_name = name.rpartition(".")[0] if only else name
    top = getattr(sys.modules[name.partition(".")[0]], "__file__", None) or ""
    is_local = local_folder in (os.path.dirname(top), os.path.dirname(os.path.dirname(top)))
    functions = []
    for member in [only] if only else sorted(dir(module)):
        if member.startswith("_") and not only:
            continue
        try:
            value = getattr(module, member)
        except Exception:  # A lazy attribute may lack what it needs.
            continue
        if not only and not (_is_function(value) and _is_own(module, member, value)):
            continue
        parameters = docstrings.parameters_of(member, value)
        function = Function(module_name, member, parameters, _libraries(value, parameters))
        function.folder = local_folder if is_local else None
        if not parameters:
            function.skipped_for = "having no parameters"
        if reaches_outside(value, parameters):
            function.skipped_for = "taking a path or a command"
        functions.append(function)
    return functions
