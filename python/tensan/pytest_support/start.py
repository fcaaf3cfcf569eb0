"""Gets pytest under the checker, which can only enter a process as it starts."""

from __future__ import annotations

import contextlib
import os
import pathlib
import signal
import subprocess
import sys
from collections.abc import Iterator

import pytest

from tensan import observer, program
from tensan.pytest_support.session import CheckedSession

_RESTARTED = "TENSAN_PYTEST_RESTARTED"
_PLUGIN = "tensan-session"
_HEAP_MODES = ("canary", "guard", "off")


@contextlib.contextmanager
def _usage_errors() -> Iterator[None]:
    try:
        yield
    except program.UsageError as error:
        raise pytest.UsageError(f"--tensan: {error}") from None


def _settings(config: pytest.Config) -> dict[str, str]:
    settings = {}
    if heap := config.getini("tensan_heap"):
        if heap not in _HEAP_MODES:
            raise program.UsageError(f"tensan_heap is {heap!r}; choose {', '.join(_HEAP_MODES)}")
        settings["heap"] = heap
    if name := config.getini("tensan_suppressions"):
        if not isinstance(name, str):
            raise program.UsageError("tensan_suppressions must be the name of one file")
        path = (config.inipath.parent if config.inipath else pathlib.Path.cwd()) / name
        if not path.is_file():
            raise program.UsageError(f"tensan_suppressions names {path}, which is not a file")
        settings["suppressions"] = str(path)
    return settings


def _can_share_launcher() -> bool:
    """A session that a checked test starts must have a verdict of its own."""
    return observer.is_checked() and observer.VARIABLE not in os.environ


def _is_ready(config: pytest.Config) -> bool:
    is_restarted = os.environ.pop(_RESTARTED, None) is not None
    return is_restarted or (_can_share_launcher() and not _settings(config))


def _restart(
    config: pytest.Config, python_arguments: list[str]
) -> tuple[list[str], dict[str, str]]:
    """The command and the environment that run Python again, ready for checking."""
    command = [sys.executable, *python_arguments]
    if not _can_share_launcher():
        status = f"--error-status={pytest.ExitCode.TESTS_FAILED:d}"
        command = [program.tensan(), "run", status, "--", *command]
    environment = {**os.environ, _RESTARTED: "1"}
    if settings := _settings(config):
        environment["TENSAN_OPTIONS"] = program.with_options(**settings)
    return command, environment


def _is_whole_program() -> bool:
    """False if a program of the user's has called pytest.main()."""
    main = pathlib.PurePath(getattr(sys.modules["__main__"], "__file__", ""))
    return main.name in ("pytest", "py.test") or main.parts[-2:] == ("pytest", "__main__.py")


def _observe(config: pytest.Config) -> None:
    config.pluginmanager.register(CheckedSession(config, observer.Observer()), _PLUGIN)


def before_conftests(config: pytest.Config) -> None:
    """Replaces this process if need be, unless it is doing more than running pytest."""
    with _usage_errors():
        if _is_ready(config):
            _observe(config)
        elif _is_whole_program() and list(config.invocation_params.args) == sys.argv[1:]:
            words = pathlib.Path("/proc/self/cmdline").read_bytes().split(b"\0")[1:-1]
            command, environment = _restart(config, list(map(os.fsdecode, words)))
            sys.stdout.flush()
            for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(ignored_by_python, signal.SIG_DFL)
            os.execve(command[0], command, environment)


def before_session(config: pytest.Config) -> int | None:
    """Returns an exit status if the session had to be run in another process."""
    with _usage_errors():
        if config.pluginmanager.has_plugin(_PLUGIN):
            return None
        if hasattr(config, "workerinput") or _is_ready(config):
            _observe(config)
            return None
        arguments = list(map(str, config.invocation_params.args))
        for plugin in config.invocation_params.plugins or ():
            name = plugin if isinstance(plugin, str) else getattr(plugin, "__name__", None)
            if name not in sys.modules and not isinstance(plugin, str):
                raise program.UsageError(
                    "a plugin object cannot be passed to another process; start this program "
                    "with `tensan run --`, and give its settings in TENSAN_OPTIONS"
                )
            arguments = ["-p", str(name), *arguments]
        start = "import sys; sys.path[:] = eval(sys.argv.pop(1)); import pytest; "
        start += "sys.exit(pytest.main())"
        command, environment = _restart(config, ["-c", start, repr(sys.path), *arguments])
    capture = config.pluginmanager.getplugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
        return subprocess.run(command, env=environment, check=False).returncode
