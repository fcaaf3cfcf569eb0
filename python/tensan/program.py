"""Builds the commands that start Python under `tensan run`."""

from __future__ import annotations

import importlib.metadata
import os
import pathlib
import shutil
import sys


class UsageError(Exception):
    """A problem that the user can cure. Its message says how."""


def tensan() -> str:
    """The path of the `tensan` program that belongs to this package."""
    if given := os.environ.get("TENSAN_PROGRAM"):
        return given
    try:
        files = importlib.metadata.files("tensan") or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.name == "tensan" and os.path.isfile(path := str(file.locate())):
            return os.path.abspath(path)
    if found := shutil.which("tensan"):
        return os.path.abspath(found)
    raise UsageError("the tensan program is missing; install tensan again, with pip")


def python_calling(module: str) -> list[str]:
    """A command that calls main() of one of our modules, even if the package is not installed."""
    start = (
        "import sys; del sys.path[:sys.path[0] == '']; sys.path.insert(0, sys.argv.pop(1)); "
        f"import {module} as start; del sys.path[0]; start.main()"
    )
    return [sys.executable, "-c", start, str(pathlib.Path(__file__).parents[1])]


def with_options(**options: str) -> str:
    """A value for TENSAN_OPTIONS. The user's own settings there come later, and so win."""
    settings = []
    for name, value in options.items():
        quote = "'" if '"' in value else '"'
        if quote in value:
            raise UsageError(f"{name} cannot have both kinds of quotation mark: {value}")
        settings.append(f"{name}={quote}{value}{quote}")
    return ":".join(filter(None, [*settings, os.environ.get("TENSAN_OPTIONS")]))
