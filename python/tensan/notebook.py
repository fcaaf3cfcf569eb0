"""A Jupyter kernel that runs under the checker.

A kernel that has crashed cannot show its own report. So the first process only waits for the
kernel, and then uses the kernel's port to put the report under the cell that was running.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import mmap
import os
import pathlib
import pickle
import signal
import sys
import tempfile
from typing import Any, NoReturn

from tensan import program
from tensan.observer import Observer

_MOST_HEADER_BYTES = 1 << 16
_RECONNECTION_MS = 2000  # Clients try every 100 ms.


def install(name: str, heap: str, sys_prefix: bool) -> int:
    if importlib.util.find_spec("ipykernel") is None:
        raise program.UsageError(f"the kernel needs ipykernel; install it for {sys.executable}")
    kernels = importlib.import_module("jupyter_client.kernelspec").KernelSpecManager()

    run = [program.tensan(), "run", f"--heap={heap}", "--"]
    specification = {
        "argv": [*run, *program.python_calling(__name__), "{connection_file}"],
        "display_name": f"Python ({name})",
        "language": "python",
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = pathlib.Path(scratch, "kernel")
        folder.mkdir()
        (folder / "kernel.json").write_text(json.dumps(specification, indent=1))
        try:
            place = kernels.install_kernel_spec(
                str(folder), name, user=not sys_prefix, prefix=sys.prefix if sys_prefix else None
            )
        except ValueError as error:
            raise program.UsageError(error) from None
    print(f"Added the kernel \"{specification['display_name']}\" in {place}")
    return 0


def _run_kernel(connection_file: str, observer: Observer, running_cell: mmap.mmap) -> NoReturn:
    from ipykernel.kernelapp import IPKernelApp

    application: Any = IPKernelApp.instance()
    application.initialize(["-f", connection_file, *sys.argv[2:]])

    def before_cell(_: object) -> None:
        observer.begin("a notebook's cell")
        header = pickle.dumps(application.kernel.get_parent()["header"])
        running_cell[: len(header)] = header

    def after_cell(_: object) -> None:
        observer.check_heap()
        for finding in observer.read():
            sys.stderr.write(finding.text)
            observer.mark_shown(finding)
        sys.stderr.flush()
        observer.begin("")

    application.shell.events.register("pre_run_cell", before_cell)
    application.shell.events.register("post_run_cell", after_cell)
    application.start()
    sys.exit()


def _wait_for(kernel: int) -> int:
    """Passes signals on, and ends the kernel if Jupyter has gone. Returns its wait status."""
    jupyter = os.getppid()
    while (ended := os.waitpid(kernel, os.WNOHANG))[0] == 0:
        received = signal.sigtimedwait([signal.SIGCHLD, signal.SIGTERM], 1)
        if (received and received.si_signo == signal.SIGTERM) or os.getppid() != jupyter:
            os.kill(kernel, signal.SIGTERM)
    return ended[1]


def _show_last_words(connection_file: str, text: str, cell: dict[str, Any]) -> None:
    import zmq

    connection = json.loads(pathlib.Path(connection_file).read_bytes())
    separator = ":" if connection["transport"] == "tcp" else "-"
    address = f"{connection['transport']}://{connection['ip']}{separator}{connection['iopub_port']}"
    session = importlib.import_module("jupyter_client.session").Session(
        key=connection["key"].encode(), signature_scheme=connection["signature_scheme"]
    )
    # The port may still be held by a child of the kernel's. Jupyter's log has the report anyway.
    with contextlib.suppress(zmq.ZMQError), zmq.Context() as context:
        with context.socket(zmq.XPUB) as socket:
            socket.linger = _RECONNECTION_MS
            socket.bind(address)
            patience_ms = _RECONNECTION_MS
            while socket.poll(patience_ms):  # Each client subscribes again.
                socket.recv()
                patience_ms = _RECONNECTION_MS // 8
            session.send(socket, "stream", {"name": "stderr", "text": text}, parent=cell)
            session.send(socket, "status", {"execution_state": "idle"}, parent=cell)


def main() -> NoReturn:
    connection_file = sys.argv[1]
    observer = Observer()
    running_cell = mmap.mmap(-1, _MOST_HEADER_BYTES)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGTERM, signal.SIGINT])
    if (kernel := os.fork()) == 0:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _run_kernel(connection_file, observer, running_cell)
    status = _wait_for(kernel)
    if status != 0 and running_cell[0] != 0 and (findings := observer.read()):
        text = "".join(finding.text for finding in findings) + "The kernel has died.\n"
        _show_last_words(connection_file, text, pickle.loads(running_cell))
    sys.exit(status != 0)
