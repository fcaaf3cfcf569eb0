"""The manual's tables of options and kinds say what the code does."""

import os
import pathlib
import re
import subprocess
import unittest

ROOT = pathlib.Path(__file__).parents[2]


def table_with(heading):
    """The rows of that table in the reference, as lists of cells, without their links' targets."""
    page = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", (ROOT / "docs/reference.md").read_text())
    rows = re.search(rf"(?m)^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", page)[1].splitlines()
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]


class ManualTest(unittest.TestCase):
    maxDiff = None

    def test_every_option_is_listed_with_its_default(self):
        listing = subprocess.run(
            [os.environ["TENSAN"], "--version"],
            env={**os.environ, "TENSAN_OPTIONS": "help=1"},
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        defaults = dict(re.findall(r"(?m)^  (\w+)=(.*)$", listing))
        defaults["help"] = "0"
        documented = {
            key: default.strip("`")
            for keys, default, _ in table_with("Key")
            for key in re.findall(r"`(\w+)`", keys)
        }
        self.assertEqual(documented, defaults)

    def test_every_kind_is_listed_with_its_severity_meaning_and_cure(self):
        source = re.sub(r'"\s+"', "", (ROOT / "src/tensan/findings/kinds.def").read_text())
        kinds = re.findall(r'TENSAN_KIND\(\w+, "(.+?)", k(\w+), \w+,\s+"(.*)",\s+"(.*)"\)', source)
        self.assertEqual(len(kinds), source.count("\nTENSAN_KIND("))
        self.assertEqual(table_with("Kind"), sorted([f"`{name}`", *rest] for name, *rest in kinds))
