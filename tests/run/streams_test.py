"""Each way of writing to a stream is watched, and does what it does unchecked."""

from tables import Case, TableTest

PRELUDE = """
#include <signal.h>
#include <stdarg.h>
int __printf_chk(), __fprintf_chk(), __vfprintf_chk();
int with_list(int is_checked, const char *format, ...) {
  va_list list;
  va_start(list, format);
  return is_checked ? __vfprintf_chk(stdout, 1, format, list) : vfprintf(stdout, format, list);
}
static int calls, original;
void prints() { dup2(original, 1), fputs("", stdout), _exit(0); }
void prints_second_time() { ++calls == 1 ? fputs("", stderr) : (prints(), 0); }
void flushes_all() { dup2(original, 1), fflush(NULL), _exit(0); }
void break_stdout(void (*handler)()) {
  int ends[2];
  original = dup(1), pipe(ends), close(ends[0]), dup2(ends[1], 1), signal(SIGPIPE, handler);
}
long raises_twice() { return raise(SIGUSR1), raise(SIGUSR1), 1; }
long writes_again() { return ++calls == 1 ? fputs("", stdout) : 0, 1; }
void write_through(long (*function)()) {
  original = 1, stdout = fopencookie(0, "w", (cookie_io_functions_t){.write = function});
  setbuf(stdout, 0), fputs("a", stdout);
}
"""
# Each writes "7", and gives 1.
WRITES = [
    "fputc('7', stdout) == '7'",
    "putc('7', stdout) == '7'",
    'fputs("7", stdout) >= 0',
    'fwrite("7", 1, 1, stdout)',
    'printf("%d", 7)',
    'fprintf(stdout, "%d", 7)',
    '__printf_chk(1, "%d", 7)',
    '__fprintf_chk(stdout, 1, "%d", 7)',
    'with_list(0, "%d", 7)',
    'with_list(1, "%d", 7)',
]
UNSAFE = (
    "unsafe-handler: a signal handler writes to a stream, and it has interrupted a write to the "
    "same stream"
)


def case(code, *findings, **more):
    return Case(code, *findings, checked=0, **more)


class Streams(TableTest):
    def test_each_function(self):
        every = "; ".join(f"CHECK(({write}) == 1)" for write in WRITES)
        interrupted = "break_stdout(prints), setbuf(stdout, 0); %s"
        cases = [
            case(f'{every}; CHECK(puts("") >= 0 && fflush(stdout) == 0)', output="7" * 10 + "\n"),
            *(case(interrupted % write, UNSAFE) for write in [*WRITES, 'puts("")']),
            case("break_stdout(prints), putchar(7); fflush(stdout)", UNSAFE),
            case("break_stdout(flushes_all), putchar('7'); fflush(NULL)", output="7"),
            case("signal(SIGUSR1, prints_second_time); write_through(raises_twice)", UNSAFE),
            case("write_through(writes_again)"),
            case(interrupted % WRITES[0], flags="--skip hangs"),
        ]
        self.verify(cases, prelude=PRELUDE)

    def test_another_definition_is_not_passed_over(self):
        source = 'int puts(const char *text) { return write(1, "own", 3); }'
        user = 'void greet(void) { puts("plain"); }'
        self.library("rival", source=source)
        self.library("user", source=user)
        self.library("both", "", "./rival.so", source=user)
        deep = 'FIND(dlopen("./both.so", RTLD_LAZY | RTLD_DEEPBIND), greet)()'
        self.verify([case(deep, output="own"), case("FROM(user, greet)()", output="plain\n")])
        cases = [case('puts("plain")', output="own"), case("FROM(user, greet)()", output="own")]
        self.verify(cases, "./rival.so")
