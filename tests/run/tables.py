"""Tests that are tables of cases: a few lines of C, and everything that `tensan run` says of them.

A table becomes one program, which is run once for each case. It goes on after an error. The cases
can use fakes/program.h, and call libraries that are made from fakes/blas.h.
"""

import pathlib
import re
import subprocess

from harness import RunTest, compiler_for

FAKES = pathlib.Path(__file__).with_name("fakes")
CLOSING_LINE = re.compile(
    r"(\d+) BLAS or LAPACK calls? checked, (\d+) calls? unchecked( \(.*\))?, (\d+) arrays? of"
)
# These make the checker take a library for a BLAS.
SIGNS = "dgemm_ zgemm_ "


class Case:
    """`findings` are as summarise() gives them, and the counts are those of the closing line.

    `stacks` maps each label of the first finding's stacks to the statement that the stack blames.
    `output` is what the program prints, and `flags` are for `tensan run`. Any other keyword sets an
    environment variable.
    """

    def __init__(self, code, *findings, checked=1, unchecked="0", unknown=0, **more):
        self.code = code
        self.findings = list(findings)
        self.counts = (checked, unchecked, unknown)
        self.output = more.pop("output", "")
        self.flags = more.pop("flags", "").split()
        self.stacks = more.pop("stacks", None)
        self.env = more


def short(argument, count, available, *remarks, unit="doubles", size=8):
    """The finding for a short array. `argument` is such as "cblas_dasum argument 2 (x)"."""
    needs = f"needs {count} {unit} ({count * size} bytes); {available} bytes are available"
    return " | ".join([f"blas-short-array: {argument} {needs}", *remarks])


def short_sum(count, available, *remarks):
    unit = "double" if count == 1 else "doubles"
    return short("cblas_dasum argument 2 (x)", count, available, *remarks, unit=unit)


FREED_SUM = "blas-freed-array: cblas_dasum argument 2 (x) is memory that has been freed"
SHORT_BGEMM = short("bgemm argument 12 (c)", 1, 1, unit="16-bit float", size=2)


def summarise(finding):
    """Gives the kind and the message on one line, without the scalars, addresses and thread ids."""
    message = re.sub(r"\n  called with .*", "", finding["message"]).replace("\n  ", " | ")
    message = re.sub(r"0x\w+|(?<=thread )\d+", "N", message)
    severity = "warning " if finding["severity"] == "warning" else ""
    return f"{severity}{finding['kind']}: {message}"


class TableTest(RunTest):
    def common_flags(self):
        linker = f"-Wl,--no-as-needed,-z,lazy,-rpath,{self.folder}"
        return ["-w", "-fno-builtin", f"-I{FAKES}", linker]

    def library(self, name, routines="", *flags, source=""):
        """Builds NAME.so, and returns its path. `routines` are names between spaces."""
        definitions = "".join(f"ROUTINE({routine})\n" for routine in routines.split())
        text = f'#include "blas.h"\n{definitions}{source}\n'
        options = ["-shared", "-fPIC", *self.common_flags(), f"-Wl,-soname,{name}.so"]
        return self.build(f"{name}.so", text, *options, *flags)

    def build_table(self, codes, *flags, routines="", prelude="", compiler="gcc"):
        """Builds ./table, and returns the lines of its source.

        It is linked with `flags`, and with a BLAS that has `routines`, if any.
        """
        lines = ['#include "program.h"', *(f"long {name}();" for name in routines.split())]
        lines += prelude.splitlines()
        for number, code in enumerate(codes):
            lines.append(f"static void case_{number}(void) {{")
            lines += re.split(r"(?<=;) |\n", code + ";") + ["}"]
        functions = ", ".join(f"case_{number}" for number in range(len(codes)))
        lines.append(f"static void (*cases[])(void) = {{{functions}}};")
        lines.append("int main(int argc, char **argv) { cases[atoi(argv[1])](); }\n")
        (self.folder / "table.c").write_text("\n".join(lines))
        libraries = [self.library("blas", SIGNS + routines)] if routines else []
        command = [compiler_for(compiler, flags), "-g", "table.c", "-o", "table", "-rdynamic"]
        command += ["-D_GNU_SOURCE", *self.common_flags()]
        subprocess.run([*command, *flags, *libraries], cwd=self.folder, check=True)
        return lines

    def verify(self, cases, *flags, options=(), **more):
        lines = self.build_table([case.code for case in cases], *flags, **more)
        for number, case in enumerate(cases):
            with self.subTest(case.code, flags=[*flags, *case.flags], **case.env):
                settings = f"halt_on_error=0:stack_trace_depth={1 if case.stacks else 0}"
                env = {"TENSAN_OPTIONS": settings, **case.env}
                result = self.check("./table", str(number), env=env, flags=[*options, *case.flags])
                self.compare(case, result, lines)

    def compare(self, case, result, lines):
        self.maxDiff = None
        self.assertEqual(result.stdout, case.output, result.stderr)
        self.assertEqual(list(map(summarise, result.findings)), case.findings, result.stderr)
        has_error = any(not finding.startswith("warning") for finding in case.findings)
        self.assertEqual(result.returncode, 66 if has_error else 0, result.stderr)
        if "BLAS and LAPACK calls were not checked" not in result.stderr:
            checked, unchecked, names, unknown = CLOSING_LINE.search(result.stderr).groups("")
            self.assertEqual((int(checked), unchecked + names, int(unknown)), case.counts)
        for finding in result.findings:
            if "argument" in finding:
                named = rf"(?i)^\w*{finding['routine']}\w* argument \d+ \({finding['argument']}\)"
                self.assertRegex(finding["message"], named)
        if case.stacks:
            blamed = {
                stack["label"]: lines[frame["line"] - 1].strip(" ;")
                for stack in result.findings[0]["stacks"]
                for frame in stack["frames"][:1]
                if frame.get("file", "").endswith("table.c")
            }
            self.assertEqual(blamed, case.stacks, result.stderr)
