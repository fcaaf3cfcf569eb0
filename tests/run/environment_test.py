"""Which changes to the environment are reported, and how long the search for a race delays them."""

import sys

from harness import RunTest
from scenarios import Scenarios, outputs, scenario

ENVIRONMENT = """#include <string.h>
void look() { getenv("MODE"); }
void change() { setenv("MODE", "secret", 1); }
char *volatile no_name;
"""

CHANGES = {
    'setenv("MODE", "secret", 1)': "setenv('MODE')",
    'setenv("NEW", "secret", 0)': "setenv('NEW')",
    'putenv("MODE=secret")': "putenv('MODE')",
    'unsetenv("MODE")': "unsetenv('MODE')",
    "clearenv()": "clearenv()",
}
NO_CHANGES = {
    'setenv("MODE", "secret", 0)': "setenv('MODE')",
    'unsetenv("NEW")': "unsetenv('NEW')",
    "MUST(unsetenv(no_name) == -1 && errno == EINVAL)": "unsetenv()",
}


def race(call="setenv('MODE')", reader="T1"):
    return {
        "kind": "env-race",
        "message": f"{call} changes the environment while thread {reader} is reading it\n"
        "  a change can free the array that getenv is searching",
        "hint": "change the environment before starting threads, or read it once at the start",
    }


def write_at_fork(call="setenv('MODE')"):
    return {
        "kind": "env-write-at-fork",
        "message": f"{call} is called in a fork handler of a process that has other threads\n"
        "  if one of them is using the environment, the parent can crash or the child hang",
        "hint": "keep the setting in a variable, or set it before starting threads, "
        "or pass it to exec",
    }


class Changes(Scenarios):
    PRELUDE = ENVIRONMENT

    test_each_change_is_a_race_with_a_reader = scenario(
        "ON(1, look());" + "".join(f"AFTER_MS(1, ON(1, look())); TIMED({c});" for c in CHANGES),
        *map(race, CHANGES.values()),
        prints="1ms 1ms 1ms 1ms 1ms",
    )
    test_a_call_that_changes_nothing_is_not_delayed = scenario(
        "change(); ON(1, look()); TIMED(%s);", prints="0ms", each=NO_CHANGES
    )
    test_the_report_shows_the_thread_that_read_during_the_delay = scenario(
        """ON(1, secure_getenv("MODE")); ON(2, look()); ON(3, look());
        AFTER_MS(299, ON(2, secure_getenv("MODE")));  // read here
        TIMED(change());  // reported""",
        race(reader="T2"),
        prints="299ms",
    )
    test_a_read_between_two_changes_is_no_race = scenario(
        "ON(1, look()); TIMED(change()); pass_ms(5000); ON(1, look()); TIMED(change());",
        prints="300ms 300ms",
    )
    test_the_delay_suits_the_slowest_recent_reader = outputs(
        "ON(1, look()); %s; TIMED(change());",
        {
            "": "300ms",
            "pass_ms(1999)": "300ms",
            "pass_ms(2000)": "0ms",
            "pass_ms(250); ON(1, look())": "800ms",
            "pass_ms(250); ON(1, look()); pass_ms(10); ON(1, look())": "800ms",
            "pass_ms(250); ON(1, look()); ON(2, look())": "800ms",
            "ON(2, look()); pass_ms(250); ON(2, look())": "800ms",
            "pass_ms(2000); ON(1, look())": "1100ms",
            "pass_ms(250); ON(1, look()); pass_ms(2001); ON(1, look())": "300ms",
            "pass_ms(65536 + 250); ON(1, look())": "300ms",
            "TIMED(change())": "300ms 0ms",
            "end_thread(1); ON(2); ON(3); end_thread(2)": "0ms",
            "follow_child(fork()); ON(2)": "0ms",
        },
    )
    test_the_writers_own_reads_and_those_before_any_thread_do_not_count = scenario(
        "look(); ON(1, look(); TIMED(change()));", prints="0ms"
    )
    test_the_delays_have_a_total = scenario(
        "for (int i = 0; i < 12; ++i) ON(1, look()), TIMED(change()), pass_ms(5000);",
        prints="300ms " * 10 + "0ms 0ms",
    )

    RACE = "ON(1, look()); AFTER_MS(1, ON(1, look())); TIMED(change());"
    test_a_race_can_be_skipped = scenario(RACE, prints="0ms", skip="env")
    test_a_race_counts_in_a_librarys_constructor = scenario(
        RACE, race(), prints="1ms", is_early=True
    )
    test_it_can_be_skipped_there = scenario(RACE, prints="0ms", skip="env", is_early=True)

    test_every_call_is_a_fault_in_a_fork_handler = scenario(
        "change(); ON(1); pthread_atfork([] { %s; }, NULL, NULL); follow_parent(fork());"
        % "; ".join([*NO_CHANGES, *CHANGES]),
        *map(write_at_fork, [*NO_CHANGES.values(), *CHANGES.values()]),
        halts=False,
    )
    test_each_kind_of_handler_is_checked = scenario(
        "ON(1); pthread_atfork(%s); follow_child(fork());",
        write_at_fork(),
        each=["change, NULL, NULL", "NULL, change, NULL", "NULL, NULL, change"],
    )
    test_a_handler_may_change_it_if_there_is_no_other_thread = scenario(
        "%s; pthread_atfork(change, change, change); follow_child(fork());",
        each=["", "ON(1); end_thread(1)", "ON(1); follow_child(fork())"],
    )
    test_either_side_may_change_it_after_the_fork = scenario(
        "ON(1); %s(fork()); memset(alloca(4096), 1, 4096); change();",
        each=["follow_child", "follow_parent"],
    )
    test_a_fork_inside_a_handler_does_not_end_the_outer_one = scenario(
        """ON(1); pthread_atfork([] { follow_parent(_Fork()); change(); }, NULL, NULL);
        follow_parent(fork());""",
        write_at_fork(),
    )


class Python(RunTest):
    def test_the_interpreters_lock_orders_reads_with_changes(self):
        script = """import ctypes, os, threading
getenv, has_read = ctypes.PyDLL(None).getenv, threading.Event()
def poll():
    while True: getenv(b"MODE"), has_read.set()
threading.Thread(target=poll, daemon=True).start()
has_read.wait()
os.environ["MODE"] = "second"
"""
        result = self.check(sys.executable, "-Sc", script)
        self.assertEqual((result.returncode, result.kinds), (0, []), result.stderr)
