"""Usage: current.py TENSAN [PART...]

Runs current releases of NumPy, SciPy, scikit-learn, statsmodels, PyTorch and CPython under
`tensan run`, in environments that micromamba creates. A finding must be in docs/upstream-faults.md
or in known_findings.txt, and all that those list must still be found.
"""

import collections
import concurrent.futures
import hashlib
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

import checked

HERE = pathlib.Path(__file__).resolve().parent
FAULTS = HERE.parents[1] / "docs/upstream-faults.md"
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME", pathlib.Path.home() / ".cache"), "tensan")

BASE = "python=3.14 numpy=2.5.5 pytest=9.1.1"
SCIPY = f"{BASE} scipy=1.18.1 hypothesis"
ENVIRONMENTS = {
    "openblas": f"{SCIPY} scikit-learn=1.9.0 statsmodels=0.14.6 libopenblas=0.3.34 "
    "libblas=*=*openblas",
    "mkl": f"{SCIPY} mkl=2026.1.0 libblas=*=*mkl",
    "torch": f"{BASE} pytorch=2.10.0=cpu_mkl* mkl=2025.3.1",
    "slycot": f"{BASE} slycot=0.7.0 libblas=*=*openblas",
    **{f"3.{minor}": f"python=3.{minor}" for minor in range(9, 16)},
}
# SciPy's tests are packaged apart. Those that do not suit a later SciPy fail unchecked too.
SCIPY_TESTS = "scipy-tests=1.16.3"

LINEAR_ALGEBRA = "numpy.linalg scipy.linalg scipy.sparse.linalg"
SUITES = {
    "openblas": ("openblas", LINEAR_ALGEBRA),
    "mkl": ("mkl", LINEAR_ALGEBRA),
    "sklearn": (
        "openblas",
        "sklearn.covariance sklearn.cross_decomposition sklearn.decomposition.tests.test_pca "
        "sklearn.decomposition.tests.test_kernel_pca sklearn.linear_model.tests.test_least_angle "
        "sklearn.linear_model.tests.test_omp sklearn.linear_model.tests.test_bayes "
        "sklearn.utils.tests.test_cython_blas sklearn.utils.tests.test_extmath",
    ),
    "statsmodels": (
        "openblas",
        "statsmodels.regression.tests.test_regression statsmodels.multivariate "
        + " ".join(
            f"statsmodels.tsa.statespace.tests.test_{name}"
            for name in ("kalman", "tools", "smoothing", "univariate", "simulation_smoothing")
        ),
    ),
}
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OPENBLAS", "MKL", "OMP")}


def environment(name):
    packages = ENVIRONMENTS[name]
    digest = hashlib.sha256(f"{packages} {SCIPY_TESTS}".encode()).hexdigest()[:8]
    prefix = CACHE / f"{name}-{digest}"
    if not (prefix / "complete").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        options = ["--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", *options, *packages.split()], check=True)
        if packages.startswith(SCIPY):
            options += ["--no-deps", SCIPY_TESTS]
            subprocess.run(["micromamba", "install", *options], check=True)
        (prefix / "complete").touch()
    return prefix


def python(name):
    return environment(name) / "bin/python"


def upstream_faults():
    """Gives each reproducer, its environment, and a pattern for what it finds."""
    blocks = re.findall(r"(?ms)^```python\n(# (\w+): (.*?)\n.*?)^```", FAULTS.read_text())
    return [(code, name, checked.pattern_of(words.split())) for code, name, words in blocks]


def key_of(finding):
    """The kind, the routine, the argument, and the module that made the call."""
    frames = finding["stacks"][0]["frames"] if finding["stacks"] else []
    module = pathlib.Path(frames[0]["module"]).name.partition(".")[0] if frames else "-"
    return " ".join(
        [finding["kind"], finding.get("routine", "-"), finding.get("argument", "-"), module]
    )


def judge(part, run):
    faults = [pattern for *_, pattern in upstream_faults()]
    others = [
        finding
        for finding in run.findings
        if not any(pattern.fullmatch(key_of(finding)) for pattern in faults)
    ]
    problems = checked.unexplained(part, others, severities=("error", "warning"))
    problems += [f"no longer found: {each}" for each in checked.not_found(part, others)]
    if checked.calls_checked(run) == 0:
        problems.append("nothing was checked")
    counts = collections.Counter(f"{each['severity']} {key_of(each)}" for each in run.findings)
    return problems, [run.closing_line, *(f"{count} x {key}" for key, count in counts.items())]


def failed_tests(run):
    return set(re.findall(r"(?m)^(?:FAILED|ERROR) (\S+)", run.output))


def try_suite(tensan, part):
    name, modules = SUITES[part]
    with tempfile.TemporaryDirectory() as cache:
        command = [python(name), "-m", "pytest", "-q", "--tb=no", "-o", f"cache_dir={cache}"]
        command += ["--continue-on-collection-errors", "-m", "not slow"]
        command += ["--pyargs", *modules.split()]
        run = checked.run(command, tensan, environment=ONE_THREAD)
        problems, notes = judge(part, run)
        if failed := failed_tests(run):
            again = checked.run([*command, "--last-failed"], environment=ONE_THREAD)
            problems += [f"{test} fails only when checked" for test in failed - failed_tests(again)]
    if totals := re.search(r"(?m)^.*\d+ passed.* in [\d.]+s.*$", run.output):
        return problems, [totals.group(), *notes]
    return [*problems, "the suite did not run to its end"], notes


def try_torch(tensan, part):
    command = [python("torch"), HERE / "torch_sweep.py"]
    run = checked.run(command, tensan, environment=ONE_THREAD)
    plain = checked.run(command, environment=ONE_THREAD)
    problems, notes = judge(part, run)
    if plain.status != 0 or run.output != plain.output:
        problems.append("the sweep did not end as it does unchecked")
    return problems, notes


def try_reproducers(tensan, _):
    problems, faults = [], upstream_faults()
    for code, name, pattern in faults:
        run = checked.run([python(name), "-c", code], tensan, options="halt_on_error=1")
        errors = [key_of(each) for each in run.findings if each["severity"] == "error"]
        if not any(pattern.fullmatch(key) for key in errors):
            problems.append(f"no longer found: {code.splitlines()[0]}; found {errors}")
    return problems if faults else [f"{FAULTS.name} has no reproducer"], [f"{len(faults)} faults"]


def try_python_stacks(tensan, _):
    code = "import ctypes\ndef inner():\n ctypes.string_at(8)\ndef outer():\n inner()\nouter()"
    wanted = [("inner", 3), ("outer", 5), ("<module>", 6)]
    problems, versions = [], [name for name in ENVIRONMENTS if name.startswith("3.")]
    for version in versions:
        frames = [
            (frame["function"], frame["line"])
            for finding in checked.run([python(version), "-c", code], tensan).findings
            for stack in finding["stacks"]
            if stack.get("language") == "python"
            for frame in stack["frames"]
        ]
        if frames[1:] != wanted:
            problems.append(f"the stack in Python {version} is {frames}")
    return problems, [" ".join(versions)]


def try_mkl_contracts(tensan, _):
    survey = pathlib.Path(tensan).with_name("contract_survey")
    command = [survey, "--extensions", "--against", environment("mkl") / "lib/libmkl_rt.so", "200"]
    run = checked.run(command, environment={"MKL_THREADING_LAYER": "sequential"})
    return [run.output] if run.status != 0 else [], run.output.splitlines()[-1:]


PARTS = {
    **dict.fromkeys(SUITES, try_suite),
    "torch": try_torch,
    "reproducers": try_reproducers,
    "python-stacks": try_python_stacks,
    "mkl-contracts": try_mkl_contracts,
}


def main(tensan, *chosen):
    if unknown := set(chosen) - set(PARTS):
        return f"there is no part {unknown}; choose from {', '.join(PARTS)}"
    if not shutil.which("micromamba"):
        return "this needs micromamba, to create its environments"
    for name in ENVIRONMENTS:
        environment(name)
    parts, failed = chosen or list(PARTS), 0
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = pool.map(lambda part: PARTS[part](os.path.abspath(tensan), part), parts)
        for part, (problems, notes) in zip(parts, outcomes):
            failed += bool(problems)
            lines = "".join(f"\n  {line}" for line in notes + problems)
            print("FAIL" if problems else "ok  ", part + lines, flush=True)
    print(f"{len(parts) - failed} of {len(parts)} parts passed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) >= 2 else __doc__)
