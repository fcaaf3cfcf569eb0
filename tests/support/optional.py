"""The packages of tests/optional_packages.txt, as CMake found them for the build of $TENSAN."""

import json
import os
import pathlib
import subprocess
import sys
import unittest

SKIP = pathlib.Path(__file__).with_name("skip")
SKIP_STATUS = 77
MISSING = "missing: "


def require(name):
    """Returns the package's path, or skips the test or subtest that asks for it."""
    build = pathlib.Path(os.environ["TENSAN"]).parent.parent
    package = json.loads((build / "optional_packages.json").read_text())[name]
    if not package["path"]:
        raise unittest.SkipTest(MISSING + package["label"])
    return pathlib.Path(package["path"])


def exit_status(passed, skip_reasons):
    """A test that left out any part has not passed: it is skipped, unless another part failed."""
    sys.stdout.flush()
    statuses = {0 if passed else 1}
    for reason in sorted(set(skip_reasons)):
        is_package = reason.startswith(MISSING)
        arguments = [reason.removeprefix(MISSING)] if is_package else ["--always", reason]
        statuses.add(subprocess.call([SKIP, *arguments]))
    return 1 if statuses - {0, SKIP_STATUS} else max(statuses)
