"""`tensan kernel`, with a real Jupyter kernel."""

import os
import time
import unittest.mock

from harness import TENSAN, Case
from jupyter_client.manager import start_new_kernel

SETUP = """
import ctypes
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
block = libc.malloc(48)
"""


class NotebookTest(Case):
    def setUp(self):
        super().setUp()
        for name in ("JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
            self.environment[name] = str(self.folder / name)
        self.assertIn("Python (tensan)", self.expect(0, TENSAN, "kernel"))
        with unittest.mock.patch.dict(os.environ, self.environment):
            self.manager, self.client = start_new_kernel(kernel_name="tensan", cwd=self.folder)
        self.addCleanup(self.manager.shutdown_kernel)
        self.addCleanup(self.client.stop_channels)
        self.cell(SETUP)

    def cell(self, code, on_output=lambda: None):
        """Returns what is shown under the cell."""
        # By default the kernel drops a request that comes right after a cell's exception.
        request, shown = self.client.execute(code, stop_on_error=False), ""
        while True:
            message = self.client.get_iopub_msg(timeout=120)
            if message["parent_header"].get("msg_id") != request:
                continue
            content = message["content"]
            if content.get("execution_state") == "idle":
                return shown
            shown += content.get("text", "") + content.get("ename", "")
            if "text" in content:
                on_output()

    def test_each_finding_is_under_its_cell(self):
        for _ in range(2):
            self.assertIn("ERROR: tensan: heap-overflow", self.cell("ctypes.memset(block, 0, 49)"))
            self.assertEqual(self.cell("ctypes.memset(block, 0, 48); print('fine')"), "fine\n")

    def test_an_interrupt_reaches_the_cell(self):
        code = "import time; print('started', flush=True); time.sleep(600)"
        interrupt = unittest.mock.Mock(side_effect=[self.manager.interrupt_kernel, *[int] * 9])
        self.assertIn("KeyboardInterrupt", self.cell(code, lambda: interrupt()()))
        self.assertEqual(self.cell("print('alive')"), "alive\n")

    def test_a_crash_is_under_its_cell(self):
        self.assertRegex(self.cell("ctypes.string_at(8)"), r"(?s)tensan: crash.*kernel has died")
        deadline = time.monotonic() + 60
        while self.manager.is_alive():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)
