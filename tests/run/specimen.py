"""Usage: specimen.py SOURCE [CASE_TO_LEAVE_OUT...]

Builds one of sanitizers/specimens/programs and checks what $TENSAN run makes of it. Comments at its
top say how:

  expect [CASE...]: KIND [FIELD=VALUE...] [| PATTERN]   The finding, and what its report must say.
                                                        With FIXED=1 the program must be silent.
  expect [CASE...]: nothing                             A correct program.
  expect [CASE...]: sanitizer | PATTERN                 The report is a sanitizer's own.
  build: COMPILER [FLAG...] [, VARIANT]                 Each of these is tried.
  plugin NAME: COMPILER [FLAG...] [, VARIANT]           Also built, as NAME.so.
  libs: FLAG...
  env: NAME=VALUE...
  flags [CASE...]: FLAG...                              For `tensan run`.
  waits: REASON                                         Its cases sleep, so they run together.
                                                        A run stops at its first warning.
In Python, a line that starts with `#   ` continues the one before.

For another processor, $TENSAN_EMULATOR is the command that runs its programs, and $TENSAN_CROSS_CXX
the one that builds them. Only the plain builds are tried there.
"""

import concurrent.futures
import json
import os
import pathlib
import re
import shlex
import subprocess
import sys
import tempfile
import unittest

from harness import CHECKER, TENSAN, compiler_for, reference_blas, run_until_warning
from optional import exit_status, require

COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"}
LIBRARIES = {
    "with the reference libraries": lambda: [reference_blas(), require("reference_lapack")],
    "with OpenBLAS's OpenMP build": lambda: [require("openblas_openmp")],
}
LINKED = "linked with the checker"
EMULATOR = shlex.split(os.environ.get("TENSAN_EMULATOR", ""))
CROSS_CXX = shlex.split(os.environ.get("TENSAN_CROSS_CXX", ""))


def directives(source, key):
    """Gives the words between the key and the colon, and the text after it."""
    text = source.read_text().replace("\n#   ", "")
    found = re.findall(rf"(?m)^(?://|#|!) {key}\b([\w ]*): (.*)$", text)
    return [(names.split(), text) for names, text in found]


def words(source, key):
    return [word for _, text in directives(source, key) for word in text.split()]


def compile_with(recipe, source, output, *more):
    compiler, *flags = recipe.partition(",")[0].split()
    if EMULATOR:
        command = [*CROSS_CXX, "-xc" if compiler == "gcc" else "-xc++"]
    else:
        command = [compiler_for(compiler, [*flags, *more])]
    subprocess.run([*command, "-g", "-O1", source, "-o", output, *flags, *more], check=True)


def rename_libgomp(plugin):
    """Renames the plugin's libgomp, as a wheel does. The new name has the same length."""
    libgomp = subprocess.check_output([require("gcc"), "-print-file-name=libgomp.so.1"], text=True)
    for source, copy in [
        (plugin, plugin),
        (pathlib.Path(libgomp.strip()), plugin.with_name("libgomp-x.1")),
    ]:
        copy.write_bytes(source.read_bytes().replace(b"libgomp.so.1\0", b"libgomp-x.1\0\0"))


def python_for(source):
    """Returns the interpreter that has the largest package that the specimen imports."""
    for module in ("torch", "scipy", "numpy"):
        if re.search(rf"(?m)^ *(import|from) {module}\b", source.read_text()):
            return require(module)
    return sys.executable


def build(source, recipe, folder):
    if source.suffix == ".py":
        return [python_for(source), "-B", source]
    for (name,), plugin_recipe in directives(source, "plugin"):
        compile_with(
            plugin_recipe, source, folder / f"{name}.so", "-shared", "-fPIC", f"-Wl,-rpath,{folder}"
        )
        if plugin_recipe.endswith("with libgomp renamed"):
            rename_libgomp(folder / f"{name}.so")
    checker = ["-Wl,--no-as-needed", CHECKER, f"-Wl,-rpath,{CHECKER.parent}"]
    compile_with(
        recipe,
        source,
        folder / "program",
        *(checker if recipe.endswith(LINKED) else []),
        *words(source, "libs"),
    )
    return [*EMULATOR, folder / "program"]


def execute(program, case, source, recipe, folder, fixed):
    command = [*program, case]
    log = folder / f"{case}-{fixed}.jsonl"
    log.write_text("")
    environment = {name: value for name, value in os.environ.items() if name != "FIXED"}
    environment.update(each.split("=", 1) for each in words(source, "env") + ["FIXED=1"] * fixed)
    if libraries := LIBRARIES.get(recipe.partition(", ")[2]):
        command = [
            "env",
            "LD_LIBRARY_PATH=" + ":".join(str(each.parent) for each in libraries()),
            *command,
        ]
    if recipe.endswith(LINKED):
        environment["TENSAN_OPTIONS"] = f"json_path={log}"
    else:
        flags = ["--json", log]
        for cases, text in directives(source, "flags"):
            flags += text.split() if not cases or case in cases else []
        flags += [] if "--timeout" in flags else ["--timeout", "60"]
        command = [*EMULATOR, TENSAN, "run", *flags, "--", *command]
    stops = bool(directives(source, "waits"))
    result = run_until_warning(command, log, stops, cwd=folder, env=environment)
    return result, [json.loads(line) for line in log.read_text().splitlines()]


def fingerprints_of(log):
    with tempfile.NamedTemporaryFile("r") as groups:
        command = [*EMULATOR, TENSAN, "report", "--json", groups.name, "-"]
        subprocess.run(command, input=log, text=True, stdout=subprocess.DEVNULL, check=False)
        return sorted(json.loads(line)["fingerprint"] for line in groups)


def assert_same_in_text(text, findings):
    """The text leaves frames out, but none that tell one fault from another."""
    from_json = fingerprints_of("".join(json.dumps(finding) + "\n" for finding in findings))
    assert fingerprints_of(text) == from_json, text


def is_as_expected(expectation, result, findings):
    wanted, _, pattern = expectation.partition(" | ")
    kind, *fields = wanted.split()
    if kind == "nothing":
        return result.returncode == 0 and not findings
    if not re.search(pattern, result.stdout, re.DOTALL):
        return False
    if kind == "sanitizer":
        return result.returncode != 0 and not findings
    fields = {"kind": kind, **dict(field.split("=") for field in fields)}
    assert_same_in_text(result.stdout, findings)
    has_error = any(finding["severity"] == "error" for finding in findings)
    return (
        bool(findings)
        and fields.items() <= findings[0].items()
        and result.returncode == (66 if has_error else 0)
    )


def try_build(source, recipe, folder, left_out):
    """Yields whether each run went as expected."""
    program = build(source, recipe, folder)
    runs = [
        (case, "nothing" if fixed else expectation, fixed)
        for cases, expectation in directives(source, "expect")
        for case in cases or [""]
        if case not in left_out
        for fixed in ((False,) if expectation == "nothing" else (False, True))
    ]

    def attempt(case, wanted, fixed):
        result, findings = execute(program, case, source, recipe, folder, fixed)
        passed = is_as_expected(wanted, result, findings)
        if not passed:
            print(
                f"{result.stdout}\nFAILED: {recipe} {case}: expected {wanted}, "
                f"got status {result.returncode}\n"
            )
        return passed

    with concurrent.futures.ThreadPoolExecutor(16 if directives(source, "waits") else 1) as pool:
        yield from pool.map(lambda run: attempt(*run), runs)


def main(source, left_out):
    expected = {case for cases, _ in directives(source, "expect") for case in cases}
    if untried := set(re.findall(r"CASE\((?!name|kind)(\w+)\)", source.read_text())) - expected:
        return f"nothing is expected of {untried}"
    recipes = [text for _, text in directives(source, "build")] or [
        COMPILERS.get(source.suffix, "")
    ]
    if EMULATOR:
        recipes = [recipe for recipe in recipes if recipe in COMPILERS.values()]
    outcomes, skip_reasons = [], []
    for recipe in recipes:
        with tempfile.TemporaryDirectory() as folder:
            try:
                outcomes += try_build(source, recipe, pathlib.Path(folder), left_out)
            except unittest.SkipTest as reason:
                skip_reasons.append(str(reason))
    print(f"{sum(outcomes)} of {len(outcomes)} runs went as expected")
    return exit_status(all(outcomes) and bool(outcomes or skip_reasons), skip_reasons)


if __name__ == "__main__":
    sys.exit(main(pathlib.Path(sys.argv[1]).resolve(), sys.argv[2:]) if sys.argv[1:] else __doc__)
