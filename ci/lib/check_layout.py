"""Checks that the source folders depend one way, as src/tensan/layout.def lists them.

Usage: check_layout.py SOURCE_FOLDER
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

SOURCE_SUFFIXES = {".cpp", ".h", ".def", ".inc", ".S"}
COMPILED_SUFFIXES = {".cpp", ".S"}


def list_sources(root: Path) -> list[PurePosixPath]:
    """Every source in a folder. The few at the top are umbrella headers and the table."""
    return sorted(
        PurePosixPath(path.relative_to(root))
        for path in root.rglob("*")
        if path.suffix in SOURCE_SUFFIXES and path.parent != root
    )


def compare_with_tree(
    table: str, folders: list[str], sources: list[PurePosixPath]
) -> Iterator[str]:
    present = {str(source.parent) for source in sources}
    for folder in sorted(present - set(folders)):
        yield f"{folder}: this folder is not in layout.def"
    for folder in sorted(set(folders) - present):
        yield f"layout.def: the folder {folder} has no sources"
    for folder, name in re.findall(r'(?m)^TENSAN_FILE\("(.+?)", "(.+?)"', table):
        count = sum(source.parts[0] == folder and source.name == name for source in sources)
        if count != 1:
            yield f"layout.def: expected one {name} under {folder}, found {count}"


def check_includes(root: Path, folders: list[str], source: PurePosixPath) -> Iterator[str]:
    own = str(source.parent)
    allowed = set(folders[: folders.index(own) + 1])
    if source.suffix in COMPILED_SUFFIXES:
        allowed.update(folder for folder in folders if folder.startswith(own + "/"))
    for number, line in enumerate((root / source).read_text().splitlines(), start=1):
        included = re.match(r'#include "tensan/(.+)"', line)
        if included is None or included[1] == "layout.def":
            continue
        if str(PurePosixPath(included[1]).parent) not in allowed:
            yield f"{source}:{number}: {own} may not include {included[1]}"


def main(root: Path) -> int:
    table = (root / "layout.def").read_text()
    folders = re.findall(r'(?m)^TENSAN_FOLDER\("(.+?)"', table)
    sources = list_sources(root)
    problems = list(compare_with_tree(table, folders, sources))
    for source in sources:
        if str(source.parent) in folders:
            problems.extend(check_includes(root, folders, source))
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
