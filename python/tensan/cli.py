"""The commands that the `tensan` program hands to Python."""

from __future__ import annotations

import argparse
import math
import os
import pathlib
import sys

from tensan import notebook
from tensan.program import UsageError
from tensan.sweep import command

BAD_USAGE = 2


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _add_sweep(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Calls the public functions of Python modules with awkward arguments, under the checker, "
        "and writes a short script for each fault. It runs the modules' code with your permissions."
    )
    parser.epilog = "example: tensan sweep --seconds 600 scipy.linalg"
    add = parser.add_argument
    add("modules", nargs="+", metavar="MODULE", help="a module, or one function in a module")
    add("--json", type=pathlib.Path, metavar="FILE", help="write one line of JSON for each fault")
    add(
        "--out",
        type=pathlib.Path,
        metavar="DIR",
        default="tensan-sweep",
        help="the folder for the scripts (default: %(default)s)",
    )
    add("--seconds", type=_seconds, metavar="N", default=120, help="default: %(default)s")
    add("--seed", type=int, metavar="N", default=0, help="chooses the calls (default: 0)")
    add(
        "--jobs",
        type=_count,
        metavar="N",
        default=min(len(os.sched_getaffinity(0)), 8),
        help="worker processes (default: one for each CPU, up to 8)",
    )
    parser.set_defaults(run=command.sweep)


def _add_kernel(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Adds a Jupyter kernel that runs this Python under the checker, and shows each finding "
        "under the cell that caused it."
    )
    add = parser.add_argument
    add("--name", default="tensan", help="the kernel's name (default: %(default)s)")
    add("--heap", choices=("canary", "guard", "off"), default="canary", help="as for tensan run")
    add(
        "--sys-prefix",
        action="store_true",
        help="add it to this Python environment, and not for the current user",
    )
    parser.set_defaults(run=notebook.install)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tensan")
    commands = parser.add_subparsers(required=True, metavar="{sweep,kernel}")
    _add_sweep(commands.add_parser("sweep"))
    _add_kernel(commands.add_parser("kernel"))
    arguments = vars(parser.parse_args())
    try:
        return int(arguments.pop("run")(**arguments))
    except (UsageError, OSError) as error:
        print(f"tensan: {error}", file=sys.stderr)
        return BAD_USAGE
