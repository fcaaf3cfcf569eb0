"""Failures that are not a sanitizer's usual report, and lines that only look like failures."""

from harness import ReportTest, asan, outline, ours
from variants import VARIANTS

FAILURES = {
    "tool-failure": """\
==1==ERROR: AddressSanitizer failed to allocate 0x1000 (4096) bytes at address 0x7000 (errno: 12)
==1==ERROR: ThreadSanitizer setrlimit() failed 22
==1==ERROR: Failed to protect the shadow gap. AddressSanitizer cannot proceed correctly. ABORTING.
==1==LeakSanitizer has encountered a fatal error.
==1==Shadow memory range interleaves with an existing memory mapping. ASan cannot proceed correctly.
==1==ASan runtime does not come first in initial library list; you should either link runtime
==1==Your application is linked against incompatible ASan runtimes.
==1==AddressSanitizer: hard rss limit exhausted (100Mb vs 213Mb)
==1==AddressSanitizer: Thread limit (4194304 threads) exceeded. Dying.
==1==AddressSanitizer's allocator is terminating the process instead of returning 0
==1==AddressSanitizer CHECK failed: ../asan_rtl.cc:421 "((!inited)) != (0)" (0x0, 0x0)
==1==You are trying to dlopen a a.so shared library with RTLD_DEEPBIND flag which is incompatible
==1==ThreadSanitizer: starting new threads after multi-threaded fork is not supported. Dying (set
AddressSanitizer: CHECK failed: asan_interceptors.cpp:335 "((real)) != (0)" (0x0, 0x0) (tid=1)
AddressSanitizer: failed to read suppressions file '/p/asan.supp'
AddressSanitizer: ERROR: expected '=' in ASAN_OPTIONS
FATAL: ThreadSanitizer: unexpected memory mapping 0x5b4e-0x5b4f
FATAL: MemorySanitizer can not mmap the shadow memory.
FATAL: HWAddressSanitizer requires a kernel with tagged address ABI.
ThreadSanitizer: can't find longjmp buf
ThreadSanitizer: main thread finished with ignores enabled
ThreadSanitizer: DenseSlabAllocator overflow (1*2). Dying.
safestack CHECK failed: safestack.cpp:95 MAP_FAILED != addr
ERROR: Can't open file: logs/asan.15674 (reason: 20)
ERROR: Can't create directory: logs
(total_mmaped >> 20) < common_flags()->mmap_limit_mb
./app: error while loading shared libraries: libtsan.so.2: failed to map segment from shared object
libFuzzer: sigaction failed with 22
ERROR: The required directory "corpus" does not exist
Scudo ERROR: internal map failure (error desc=Out of memory)
GWP-ASan Error: SampleRate is < 0.
valgrind: ./app: No such file or directory
valgrind:  Fatal error at startup: a function redirection
drd: drd_malloc_wrappers.c:113 (handle_free): Assertion 'success' failed.
==1==     Valgrind's memory management: out of memory:
========= Error: process didn't terminate successfully
tensan: the checker is out of memory""",
    "deadly-signal": "AddressSanitizer:DEADLYSIGNAL\nThreadSanitizer:DEADLYSIGNAL\nASAN:SIGSEGV",
    "undefined-behavior": "ubsan: add-overflow by 0x0000558073f04d8c",
    "allocator-error": "Scudo ERROR: invalid chunk state when deallocating address 0x7f10",
    "heap-corruption": """\
free(): double free detected in tcache 2
free(): invalid next size (fast)
malloc(): corrupted top size
realloc(): invalid old size
munmap_chunk(): invalid pointer
double free or corruption (!prev)
corrupted size vs. prev_size
*** Error in `./app': free(): invalid pointer: 0x00007f10 ***
*** GWP-ASan detected a memory error ***""",
    "stack-smashing": "*** stack smashing detected ***: terminated",
    "buffer-overflow": "*** buffer overflow detected ***: terminated",
    "type-aliasing-violation": "==1==ERROR: TypeSanitizer: type-aliasing-violation on address 0x1",
    "unsafe-library-call": "==1==ERROR: RealtimeSanitizer: unsafe-library-call",
    "tag-mismatch": "==1==ERROR: HWAddressSanitizer: tag-mismatch on address 0x1 at pc 0x2",
    "invalid-read": "==1== Invalid read of size 4\n==00:00:00:01.867 1== Invalid read of size 4",
    "crash": """\
Segmentation fault (core dumped)
./test.sh: line 3:  4121 Segmentation fault      ./app
terminate called after throwing an instance of 'std::bad_alloc'
app: a.c:3: main: Assertion `n > 0' failed.
Fatal Python error: Segmentation fault
1/1 Test #1: blur .............***Exception: SegFault  0.01 sec
tensan: the audit of blur ended with signal 9""",
    "unclassified-failure": """\
==1==ERROR: a way to die that is yet to be invented
==1==FATAL: another
==1==ABORTING
==1== ERROR SUMMARY: 1,200 errors from 1 contexts (suppressed: 0 from 0)
========= ERROR SUMMARY: 1 error
ThreadSanitizer: reported 2 warnings
Found 1 data race(s)
3 of 4 operators passed; failed: blur
tensan: 1 error, 0 warnings; 3 BLAS or LAPACK calls checked""",
}

HARMLESS = """\
test_p.py::test_parses[WARNING: ThreadSanitizer: data race (pid=1)] PASSED [ 40%]
test_p.py::test_parses[a.c:1:2: runtime error: signed integer overflow] PASSED [ 20%]
    Start 5: reads a.c:1:2: runtime error: shift
    3 |  int u; // a.c:1:1: runtime error: division by zero
ERROR: AddressSanitizer: heap-buffer-overflow is recognised ... ok
==1==AddressSanitizer: failed to intercept '__isoc99_printf'
==1==AddressSanitizer: libc interceptors initialized
==1==AddressSanitizer: soft rss limit exhausted (100Mb vs 213Mb)
==1==WARNING: AddressSanitizer failed to allocate 0xffffffffffffffff bytes
==1==WARNING: ASan doesn't fully support makecontext/swapcontext functions and may produce false
==1==WARNING: ASan is ignoring requested __asan_handle_no_return: stack type: default top: 0x1
==1==WARNING: invalid path to external symbolizer!
==1==WARNING: MemorySanitizer: memory layout is incompatible, possibly due to high-entropy ASLR.
WARNING: ThreadSanitizer: memory layout is incompatible, possibly due to high-entropy ASLR.
==1==WARNING: DataFlowSanitizer: call to uninstrumented function f
==1==AddressSanitizer: WARNING: unexpected format specifier in printf interceptor: %y
==1==LeakSanitizer: checking for leaks
==1==ThreadSanitizer: starting new threads after multi-threaded fork is not supported (pid 1). Cont
***** Running under ThreadSanitizer v3 (pid 1) *****
ThreadSanitizer: Matched 1 suppressions (pid=1):
ThreadSanitizer: reported 0 warnings
==1== libFuzzer: run interrupted; exiting
WARNING: Failed to find function "__sanitizer_acquire_crash_state".
Scudo WARNING: found 1 unrecognized flag(s):
==1== Memcheck, a memory error detector
==1== Warning: set address range perms: large range [0x1, 0x2) (undefined)
==1==    definitely lost: 0 bytes in 0 blocks
==1== ERROR SUMMARY: 0 errors from 0 contexts (suppressed: 4 from 4)
========= COMPUTE-SANITIZER
========= ERROR SUMMARY: 0 errors
========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)
========= Error: handling tests =========
tensan: 0 errors, 0 warnings; 3 BLAS or LAPACK calls checked
clang -fsanitize=address,undefined -DMSG="AddressSanitizer:DEADLYSIGNAL" -c a.c
-- Performing Test HAVE_AddressSanitizer - Failed
Setting up valgrind (1:3.19.0-1) ...
[ RUN      ] LeakSanitizer.HasEncounteredAFatalError
test_log.py::test_parse[AddressSanitizer:DEADLYSIGNAL] PASSED
test_log.py::test_parse[==1==LeakSanitizer has encountered a fatal error.] PASSED
1/9 Test #1: double free or corruption (out) ....   Passed    0.01 sec
ok 3 - free(): invalid pointer
{"name": "==1==ERROR: AddressSanitizer: heap-use-after-free", "outcome": "passed"}
{"version": 3, "kind": "Event", "severity": "error"}
+ grep -c 'LeakSanitizer has encountered a fatal error.' log
+ echo '==1==ERROR: AddressSanitizer: SEGV on unknown address\\n    #0 0x1 in f a.c:1\\n'
if grep -q "==1== Invalid read of size 4" log; then
    Report("ERROR: AddressSanitizer: attempting free on address %p in thread %s\\n",
    Printf("ThreadSanitizer: can't find longjmp buf\\n");
    malloc_printerr ("free(): invalid pointer");
    assert "AddressSanitizer:DEADLYSIGNAL" not in output
// CHECK: ==1==ERROR: AddressSanitizer: heap-use-after-free on address
// CHECK: a.c:3:1: runtime error: division by zero
If you see `AddressSanitizer:DEADLYSIGNAL`, or `==1==ERROR: LeakSanitizer: detected memory leaks`
A message such as free(): invalid pointer means that the heap is damaged.
Go prints WARNING: DATA RACE
- double free or corruption (out)
Segmentation fault handling is tested next
"""

GO_RACE = """\
==================
WARNING: DATA RACE
{0} at 0x00c000012345 by goroutine 7:
  example.com/cache.(*Map).{1}()
      /p/cache.go:{2} +0x44

Previous {3} at 0x00c000012345 by main goroutine:
  example.com/cache.(*Map).{4}()
      /p/cache.go:{5} +0x88

Goroutine 7 (running) created at:
  main.main()
      /p/main.go:9 +0x1c
==================
Found 1 data race(s)
"""

CUDA = """\
========= COMPUTE-SANITIZER
========= Invalid __global__ write of size 4 bytes
=========     at blur(float *, int)+0x70 in /p/blur.cu:12
=========     by thread ({},0,0) in block (0,0,0)
=========     Address 0x7f10 is out of bounds
=========     Saved host backtrace up to driver entry point at kernel launch time
=========     Host Frame: main [0x9544] in app
=========
========= Error: Race reported between Write access at sum(int *)+0x90 in /p/sum.cu:5
=========     and Read access at sum(int *)+0xb0 in /p/sum.cu:7 [16 hazards]
=========
========= ERROR SUMMARY: 2 errors
"""


class FailuresTest(ReportTest):
    def kinds(self, log):
        return sorted(group["kind"] for group in self.groups(log))

    def test_each_failure_is_a_finding(self):
        for kind, lines in FAILURES.items():
            for line in lines.splitlines():
                with self.subTest(line):
                    self.assertEqual(self.kinds(f"starting\n{line}\n"), [kind])

    def test_failures_in_logs_as_they_are_kept(self):
        log = "".join(FAILURES[kind] + "\n" for kind in ("tool-failure", "heap-corruption"))
        expected = outline(self.groups(log))
        for name, change in VARIANTS.items():
            with self.subTest(name):
                self.assertEqual(outline(self.groups(change(log))), expected)

    def test_what_only_looks_like_a_failure_is_none(self):
        for line in HARMLESS.splitlines():
            with self.subTest(line):
                self.assertEqual(self.groups(line + "\n"), [])
        self.assertEqual(self.groups(HARMLESS), [])

    def test_a_failure_does_not_hide_behind_a_report(self):
        for line in ("==2==LeakSanitizer has encountered a fatal error.", "free(): invalid size"):
            for log in (f"{line}\n{asan('f a.c:1')}", f"{asan('f a.c:1')}{line}\n"):
                self.assertEqual(len(self.groups(log)), 2)

    def test_the_lines_around_a_report_add_nothing(self):
        signal = "AddressSanitizer:DEADLYSIGNAL\n"
        log = 2 * signal + asan("f a.c:1", kind="SEGV") + "Aborted (core dumped)\n"
        self.assertEqual(self.kinds(log), ["SEGV"])
        log = "free(): invalid pointer\n" + ours("crash", "SIGABRT", "f a.c:1")
        self.assertEqual(self.kinds(log), ["crash"])

    def test_messages_are_grouped_without_their_numbers(self):
        log = "".join(
            f"=={n}==ERROR: {tool}Sanitizer failed to allocate {n:#x} ({n}) bytes of stack\n"
            for tool, n in (("Address", 1), ("Address", 4096), ("Thread", 2))
        )
        self.assertEqual([group["count"] for group in self.groups(log)], [2, 1])
        log = "".join(f"ubsan: add-overflow by {pc:#018x}\n" for pc in (0x5D8C, 0x7D8C, 0x5DA0))
        self.assertEqual([group["count"] for group in self.groups(log)], [2, 1])

    def test_gos_race_detector(self):
        put, get = ("Write", "Put", 5), ("Read", "Get", 9)
        other = GO_RACE.format(*put, "Read", "Len", 12)
        log = GO_RACE.format(*put, *get) + GO_RACE.format(*get, *put) + other
        self.assertEqual(outline(self.groups(log)), [("data-race", 1, 5), ("data-race", 2, 5)])
        self.assertIn(b"against: /p/cache.go:9 in Get", self.report("log").stdout)

    def test_compute_sanitizer(self):
        self.assertEqual(
            outline(self.groups(CUDA.format(1) + CUDA.format(2))),
            [("data-race", 2, 5), ("invalid-write", 2, 12)],
        )

    def test_an_unknown_report_of_valgrinds(self):
        log = "==1== Something new\n==1==    at 0x1: f (a.c:3)\n==1== \n"
        self.assertEqual(outline(self.groups(log)), [("unclassified-failure", 1, 3)])
        self.assertEqual(self.groups(log + "==1== ERROR SUMMARY: 0 errors from 0 contexts\n"), [])
