"""What Clang's and GCC's sanitizers, libFuzzer and tensan really print."""

import json
import os

from faults import FIXED_ADDRESSES, LINES, FaultsTest
from harness import outline
from variants import VARIANTS


class SanitizersTest(FaultsTest):
    def check(self, sanitizer, runs, expected, options="", before=()):
        """Each fault is one group, whichever compiler built it. Without symbols it still is."""
        log = ""
        for compiler in ("clang", "gcc"):
            self.build(compiler, *sanitizer.split())
            log += self.output(*runs, options=options, before=before)
            raw = self.output(
                *runs * 2, options=f"{options}:symbolize=0:color=always", before=before
            )
            self.assertEqual(
                [group[:2] for group in outline(self.groups(raw))],
                sorted((kind, 2 * count) for kind, count, _ in expected),
            )
        expected = sorted((kind, 2 * count, LINES[mark]) for kind, count, mark in expected)
        self.assertEqual(outline(self.groups(log)), expected)
        for name, change in VARIANTS.items():
            with self.subTest(name):
                self.assertEqual(outline(self.groups(change(log))), expected)

    def test_asan_and_lsan(self):
        self.check(
            "-fsanitize=address -fsanitize-recover=address",
            ["overflow", "copy", "use_after_free", "double_free", "null", "recursion", "leaks"],
            [
                ("heap-buffer-overflow", 1, "overflow"),
                ("heap-buffer-overflow", 1, "overflow_again"),
                ("heap-buffer-overflow", 1, "copy"),
                ("heap-use-after-free", 1, "use_after_free"),
                ("double-free", 1, "double_free"),
                ("SEGV", 1, "null"),
                ("stack-overflow", 1, "recursion"),
                ("memory-leak", 1, "leaks"),
                ("memory-leak", 1, "leaks_again"),
            ],
            options="halt_on_error=0",
        )

    def test_ubsan_with_and_without_stacks(self):
        expected = [
            ("signed-integer-overflow", 1, "arithmetic"),
            ("invalid-shift-exponent", 1, "shift"),
        ]
        for options in ("print_stacktrace=0", "print_stacktrace=1"):
            self.check("-fsanitize=undefined", ["arithmetic"], expected, options)

    def test_tsan(self):
        expected = [("data-race", 1, "other_side"), ("lock-order-inversion", 1, "inversion")]
        self.check("-fsanitize=thread", ["race", "inversion"], expected, before=FIXED_ADDRESSES)
        log = self.output("race", "race reversed", before=FIXED_ADDRESSES)
        self.assertEqual([group["count"] for group in self.groups(log)], [2])

    def test_libfuzzer(self):
        self.build("clang", "-DFUZZER", "-fsanitize=fuzzer,address")
        runs = [self.write(name, name) for name in ("abort", "memory", "overflow")]
        runs.append("-timeout=1 " + self.write("timeout", "t"))
        expected = {
            "deadly-signal": "abort",
            "out-of-memory": "memory",
            "heap-buffer-overflow": "overflow",
            "timeout": "timeout",
        }
        self.assertEqual(
            outline(self.groups(self.output(*runs))),
            sorted((kind, 1, LINES[mark]) for kind, mark in expected.items()),
        )

    def test_tensans_text_and_json_are_one_group(self):
        self.build("gcc")
        before = [os.environ["TENSAN"], "run", "--json", "found.json", "--"]
        for fault, kind in (("null", "crash"), ("recursion", "stack-overflow")):
            text = self.output(fault, before=before)
            self.assertEqual(json.loads(self.read("found.json"))["kind"], kind)
            self.assertEqual(outline(self.groups(text, "found.json")), [(kind, 2, LINES[fault])])
