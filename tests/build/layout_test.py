"""ci/lib/check_layout.py accepts a tree that depends one way, and names each kind of breach."""

import pathlib
import subprocess
import sys
import tempfile
import unittest

SCRIPT = pathlib.Path(__file__).parents[2] / "ci/lib/check_layout.py"
TREE = {
    "layout.def": 'TENSAN_FOLDER("low", kOrdinary)\nTENSAN_FOLDER("low/a", kOrdinary)\n'
    'TENSAN_FOLDER("low/b", kOrdinary)\nTENSAN_FOLDER("high", kOrdinary)\n'
    'TENSAN_FILE("low", "a.h", kGlue)\n',
    "low/low.h": "",
    "low/low.cpp": '#include "tensan/low/b/b.h"\n',
    "low/a/a.h": '#include "tensan/low/low.h"\n',
    "low/b/b.h": '#include "tensan/low/a/a.h"\n',
    "high/high.h": '#include "tensan/low/b/b.h"\n',
}


def check(changes):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {**TREE, **changes}.items():
            if text is not None:
                pathlib.Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                pathlib.Path(folder, name).write_text(text)
        result = subprocess.run([sys.executable, SCRIPT, folder], capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


class LayoutTest(unittest.TestCase):
    def test_a_tree_that_depends_one_way_passes(self):
        self.assertEqual(check({}), (0, ""))

    def test_each_breach_is_named(self):
        for changes, complaint in [
            ({"low/low.cpp": '#include "tensan/high/high.h"\n'}, "low/low.cpp:1: low may not"),
            ({"low/a/a.cpp": '#include "tensan/low/b/b.h"\n'}, "low/a may not include low/b"),
            ({"low/low.h": '#include "tensan/low/a/a.h"\n'}, "low may not include low/a"),
            ({"new/new.h": ""}, "new: this folder is not in layout.def"),
            ({"high/high.h": None}, "the folder high has no sources"),
            ({"low/a/a.h": None, "low/a/renamed.h": ""}, "expected one a.h under low, found 0"),
        ]:
            status, output = check(changes)
            self.assertEqual(status, 1)
            self.assertIn(complaint, output)
