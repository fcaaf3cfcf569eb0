"""The sanitizer set-up for other projects, from outside the checkout."""

import json
import shutil
import subprocess

from harness import PROGRAMS, ROOT, NightlyTest
from optional import require


class PresetsTest(NightlyTest):
    def setUp(self):
        super().setUp()
        require("clang"), require("system_blas")
        shutil.copytree(ROOT / "tests/nightly/project", self.folder, dirs_exist_ok=True)
        self.write("FAULTY", "")

    def shell(self, command):
        result = subprocess.run(
            f"({command}) 2>&1", shell=True, cwd=self.folder, stdout=subprocess.PIPE, text=True
        )
        return result.stdout

    def install(self):
        self.shell(f"cmake --install '{PROGRAMS.parent}' --prefix first && mv first moved")
        (presets,) = self.folder.glob("moved/**/cmake/tensan/sanitizers/presets.json")
        return presets

    def use_preset(self, file, name):
        self.write("CMakePresets.json", json.dumps({"version": 6, "include": [str(file)]}))
        return self.shell(
            f"cmake --preset {name} && cmake --build --preset {name} && ctest --preset {name}"
        )

    def test_the_installed_presets_and_nightly(self):
        presets = self.install()
        output = self.use_preset(presets, "tensan-tsan")
        self.assertRegex(output, r"(?s)data race.*1 tests failed out of 6")
        self.assertNotIn("ignore_noninstrumented_modules", output)
        (self.folder / "FAULTY").unlink()
        self.assertIn("100% tests passed", self.use_preset(presets, "tensan-tsan"))
        self.write("tensan.toml", 'builds = ["asan", "plain"]\nfuzz.targets = []')
        self.assertIn("The nightly has passed", self.shell("moved/bin/tensan nightly"))

    def test_vendored_presets(self):
        ignored = shutil.ignore_patterns("specimens")
        shutil.copytree(ROOT / "sanitizers", self.folder / "tensan/sanitizers", ignore=ignored)
        shutil.copytree(ROOT / "cmake", self.folder / "tensan/cmake")
        shutil.copy(ROOT / "CMakePresets.json", self.folder / "tensan")
        for file, name in [
            ("sanitizers/presets.json", "tensan-asan"),
            ("CMakePresets.json", "asan"),
        ]:
            self.assertIn("heap-buffer-overflow", self.use_preset(f"tensan/{file}", name))

    def test_one_target_under_tsan_with_openmp_locks(self):
        (self.folder / "FAULTY").unlink()
        module = f'enable_language(CXX)\ninclude("{ROOT}/sanitizers/TensanSanitizers.cmake")\n'
        module += "tensan_sanitize_target(sums thread)\n"
        self.write("CMakeLists.txt", self.read("CMakeLists.txt") + module)
        clang = require("clang")
        compilers = f"CC={clang} CXX={clang.with_name(clang.name.replace('clang', 'clang++'))}"
        output = self.shell(
            f"{compilers} cmake -B build && make -C build && build/tests race && echo ok"
        )
        self.assertTrue(output.endswith("started\nok\n"), output)

    def test_find_package_with_gcc(self):
        require("gcc_sanitizers")
        self.install()
        call = (
            "find_package(tensan REQUIRED COMPONENTS sanitizers)\ntensan_sanitize_project(address)"
        )
        self.write(
            "CMakeLists.txt",
            self.read("CMakeLists.txt").replace("enable_testing()", f"{call}\nenable_testing()"),
        )
        output = self.shell(
            "cmake -B build -DCMAKE_PREFIX_PATH=$PWD/moved -DCMAKE_C_COMPILER=gcc && "
            "cmake --build build && ctest --test-dir build --output-on-failure"
        )
        self.assertRegex(output, r"heap-buffer-overflow.*sums.c:\d+")
