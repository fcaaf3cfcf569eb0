"""Usage: netlib.py TENSAN [PATTERN]

Runs BLAS's and LAPACK's own test programs under `tensan run`, on the reference libraries. Their
results must not change, and each error must be a known one or a deliberately illegal call.
"""

import concurrent.futures
import os
import pathlib
import re
import sys
import sysconfig

import checked

LIBRARIES = pathlib.Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
BLAS, LAPACK = LIBRARIES / "blas", LIBRARIES / "lapack"
ENVIRONMENT = {"LD_LIBRARY_PATH": f"{BLAS}:{LAPACK}"}
NO_NAMES = "stack_trace_depth=1:symbolizer=none"


def jobs():
    for letter in "sdcz":
        yield BLAS / f"xblat1{letter}", None
        yield BLAS / f"x{letter}cblat1", None
        for level in "23":
            yield BLAS / f"xblat{level}{letter}", BLAS / f"{letter}blat{level}.in"
            yield BLAS / f"x{letter}cblat{level}", BLAS / f"{letter}in{level}"
        yield LAPACK / f"xlintst{letter}", LAPACK / f"{letter}test.in"
        yield LAPACK / f"xlintstrf{letter}", LAPACK / f"{letter}test_rfp.in"
        own = [letter + name for name in "bak bal bb ec ed gbak gbal gd gg sb sg".split()]
        for name in own + "csd glm gqr gsv lse nep se2 sep svd".split():
            yield LAPACK / f"xeigtst{letter}", LAPACK / f"{name}.in"
    for letters in ("ds", "zc"):
        yield LAPACK / f"xlintst{letters}", LAPACK / f"{letters}test.in"


def without_error_exits(text):
    text = re.sub(r"(?im)^(?:T|\.TRUE\.)(?=\s.*error exits)", "F", text)
    return re.sub(r"(?m)^(?:T|\.TRUE\.)(?=\s*(?:TSTERR.*)?$)", "F", text)


def results(run):
    return re.sub(r".*Total time used.*", "", run.output)


def place(finding):
    return finding["stacks"][0]["frames"][0]["offset"]


def try_job(tensan, program, input_path):
    text = input_path.read_text() if input_path else ""

    def run(text_in, tensan=None):
        return checked.run(
            [program], tensan, text_in=text_in, environment=ENVIRONMENT, options=NO_NAMES
        )

    plain, whole = run(text), run(text, tensan)
    problems = [] if results(whole) == results(plain) else ["the results differ"]

    # A call is a deliberately illegal one if it is made only to test the error exits.
    legal_text = without_error_exits(text)
    legal = run(legal_text, tensan) if whole.findings and legal_text != text else whole
    places = {place(finding) for finding in legal.findings}
    real = [finding for finding in whole.findings if place(finding) in places]
    suite = input_path.stem if input_path else program.name
    problems += checked.unexplained(suite, real)
    return checked.calls_checked(whole), len(whole.findings) - len(real), len(real), problems


def main(tensan, pattern=""):
    chosen = {
        f"{program.name} {path.name if path else ''}": (program, path) for program, path in jobs()
    }
    chosen = {name: job for name, job in chosen.items() if re.search(pattern, name)}
    totals, failed = [0, 0, 0], 0
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = pool.map(lambda job: try_job(os.path.abspath(tensan), *job), chosen.values())
        for name, (*counts, problems) in zip(chosen, outcomes):
            totals = [total + count for total, count in zip(totals, counts)]
            failed += bool(problems)
            print(
                "FAIL" if problems else "ok  ",
                name,
                *(f"\n  {each}" for each in problems),
                flush=True,
            )
    print(
        f"{len(chosen) - failed} of {len(chosen)} programs passed: {totals[0]} calls, "
        f"{totals[1]} deliberately illegal, {totals[2]} other findings"
    )
    return int(failed > 0 or totals[0] == 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
