"""What Valgrind, glibc and a sanitizer that cannot run really print."""

from faults import FIXED_ADDRESSES, LINES, FaultsTest
from harness import outline
from optional import require
from variants import VARIANTS


class ToolsTest(FaultsTest):
    def kinds(self, log):
        return [group["kind"] for group in self.groups(log)]

    def valgrind(self, options, *runs):
        return self.output(*runs, before=[require("valgrind"), *options.split()])

    def test_memcheck(self):
        self.build("gcc", "-gdwarf-4")
        expected = sorted(
            (kind, 1, LINES[mark])
            for kind, mark in [
                ("invalid-write", "overflow"),
                ("invalid-write", "overflow_again"),
                ("invalid-read", "null"),
                ("SEGV", "null"),
                ("memory-leak", "leaks"),
                ("memory-leak", "leaks_again"),
            ]
        )
        for options in ("--xml=yes --xml-fd=2", "-q --time-stamp=yes", "-v"):
            log = self.valgrind(f"--leak-check=full {options}", "overflow", "null", "leaks")
            self.assertEqual(outline(self.groups(log)), expected, options)
        for name, change in VARIANTS.items():
            with self.subTest(name):
                self.assertEqual(outline(self.groups(change(log))), expected)

    def test_valgrinds_thread_checkers(self):
        self.build("gcc", "-gdwarf-4")
        for tool in ("helgrind", "drd"):
            log = self.valgrind(f"--tool={tool} --fair-sched=yes", "race")
            self.assertEqual(set(self.kinds(log)), {"data-race"})
        log = self.valgrind("--tool=helgrind", "inversion")
        self.assertEqual(self.kinds(log), ["lock-order-inversion"])

    def test_valgrind_without_errors(self):
        self.build("gcc", "-gdwarf-4")
        for options, run in [
            ("-v --track-fds=all", "nothing"),
            ("--xml=yes --xml-fd=2", "nothing"),
            ("--tool=helgrind", "nothing"),
            ("--leak-check=full --show-leak-kinds=all --errors-for-leak-kinds=none", "leaks"),
        ]:
            log = self.valgrind(options, run)
            self.assertIn("valgrind", log.lower())
            self.assertEqual(self.groups(log), [], options)

    def test_glibc(self):
        self.build("gcc")
        self.assertEqual(self.kinds(self.output("double_free")), ["heap-corruption"])
        self.build("gcc", "-w", "-O1", "-D_FORTIFY_SOURCE=2")
        self.assertEqual(self.kinds(self.output("smash")), ["buffer-overflow"])
        self.build("gcc", "-fstack-protector-all")
        self.assertEqual(self.kinds(self.output("smash")), ["stack-smashing"])

    def test_ubsans_minimal_runtime(self):
        self.build("clang", "-fsanitize=undefined", "-fsanitize-minimal-runtime")
        log = self.output("arithmetic", "arithmetic")
        self.assertEqual(outline(self.groups(log)), [("undefined-behavior", 2, 0)] * 2)

    def test_sanitizers_that_cannot_start_and_those_that_only_chatter(self):
        for compiler in ("clang", "gcc"):
            for sanitizer in ("address", "thread"):
                self.build(compiler, f"-fsanitize={sanitizer}")
                for options, limit in [
                    ("", ["prlimit", "--as=1000000000"]),
                    ("verbosity=x:color", []),
                    ("suppressions=absent", []),
                ]:
                    log = self.output("nothing", options=options, before=FIXED_ADDRESSES + limit)
                    self.assertEqual(set(self.kinds(log)), {"tool-failure"}, log)
                log = self.output("nothing", options="verbosity=2:help=1", before=FIXED_ADDRESSES)
                self.assertIn("Sanitizer", log)
                self.assertEqual(self.groups(log), [])
