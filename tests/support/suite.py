"""Usage: python3 -m suite MODULE

Runs a module's tests as `python3 -m unittest` does, but never counts a skipped one as passed.
"""

import sys
import unittest

from optional import exit_status

if __name__ == "__main__":
    result = unittest.main(module=None, exit=False).result
    passed = result.wasSuccessful() and bool(result.testsRun or result.skipped)
    sys.exit(exit_status(passed, [reason for _, reason in result.skipped]))
