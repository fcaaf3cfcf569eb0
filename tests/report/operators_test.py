"""Faults of different operators stay apart, even if they share every frame."""

import os
import pathlib
import subprocess

from harness import ReportTest, asan, ours, stack

PROGRAM = pathlib.Path(os.environ["TENSAN"]).with_name("shared_adapter_check")
SHARED = ["copy /p/adapter.h:5", "unpack /p/adapter.h:9", "adapter<F> /p/adapter.h:20"]
DISPATCH = "tensan::internal::run_kernel() /t/src/tensan/ops/dispatch.cpp:66"


def audited(name, size=1):
    return asan(*SHARED) + f"tensan: check 'bounds' failed for {name}(x=float32({size},))\n"


def in_task(name, *frames):
    return (
        asan(*SHARED, *frames)
        + f"==7==tensan: the report above comes from a task\ntask '{name}' was pushed here:\n"
        + stack(["main /p/m.cpp:3"])
    )


def operators(groups, key):
    return sorted((group.get("operator", ""), group.get(key)) for group in groups)


class OperatorsTest(ReportTest):
    def test_the_audit_of_two_operators_with_one_adapter(self):
        for fault in ("result", "overrun", "input", "crash", "killed", "hang"):
            names = [f"{fault}_one", f"{fault}_two"]
            self.write("found.json", "")
            log = subprocess.run(
                [PROGRAM, *names, "--only", "bounds", "--only", "values", "--only", "operands"]
                + (["--timeout", "0.2"] if fault == "hang" else []),
                cwd=self.folder,
                env={**os.environ, "TENSAN_OPTIONS": "json_path=found.json"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                check=False,
            ).stdout
            with self.subTest(fault):
                expected = [(name, 2) for name in names]
                self.assertEqual(operators(self.groups(log * 2), "count"), expected)
                if found := self.read("found.json"):
                    self.assertEqual(operators(self.groups(found * 2), "count"), expected)

    def test_each_way_of_naming_the_operator(self):
        for way, report in {
            "the failed check": audited,
            "a fuzzer's input": lambda name: f"tensan: the input is {name}(x=1)\n" + asan(*SHARED),
            "the replay": lambda name: asan(*SHARED)
            + f"tensan: to replay this run: ./check {name} --case float32:0:\n",
            "the message": lambda name: ours("wrong-result", f"no\n  in {name}(x=1)", *SHARED),
            "the task": lambda name: in_task(name + " gradient", DISPATCH),
        }.items():
            with self.subTest(way):
                groups = self.groups(report("blur") + report("sharpen") + report("blur"))
                self.assertEqual(operators(groups, "count"), [("blur", 2), ("sharpen", 1)])
                self.assertEqual(self.groups(self.read("groups.json")), groups)

    def test_one_fault_in_many_tests_is_one_group(self):
        log = asan(*SHARED) + "".join(audited("blur", size) for size in range(9))
        log += in_task("blur", DISPATCH)
        self.assertEqual(operators(self.groups(log), "count"), [("blur", 11)])

    def test_other_tasks_are_not_operators(self):
        self.assertEqual(operators(self.groups(in_task("a") + in_task("b")), "count"), [("", 2)])

    def test_a_second_operator_does_not_pass_for_a_known_one(self):
        def statuses(earlier, now):
            self.groups(earlier)
            self.write("baseline.json", self.read("groups.json"))
            groups = self.groups(now, "--baseline", "baseline.json")
            self.assertEqual(len({group["fingerprint"] for group in groups}), len(groups))
            return operators(groups, "status")

        blur, sharpen, unnamed = audited("blur"), audited("sharpen"), asan(*SHARED)
        moved = blur.replace("adapter.h:5", "adapter.h:6")
        self.assertEqual(statuses(blur, sharpen), [("blur", "fixed"), ("sharpen", "new")])
        self.assertEqual(statuses(sharpen, blur + sharpen), [("blur", "new"), ("sharpen", "known")])
        self.assertEqual(statuses(blur + sharpen, moved), [("blur", "known"), ("sharpen", "fixed")])
        self.assertEqual(statuses(unnamed, blur + sharpen), [("blur", "known"), ("sharpen", "new")])
        self.assertEqual(statuses(unnamed, moved), [("blur", "known")])
        self.assertEqual(statuses(moved, unnamed), [("", "known")])
