"""What the reports of unsafe signal handlers say, and which handlers get none."""

from transcripts import TranscriptTest


class HandlerReports(TranscriptTest):
    prelude = """
#include <signal.h>
pthread_mutex_t mutex;
pthread_once_t once;
sigjmp_buf place;
int calls, limit;
#define TRY if (sigsetjmp(place, 1) == 0)
void handle(int number, void (*function)(), int flags) {
  sigaction(number, &(struct sigaction){.sa_handler = function, .sa_flags = flags}, 0);
}
void first_fault() { *(volatile int *)8 = 0; }
void faults() { *(volatile int *)16 = 0; }
void traps() { raise(SIGILL); }
void aborts() { abort(); }
void raises(int number) { raise(number); }
void raises_a_while(int number) { if (++calls < 100) raise(number); else _exit(0); }
void locks() { pthread_mutex_lock(&mutex); }
void initialises() { pthread_once(&once, first_fault); }
void prints() { fputs("b", stdout); }
void prints_elsewhere() { fputs("b", stderr), _exit(0); }
void jumps() { siglongjmp(place, 1); }
void probes() { if (++calls == 1) faults(); _exit(0); }
void allocates() { malloc(8), _exit(0); }
long damaged[8] = {0, 3};
void corrupt_free() { free(damaged + 2); }
char *kept;
void resizes() { CHECK(!memcmp(realloc(kept, 900), "abc", 3)), free(malloc(1)), exit(0); }
// Faults at a new place each time.
#define AT(n) if (calls == n) *(volatile int *)8 = 0;
#define EIGHT AT(1) AT(2) AT(3) AT(4) AT(5) AT(6) AT(7) AT(8)
void wanders() { if (++calls == limit) _exit(0); EIGHT }
void overrun() { ((char *)malloc(16))[16] = 0; }
void break_stdout() { int p[2]; pipe(p), close(p[0]), dup2(p[1], 1), setbuf(stdout, 0); }
"""

    def test_a_handler_that_meets_its_own_thread_shows_both(self):
        cases = {
            "handle(SIGUSR1, locks, 0); pthread_mutex_lock(&mutex); raise(SIGUSR1)": """
                error unsafe-handler: a signal handler waits for a lock that its own thread holds
                [] void locks() { pthread_mutex_lock(&mutex); }
                [the lock was taken here] pthread_mutex_lock(&mutex)
                [the signal interrupted this] raise(SIGUSR1)
                hint: in the handler, only set a flag or write to a pipe, and do the work outside
                  it; or block the signal, and take it with sigwait
            """,
            "handle(SIGSEGV, locks, 0); pthread_mutex_lock(&mutex); first_fault()": """
                error unsafe-handler: the handler for SIGSEGV waits for a lock that its own thread
                  holds
                [] void locks() { pthread_mutex_lock(&mutex); }
                [the first fault, SIGSEGV, was here] void first_fault() { *(volatile int *)8 = 0; }
                [the lock was taken here] pthread_mutex_lock(&mutex)
                hint: fix the first fault too; a crash handler may call only async-signal-safe
                  functions, such as write and _exit, and must restore SIG_DFL before it raises the
                  signal or aborts
            """,
            "handle(SIGSEGV, initialises, 0); initialises()": """
                error unsafe-handler: the handler for SIGSEGV waits for a one-time initialisation
                  that its own thread is in the middle of
                [] void initialises() { pthread_once(&once, first_fault); }
                [the first fault, SIGSEGV, was here] void first_fault() { *(volatile int *)8 = 0; }
                hint: fix the first fault too; a crash handler may call only async-signal-safe
                  functions, such as write and _exit, and must restore SIG_DFL before it raises the
                  signal or aborts
            """,
            "handle(SIGABRT, allocates, 0); corrupt_free()": """
                error unsafe-handler: the handler for SIGABRT calls the allocator, and it has
                  interrupted the allocator, which may hold its lock
                [] void allocates() { malloc(8), _exit(0); }
                [the first fault, SIGABRT, was here] void corrupt_free() { free(damaged + 2); }
                hint: fix the first fault too; a crash handler may call only async-signal-safe
                  functions, such as write and _exit, and must restore SIG_DFL before it raises the
                  signal or aborts
            """,
            'handle(SIGPIPE, prints, 0), break_stdout(); printf("%d", 1)': """
                error unsafe-handler: a signal handler writes to a stream, and it has interrupted a
                  write to the same stream
                [] void prints() { fputs("b", stdout); }
                [the signal interrupted this] printf("%d", 1)
                hint: in the handler, only set a flag or write to a pipe, and do the work outside
                  it; or block the signal, and take it with sigwait
            """,
            'handle(SIGPIPE, prints, 0), break_stdout(); fwrite("a", 1, 1, stdout)': """
                error unsafe-handler: a signal handler writes to a stream, and it has interrupted a
                  write to the same stream
                [] void prints() { fputs("b", stdout); }
                [the signal interrupted this] fwrite("a", 1, 1, stdout)
                hint: in the handler, only set a flag or write to a pipe, and do the work outside
                  it; or block the signal, and take it with sigwait
            """,
        }
        self.verify_transcripts(cases)

    def test_a_handler_that_recurs_shows_the_first_fault(self):
        cases = {
            "handle(SIGSEGV, faults, 0); first_fault()": """
                error unsafe-handler: the handler for SIGSEGV causes SIGSEGV itself
                [] void faults() { *(volatile int *)16 = 0; }
                [the first fault, SIGSEGV, was here] void first_fault() { *(volatile int *)8 = 0; }
                hint: fix the first fault too; a crash handler may call only async-signal-safe
                  functions, such as write and _exit, and must restore SIG_DFL before it raises the
                  signal or aborts
            """,
            "handle(SIGSEGV, faults, SA_NODEFER); first_fault()": """
                error unsafe-handler: the handler for SIGSEGV causes SIGSEGV itself
                [] void faults() { *(volatile int *)16 = 0; }
                [the first fault, SIGSEGV, was here] void first_fault() { *(volatile int *)8 = 0; }
                hint: fix the first fault too; a crash handler may call only async-signal-safe
                  functions, such as write and _exit, and must restore SIG_DFL before it raises the
                  signal or aborts
            """,
            "handle(SIGSEGV, aborts, 0), handle(SIGABRT, aborts, 0); first_fault()": """
                error unsafe-handler: the handler for SIGABRT aborts, and so is called again without
                  end
                [] void aborts() { abort(); }
                [the first fault, SIGSEGV, was here] void first_fault() { *(volatile int *)8 = 0; }
                hint: fix the first fault too; a crash handler may call only async-signal-safe
                  functions, such as write and _exit, and must restore SIG_DFL before it raises the
                  signal or aborts
            """,
            "handle(SIGSEGV, raises, 0); first_fault()": """
                error unsafe-handler: the handler for SIGSEGV raises that signal, and so is called
                  again without end
                [] void raises(int number) { raise(number); }
                [the first fault, SIGSEGV, was here] void first_fault() { *(volatile int *)8 = 0; }
                hint: fix the first fault too; a crash handler may call only async-signal-safe
                  functions, such as write and _exit, and must restore SIG_DFL before it raises the
                  signal or aborts
            """,
            "handle(SIGILL, raises, SA_NODEFER); traps()": """
                error unsafe-handler: the handler for SIGILL raises SIGILL itself
                [] void raises(int number) { raise(number); }
                [the first fault, SIGILL, was here] void traps() { raise(SIGILL); }
                hint: fix the first fault too; a crash handler may call only async-signal-safe
                  functions, such as write and _exit, and must restore SIG_DFL before it raises the
                  signal or aborts
            """,
            "handle(SIGILL, faults, 0), handle(SIGSEGV, faults, 0); traps()": """
                error unsafe-handler: the handler for SIGSEGV causes SIGSEGV itself
                [] void faults() { *(volatile int *)16 = 0; }
                [the first fault, SIGILL, was here] void traps() { raise(SIGILL); }
                hint: fix the first fault too; a crash handler may call only async-signal-safe
                  functions, such as write and _exit, and must restore SIG_DFL before it raises the
                  signal or aborts
            """,
        }
        self.verify_transcripts(cases)

    def test_the_verdict_in_each_harder_case(self):
        unsafe, overflow = "unsafe-handler", "heap-overflow"
        masked = "struct sigaction all = {faults}; sigfillset(&all.sa_mask)"
        cases = [
            ("overrun(); handle(SIGSEGV, faults, 0); first_fault()", "", [overflow, unsafe]),
            ("overrun(); handle(SIGABRT, allocates, 0); corrupt_free()", "", [overflow, unsafe]),
            ("limit = 8, handle(SIGSEGV, wanders, SA_NODEFER); first_fault()", "", []),
            ("limit = 9, handle(SIGSEGV, wanders, SA_NODEFER); first_fault()", "", [unsafe]),
            (
                f"{masked}; sigaction(SIGILL, &all, 0), handle(SIGSEGV, _exit, 0); traps()",
                "",
                [unsafe],
            ),
            ("handle(SIGSEGV, faults, 0); first_fault()", "hangs", ["crash"]),
            ("handle(SIGILL, faults, 0); traps()", "", ["crash"]),
            ("handle(SIGABRT, getpid, 0); TIMES(200) raise(SIGABRT)", "", []),
        ]
        self.build_table([code for code, *_ in cases], "-pthread", prelude=self.prelude)
        for number, (code, skip, kinds) in enumerate(cases):
            flags, env = ["--skip", skip] * bool(skip), {"TENSAN_OPTIONS": "symbolizer=none"}
            result = self.check("./table", str(number), flags=flags, env=env)
            self.assertEqual((result.kinds, result.returncode), (kinds, 66 * bool(kinds)), code)

    def test_with_the_check_skipped_a_handler_can_still_use_the_allocator(self):
        code = 'kept = memcpy(malloc(3), "abc", 3), handle(SIGABRT, resizes, 0); corrupt_free()'
        for heap in ("canary", "guard"):
            self.verify_transcripts({code: ""}, "--skip", "hangs", f"--heap={heap}")

    def test_a_handler_that_does_no_harm_is_left_alone(self):
        cases = {
            "handle(SIGUSR1, allocates, 0); raise(SIGUSR1)": "",
            "handle(SIGSEGV, probes, SA_NODEFER); first_fault()": "",
            "handle(SIGSEGV, raises_a_while, 0); first_fault()": "",
            'handle(SIGPIPE, prints_elsewhere, 0), break_stdout(); puts("a")': "",
            "handle(SIGSEGV, jumps, 0); TIMES(200) TRY first_fault()": "",
            'handle(SIGPIPE, jumps, 0), break_stdout(); TIMES(3) TRY puts("a")': "",
            "handle(SIGABRT, jumps, 0); TRY corrupt_free(); free(malloc(8))": "",
        }
        self.verify_transcripts(cases)
