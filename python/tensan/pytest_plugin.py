"""`pytest --tensan`. pytest always loads this file, so it imports the rest only for that flag."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import TypeVar

import pytest

Hook = TypeVar("Hook")


def hook(**options: bool) -> Callable[[Hook], Hook]:
    """pytest.hookimpl, which has no types in older releases."""
    make: Callable[..., Callable[[Hook], Hook]] = pytest.hookimpl
    return make(**options)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("tensan").addoption(
        "--tensan",
        action="store_true",
        help="run under tensan's checker, and fail each test that causes a memory, BLAS, "
        "threading or fork error",
    )
    parser.addini("tensan_heap", "with --tensan, how to watch the heap: canary, guard or off")
    parser.addini("tensan_suppressions", "with --tensan, a file that names findings to ignore")


# This comes before any conftest.py is imported, and before output is captured.
@hook(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    if getattr(early_config.known_args_namespace, "tensan", False):
        from tensan.pytest_support import start

        start.before_conftests(early_config)
    yield


@hook(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.option.tensan:
        return None
    from tensan.pytest_support import start

    return start.before_session(config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "tensan(expect=KINDS, ignore=KINDS): with --tensan, the test must have findings of the "
        "expected kinds, and may have those of the ignored kinds",
    )
