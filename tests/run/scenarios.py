"""Tests that are short C++ scripts, played under `tensan run` with simulated threads and time.

scenario_support/simulation.h has their vocabulary. A class's scripts are built as one program.

A comment at the end of a script's line is the label of a stack in the last finding, which must lead
to that line. `// reported` stands for the finding's own stack.

In messages, thread IDs become names: T1 is thread 1, P0 the first process's main thread, P1 that of
its child, and so on. Addresses become ADDRESS.
"""

import functools
import pathlib
import re
import subprocess
import tempfile

from harness import RunTest, compiler_for

SUPPORT = pathlib.Path(__file__).with_name("scenario_support")
WARNINGS = {"env-race", "mixed-openmp"}
HEADERS = "dlfcn errno pthread sched signal simulation stdlib".split()

BUILT = tempfile.TemporaryDirectory()


@functools.cache
def library(name, source, *flags):
    """Builds a file of scenario_support, and returns the library's path."""
    path = f"{BUILT.name}/{name}.so"
    command = [compiler_for("gcc", flags), "-shared", "-fPIC", SUPPORT / source, "-o", path, *flags]
    subprocess.run(command, check=True)
    return path


def scenario(script, *findings, each=(None,), **expected):
    """Makes a test of the script. With `each`, it is played with each item in place of its %s."""
    scripts = [script if item is None else script % item for item in each]
    return table([(text, findings, expected) for text in scripts])


def outputs(script, prints_by_item, *findings, **expected):
    """As `scenario`, where each item makes the script print something different."""
    rows = prints_by_item.items()
    return table([(script % item, findings, {**expected, "prints": text}) for item, text in rows])


def table(rows):
    def test(self):
        for script, findings, expected in rows:
            with self.subTest(script):
                self.play(script, findings, **expected)

    test.scripts = [script for script, *_ in rows]
    return test


class Scenarios(RunTest):
    PRELUDE = ""

    @classmethod
    def link_flags(cls):
        return []

    @classmethod
    def setUpClass(cls):
        cls.scripts = [text for test in vars(cls).values() for text in getattr(test, "scripts", [])]
        source = pathlib.Path(BUILT.name, f"{cls.__name__}.cpp")
        source.write_text(
            "".join(f"#include <{name}.h>\n" for name in HEADERS)
            + cls.PRELUDE
            + "int main(int, char **argv) { play(argv); }\nconst Action scripts[] = {\n"
            + "".join(f'[] {{\n#line 1 "script"\n{script}\n}},\n' for script in cls.scripts)
            + "};\n"
        )
        cls.player = source.with_suffix("")
        flags = [*cls.link_flags(), library("simulation", "simulation.c")]
        command = [compiler_for("g++", flags), "-g1", "-w", f"-I{SUPPORT}", source, *flags]
        subprocess.run([*command, "-o", cls.player], check=True)

    def play(self, script, findings, prints="", skip="", suppress="", halts=True, is_early=False):
        """Each of `findings` has the fields to compare. With `is_early`, the script is played in a
        library's constructor, before the checker's own."""
        marks = {
            "" if label == "reported" else label: number
            for number, line in enumerate(script.split("\n"), 1)
            if (label := line.partition("// ")[2])
        }
        (self.folder / "known").write_text(suppress and f"{suppress}:*")
        options = f"suppressions=known:halt_on_error={halts:d}" + ":symbolizer=none" * (not marks)
        result = self.check(
            self.player,
            str(self.scripts.index(script)),
            *["early"] * is_early,
            flags=["--timeout", "30", *["--skip", skip] * bool(skip)],
            env={"TENSAN_OPTIONS": options},
        )
        introduction = r"@(\d+)=(\w+) "
        names = dict(re.findall(introduction, result.stdout))
        output = re.sub(introduction, "", result.stdout).strip()
        kinds = [finding["kind"] for finding in findings]
        status = 66 if set(kinds) - WARNINGS else 0
        self.assertEqual(
            (result.kinds, output, result.returncode), (kinds, prints, status), result.stderr
        )
        for found, wanted in zip(result.findings, findings):
            text = re.sub(r"(?<=thread )\d+", lambda id: names.get(id[0], id[0]), found["message"])
            found["message"] = re.sub(r"0x\w+", "ADDRESS", text).replace(f"{BUILT.name}/", "")
            found["labels"] = [stack["label"] for stack in found["stacks"]]
            self.assertEqual({field: found.get(field) for field in wanted}, wanted)
        if marks:
            lines = {stack["label"]: script_line(stack) for stack in result.findings[-1]["stacks"]}
            self.assertEqual({label: lines.get(label) for label in marks}, marks, result.stderr)


def script_line(stack):
    frames = (frame for frame in stack["frames"] if frame.get("file", "").endswith("script"))
    return next(frames, {}).get("line")
