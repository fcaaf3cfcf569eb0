"""Which reports are one fault, in one run and across runs."""

import json

from harness import ReportTest, asan, ours, outline, race, stack, ubsan

CALLERS = ["load /p/b.c:20", "parse /p/c.c:30"]


class GroupingTest(ReportTest):
    def counts(self, *reports):
        return sorted(group["count"] for group in self.groups("".join(reports)))

    def test_one_fault_at_500_addresses_is_one_group(self):
        reports = [
            asan("fill /p/a.c:10", *CALLERS, f"t{i} /p/t.c:{i}", pid=i) for i in range(1, 501)
        ]
        self.assertEqual(self.counts(*reports), [500])

    def test_two_faults_stay_two(self):
        first = asan("fill /p/a.c:10", *CALLERS)
        for name, second in {
            "line": asan("fill /p/a.c:11", *CALLERS),
            "function": asan("copy /p/a.c:10", *CALLERS),
            "caller": asan("fill /p/a.c:10", "save /p/b.c:40", CALLERS[1]),
            "kind": asan("fill /p/a.c:10", *CALLERS, kind="heap-use-after-free"),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.counts(first, second), [1, 1])
        self.assertEqual(self.counts(ubsan("/p/x/u.c:3:1"), ubsan("/p/y/u.c:3:1")), [1, 1])

    def test_without_debug_information_offsets_tell_faults_apart(self):
        reports = [asan(f"f() [clone .isra.0] (/bin/app+{offset:#x})") for offset in (16, 16, 32)]
        groups = self.groups("".join(reports))
        self.assertEqual([group["count"] for group in groups], [2, 1])
        self.assertEqual(groups[0]["location"]["function"], "f() [clone .isra.0]")

    def test_runtime_frames_take_no_place_among_the_top(self):
        runtime = [
            "__asan_memcpy (/bin/app+0x1)",
            "std::copy<int*>(int*) /usr/include/c++/12/bits/stl_algobase.h:1",
            "operator new(unsigned long) (/bin/app+0x2)",
            "__strlen_avx2 ../sysdeps/x86_64/strlen.S:7",
        ]
        groups = self.groups("".join(asan(*runtime, f"f /p/a.c:{line}") for line in (5, 6)))
        self.assertEqual([line for *_, line in outline(groups)], [5, 6])

    def test_compilers_templates_and_checkouts_do_not_split_a_fault(self):
        reports = [
            asan(
                "void ns::f<int>(int*) const /ci/1/a.cpp:5:3",
                "g()::$_0::operator()() /ci/1/a.cpp:8",
                "g() /ci/1/a.cpp:9",
                "main /ci/1/m.cpp:2",
            ),
            asan(
                "f<float> /home/me/a.cpp:5",
                "g[abi:cxx11]() [clone .cold] /home/me/a.cpp:7",
                "main /home/me/m.cpp:3",
            ),
            asan("f.part.0 a.cpp:5", "_ZZ1gvENK3$_0clEv a.cpp:8", "g a.cpp:9", "main m.cpp:4"),
        ]
        self.assertEqual(self.counts(*reports), [3])

    def test_a_race_is_the_same_in_either_order(self):
        add, put, get = ["add /p/r.c:5"], ["put /p/r.c:8"], ["get /p/r.c:12"]
        self.assertEqual(self.counts(race(add, put), race(put, add, pid=8), race(add, [])), [3])
        self.assertEqual(self.counts(race(add, put), race(add, get)), [1, 1])
        self.assertIn(b"against: /p/r.c:8 in put", self.report("log").stdout)

    def test_a_recursion_is_the_same_wherever_it_overflows(self):
        cycle = ["ping /p/a.c:3", "pong /p/a.c:7"]
        folded = ours("stack-overflow", "SIGSEGV", *cycle).replace(
            "hint", "    ... #0 to #1 repeat 9000 more times\nhint"
        )
        reports = [
            asan(*frames, kind="stack-overflow")
            for frames in (cycle * 9, cycle[::-1] * 9, ["leaf /p/a.c:9"] + cycle * 9)
        ]
        other = asan(*["walk /p/a.c:20"] * 9, kind="stack-overflow")
        self.assertEqual(self.counts(*reports, folded.replace("==7", "==8"), other), [1, 4])

    def test_each_direct_leak_is_a_finding(self):
        def leaks(*blocks):
            return (
                "==1==ERROR: LeakSanitizer: detected memory leaks\n"
                + "".join(
                    f"\n{how} leak of 8 byte(s) in 1 object(s) allocated from:\n"
                    + stack(["malloc (/bin/app+0x1)", f"f /p/a.c:{line}"])
                    for how, line in blocks
                )
                + "\nSUMMARY: AddressSanitizer: 24 byte(s) leaked in 3 allocation(s).\n"
            )

        log = leaks(("Direct", 1), ("Direct", 2), ("Indirect", 3)) + leaks(("Indirect", 4))
        self.assertEqual(outline(self.groups(log)), [("memory-leak", 1, n) for n in (1, 2, 4)])

    def test_a_fault_that_one_process_reports_twice_is_one_finding(self):
        place = "f /p/a.c:5"
        deadly = f"==7== ERROR: libFuzzer: deadly signal\n{stack([place])}"
        deadly += "SUMMARY: libFuzzer: deadly signal\n"
        overflow = ours("workspace-overflow", "workspace slice 'a' (1 element) was read", place)
        for kind, log in [
            ("workspace-overflow", asan(place, kind="use-after-poison") + overflow),
            ("crash", ours("crash", "SIGSEGV", place) + asan(place, kind="SEGV")),
            ("wrong-result", ours("wrong-result", "no", place) + deadly),
        ]:
            self.assertEqual(outline(self.groups(log)), [(kind, 1, 5)])
        self.assertEqual(
            self.counts(ours("crash", "SIGSEGV", place), asan(place, kind="SEGV", pid=8)), [1, 1]
        )
        self.assertEqual(
            self.counts(ours("lost-error", "no", place, severity="WARNING"), deadly), [1, 1]
        )

    def test_a_damaged_fence_joins_the_overrun_that_asan_saw(self):
        def overflow(name, what, *frames):
            message = f"workspace slice '{name}' (3 elements of 8 bytes) was {what}"
            return ours("workspace-overflow", message, *frames)

        def fence(name, owner):
            return overflow(name, "written\nthe workspace ended here:", owner, "run /p/run.c:2")

        access = overflow("a", "accessed", "fill /p/a.c:5", "sort /p/a.c:20", "run /p/run.c:2")
        log = 2 * fence("a", "sort /p/a.c:25") + access
        self.assertEqual(outline(self.groups(log)), [("workspace-overflow", 3, 5)])
        self.assertEqual(self.counts(access, fence("b", "sort /p/a.c:25")), [1, 1])
        self.assertEqual(self.counts(access, fence("a", "scan /p/a.c:45")), [1, 1])

    def test_tensans_findings_differ_by_what_they_name(self):
        def short(argument, size):
            return ours("blas-short-array", f"dgemm argument {argument} needs {size}", "f /p/a.c:5")

        self.assertEqual(
            self.counts(short("7 (a)", 4), short("7 (a)", 9), short("9 (b)", 4)), [1, 2]
        )
        bare = [ours("wrong-result", text) for text in ("at step 3", "at step -41", "no steps")]
        self.assertEqual(self.counts(*bare), [1, 2])

    def test_python_lines_tell_faults_in_a_library_apart(self):
        def crash(line):
            script = (
                "  in Python:\n    #0 in svd /usr/lib/python3/numpy/linalg.py:1600\n"
                f"    #1 in <module> /p/train.py:{line}\n"
            )
            native = "svd (/usr/lib/python3/numpy/linalg.so+0x10)"
            return ours("crash", "SIGSEGV", native).replace("hint", script + "hint")

        groups = self.groups(crash(3) + crash(3) + crash(9))
        self.assertEqual(outline(groups), [("crash", 1, 9), ("crash", 2, 3)])
        self.assertIn(b"/p/train.py:3 in <module>", self.report("log").stdout)

    def test_python_lines_tell_waits_apart_in_an_interpreter_with_debug_information(self):
        def wait(line):
            script = f"  in Python:\n    #0 in task /p/train.py:{line}\n"
            native = "_PySemaphore_Wait /src/Python/parking_lot.c:244"
            return ours("wait-after-fork", "waits", native).replace("hint", script + "hint")

        self.assertEqual(self.counts(wait(3), wait(3), wait(9)), [1, 2])

    def test_ubsan_is_told_by_its_stack_only_in_a_librarys_header(self):
        def at(place, line):
            return ubsan(place) + stack([f"top {place}", f"f /p/a.c:{line}"])

        self.assertEqual(
            self.counts(at("/p/u.c:3:1", 5), at("/p/u.c:3:1", 6), ubsan("/p/u.c:3:1")), [3]
        )
        header = "/usr/include/c++/12/bits/stl_vector.h:1124:9"
        self.assertEqual(self.counts(at(header, 5), at(header, 6)), [1, 1])

    def test_json_findings_with_the_same_stack_keep_their_own_fields(self):
        def finding(kind, address, line, **more):
            stacks = [{"frames": [{"address": hex(address), "file": "a.c", "line": line}]}]
            fields = {"version": 1, "kind": kind, "severity": "error", "stacks": stacks, **more}
            return json.dumps(fields, separators=(",", ":")) + "\n"

        log = (
            finding("hang", 1, 5)
            + finding("hang", 2, 5)
            + finding("crash", 3, 5)
            + finding("hang", 1, 6)
        )
        self.assertEqual(
            outline(self.groups(log)), [("crash", 1, 5), ("hang", 1, 6), ("hang", 2, 5)]
        )
        log = finding("hang", 1, 5, replay=["a"]) + finding("crash", 1, 5, replay=["a"])
        self.assertEqual([group["replay"] for group in self.groups(log)], [["a"], ["a"]])

    def test_groups_can_be_read_again(self):
        first = self.groups(
            asan("f /p/a.c:5") * 2 + ubsan("/p/u.c:3:1") + race(["a r.c:1"], ["b r.c:2"])
        )
        self.assertEqual(self.groups(self.read("groups.json")), first)

    def compare(self, earlier, now):
        before = self.groups(earlier)
        self.write("baseline.json", self.read("groups.json"))
        return before, self.groups(now, "--baseline", "baseline.json")

    def test_new_known_and_fixed(self):
        before, after = self.compare(
            asan("stays /old/a.c:5", *CALLERS) + asan("goes /old/a.c:9"),
            asan("stays /new/a.c:25", *CALLERS, pid=9) + asan("comes /new/a.c:9"),
        )
        self.assertEqual(
            [(g["location"]["function"], g["status"], g["count"]) for g in after],
            [("comes", "new", 1), ("stays", "known", 1), ("goes", "fixed", 0)],
        )
        self.assertIn(after[1]["fingerprint"], [group["fingerprint"] for group in before])

        # What was fixed is new if it comes back, and a baseline may be replaced in place.
        again = self.groups(asan("goes /old/a.c:9"), "--baseline", "groups.json")
        self.assertEqual([group["status"] for group in again], ["new", "fixed", "fixed"])

    def test_faults_in_one_function_keep_their_own_fingerprints(self):
        def at(*lines):
            return "".join(asan(f"f /p/a.c:{line}") for line in lines)

        def by_line(groups):
            return {g["location"]["line"]: (g.get("status"), g["fingerprint"][-1]) for g in groups}

        self.assertEqual(
            by_line(self.compare(at(5, 9), at(9))[1]), {5: ("fixed", "1"), 9: ("known", "2")}
        )
        self.assertEqual(
            by_line(self.compare(at(5, 9), at(9, 13))[1]), {9: ("known", "1"), 13: ("known", "2")}
        )
        self.assertEqual(
            by_line(self.compare(at(9), at(5, 9))[1]), {5: ("new", "2"), 9: ("known", "1")}
        )

    def test_source_lines_tell_a_moved_fault_from_another(self):
        def status(source, line):
            self.write("a.c", source)
            return [g["status"] for g in self.groups(asan(f"f a.c:{line}"), "--baseline", "first")]

        self.write("a.c", "old();\nother();\n")
        self.groups(asan("f a.c:1"))
        self.write("first", self.read("groups.json"))
        self.assertEqual(status("\n\n  old();\n", 3), ["known"])
        self.assertEqual(status("edited();\n", 1), ["known"])
        self.assertEqual(status("old();\nother();\n", 2), ["new", "fixed"])

    def test_ubsan_across_runs(self):
        for place, expected in (("3:9", ["known"]), ("8:5", ["known"]), ("8:9", ["new", "fixed"])):
            _, after = self.compare(ubsan("u.c:3:5"), ubsan(f"u.c:{place}"))
            self.assertEqual([group["status"] for group in after], expected)

    def test_a_stored_baseline_of_version_1_still_matches(self):
        stored = {
            "version": 1,
            "kind": "heap-buffer-overflow",
            "severity": "error",
            "count": 2,
            "tool": "AddressSanitizer",
            "fingerprint": "69756e247ac957e0:1",
            "message": "",
            "stacks": [{"label": "", "frames": [{"function": "f", "file": "a.c", "line": 5}]}],
        }
        self.assertEqual(self.groups(asan("f /p/a.c:7"))[0]["fingerprint"], stored["fingerprint"])
        baseline = self.write("baseline.json", json.dumps(stored).encode("utf-16"))
        self.assertEqual(
            self.groups(asan("f /p/a.c:7"), "--baseline", baseline)[0]["status"], "known"
        )
