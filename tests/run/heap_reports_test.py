"""What the reports of heap faults say."""

from transcripts import TranscriptTest


class HeapReports(TranscriptTest):
    prelude = """
char *make(size_t size) { return malloc(size); }
char *make_other(size_t size) { return malloc(size); }
void put(volatile char *place) { *place = 1; }
void get(volatile char *place) { *place; }
void fill(char *start, size_t count) { memset(start, 1, count); }
void discard(void *block) { free(block); }
char *x, *y;
void make_neighbours(size_t size) {
  do x = make(size), y = make_other(size); while (y < x || y - x > size + (size / 16) + 32);
}
"""

    def test_a_canary_measures_the_overrun(self):
        cases = {
            "fill(x = make(0), 1); discard(x)": """
                error heap-overflow: a write went 1 byte past the end of a heap block of 0 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                [noticed here] void discard(void *block) { free(block); }
                it was noticed later, when a block was freed
                hint: to stop at the write itself, rerun with --heap=guard
            """,
            "fill(x = make(0), 40); discard(x)": """
                error heap-overflow: a write went 40 bytes past the end of a heap block of 0 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                [noticed here] void discard(void *block) { free(block); }
                it was noticed later, when a block was freed
                hint: to stop at the write itself, rerun with --heap=guard
            """,
            "fill(x = make(33), 46)": """
                error heap-overflow: a write went 13 bytes past the end of a heap block of 33 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                it was noticed later, when the process exited
                hint: to stop at the write itself, rerun with --heap=guard and
                  TENSAN_OPTIONS=guard_exact_bytes=33
            """,
            "fill(x = make(33), 48)": """
                error heap-overflow: a write went at least 15 bytes past the end of a heap block of
                  33 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                it was noticed later, when the process exited
                hint: to stop at the write itself, rerun with --heap=guard and
                  TENSAN_OPTIONS=guard_exact_bytes=33
            """,
            "fill(x = make(4100), 4100 + 125); realloc(x, 9000)": """
                error heap-overflow: a write went 125 bytes past the end of a heap block of 4100
                  bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                [noticed here] realloc(x, 9000)
                it was noticed later, when a block was resized
                hint: to stop at the write itself, rerun with --heap=guard
            """,
            "fill(x = aligned_alloc(64, 100), 120)": """
                error heap-overflow: a write went at least 16 bytes past the end of a heap block of
                  100 bytes
                [allocated here] fill(x = aligned_alloc(64, 100), 120)
                it was noticed later, when the process exited
                hint: to stop at the write itself, rerun with --heap=guard and
                  TENSAN_OPTIONS=guard_exact_bytes=100
            """,
            "fill(x = make(100), 100), fill(x, 0); discard(x)": "",
            "fill(x = make(640), 660); _Exit(0)": """
                error heap-overflow: a write went at least 16 bytes past the end of a heap block of
                  640 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                it was noticed later, when the process exited
                hint: to stop at the write itself, rerun with --heap=guard
            """,
            "fill(x = make(64), 65); put(0)": """
                error heap-overflow: a write went 1 byte past the end of a heap block of 64 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                it was noticed later, when the process crashed
                hint: to stop at the write itself, rerun with --heap=guard
                error crash: SIGSEGV in thread main 'table': write to address P (a null pointer)
                [] void put(volatile char *place) { *place = 1; }
            """,
        }
        self.verify_transcripts(cases)

    def test_a_write_between_blocks_names_both(self):
        cases = {
            "make_neighbours(4096); put(x + 4096 + 8)": """
                error heap-overflow: a write went 9 bytes past the end of a heap block of 4096 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                [the other block was allocated here] char *make_other(size_t size) { return
                  malloc(size); }
                it fell between two blocks, 136 bytes before the second, and may be meant for either
                it was noticed later, when the process exited
                hint: to stop at the write itself, rerun with --heap=guard
            """,
            "make_neighbours(4096); put(y - 24)": """
                error heap-overflow: a write went before the start of a heap block of 4096 bytes
                [allocated here] char *make_other(size_t size) { return malloc(size); }
                [the other block was allocated here] char *make(size_t size) { return malloc(size);
                  }
                it fell between two blocks, 24 bytes before the second, and may be meant for either
                it was noticed later, when the process exited
                hint: look for a negative index into this block
            """,
            "put(make(1 << 20) + (1 << 20) + 8)": """
                error heap-overflow: a write went 9 bytes past the end of a heap block of 1048576
                  bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                it skipped the first bytes, so it may instead be a negative index into a block that
                  came next
                it was noticed later, when the process exited
                hint: to stop at the write itself, rerun with --heap=guard
            """,
            "make_neighbours(4096); put(y - 1); discard(y)": """
                error heap-overflow: a write went before the start of a heap block of 4096 bytes
                [allocated here] char *make_other(size_t size) { return malloc(size); }
                [noticed here] void discard(void *block) { free(block); }
                it was noticed later, when a block was freed
                hint: look for a negative index into this block
            """,
            "make_neighbours(4096); fill(x, y - x + 8); discard(y)": """
                error heap-overflow: a write went at least 128 bytes past the end of a heap block of
                  4096 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                [noticed here] void discard(void *block) { free(block); }
                it was noticed later, when a block was freed
                hint: to stop at the write itself, rerun with --heap=guard
            """,
        }
        self.verify_transcripts(cases)

    def test_a_second_free_shows_the_first(self):
        cases = {
            "discard(x = make(24)); free(x)": """
                error use-after-free: a heap block of 24 bytes is freed or resized, but it was freed
                  before
                [] free(x)
                [allocated here] char *make(size_t size) { return malloc(size); }
                [freed here] void discard(void *block) { free(block); }
                error crash: SIGABRT in thread main 'table': the program aborted
                [] free(x)
            """,
            "discard(x = make(24)); realloc(x, 100)": """
                error use-after-free: a heap block of 24 bytes is freed or resized, but it was freed
                  before
                [] realloc(x, 100)
                [allocated here] char *make(size_t size) { return malloc(size); }
                [freed here] void discard(void *block) { free(block); }
                error crash: SIGABRT in thread main 'table': the program aborted
                [] realloc(x, 100)
            """,
        }
        self.verify_transcripts(cases)

    def test_a_use_of_a_freed_blocks_start_shows_its_history(self):
        cases = {
            "discard(x = make(24)); put(x + 15)": """
                error use-after-free: a write went to the start of a freed heap block of 24 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                [freed here] void discard(void *block) { free(block); }
                hint: to stop at the write itself, rerun with --heap=guard
            """,
            "discard(x = make(24)); get(((char **)x)[1] + 100)": """
                error use-after-free: a pointer was read from a freed heap block of 24 bytes, and
                  then followed
                [] void get(volatile char *place) { *place; }
                [allocated here] char *make(size_t size) { return malloc(size); }
                [freed here] void discard(void *block) { free(block); }
                hint: to stop at the read itself, rerun with --heap=guard
            """,
            "make_neighbours(64); discard(y), fill(x, y - x + 8)": """
                error heap-overflow: a write went at least 16 bytes past the end of a heap block of
                  64 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                it was noticed later, when the process exited
                hint: to stop at the write itself, rerun with --heap=guard
            """,
            "get((char *)(1L << 20))": """
                error crash: SIGSEGV in thread main 'table': read of address P (not mapped)
                [] void get(volatile char *place) { *place; }
                hint: if the pointer was read from past a heap block, or from a freed one,
                  --heap=guard stops at that read
            """,
        }
        self.verify_transcripts(cases)

    def test_each_overrun_is_reported_once_if_the_run_goes_on(self):
        cases = {
            "fill(x = make(64), 65); fill(make_other(72), 74); discard(x)": """
                error heap-overflow: a write went 1 byte past the end of a heap block of 64 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                [noticed here] void discard(void *block) { free(block); }
                it was noticed later, when a block was freed
                hint: to stop at the write itself, rerun with --heap=guard
                error heap-overflow: a write went 2 bytes past the end of a heap block of 72 bytes
                [allocated here] char *make_other(size_t size) { return malloc(size); }
                it was noticed later, when the process exited
                hint: to stop at the write itself, rerun with --heap=guard and
                  TENSAN_OPTIONS=guard_exact_bytes=72
            """,
        }
        self.verify_transcripts(cases, settings="halt_on_error=0")

    def test_a_block_with_a_long_overrun_is_kept_from_the_allocator(self):
        overrun = """
            error heap-overflow: a write went at least 16 bytes past the end of a heap block of 640
              bytes
            [allocated here] char *make(size_t size) {{ return malloc(size); }}
            [noticed here] {}
            it was noticed later, when a block was {}
            hint: to stop at the write itself, rerun with --heap=guard
        """
        cases = {
            "fill(x = make(640), 656); free(x); CHECK(make(640) != x)": overrun.format(
                "free(x)", "freed"
            ),
            "fill(x = make(640), 656); y = realloc(x, 9); CHECK(y != x && y[8] == 1)": (
                overrun.format("y = realloc(x, 9)", "resized")
            ),
        }
        self.verify_transcripts(cases, settings="halt_on_error=0")

    def test_a_check_of_the_heap_passes_over_pages_that_the_program_has_closed(self):
        close = "x = valloc(1 << 20), mprotect(y = x + (1 << 20), 1, PROT_NONE)"
        check = "FIND(RTLD_DEFAULT, tensan_check_heap)()"
        code = f"{close}; {check}, {check}; mprotect(y, 1, PROT_READ | PROT_WRITE)"
        self.verify_transcripts({code: ""})

    def test_a_guard_page_gives_the_place_of_the_access(self):
        cases = {
            "get(make(64) + 64)": """
                error heap-overflow: a read at byte 64, just past the end of a heap block of 64
                  bytes
                [] void get(volatile char *place) { *place; }
                [allocated here] char *make(size_t size) { return malloc(size); }
            """,
            "put(make(64) + 70)": """
                error heap-overflow: a write at byte 70, past the end of a heap block of 64 bytes
                [] void put(volatile char *place) { *place = 1; }
                [allocated here] char *make(size_t size) { return malloc(size); }
            """,
            "put(make(4096) - 1)": """
                error heap-overflow: a write 1 byte before the start of a heap block of 4096 bytes
                [] void put(volatile char *place) { *place = 1; }
                [allocated here] char *make(size_t size) { return malloc(size); }
            """,
            "discard(x = make(64)); put(x + 63)": """
                error use-after-free: a write at byte 63 of a freed heap block of 64 bytes
                [] void put(volatile char *place) { *place = 1; }
                [allocated here] char *make(size_t size) { return malloc(size); }
                [freed here] void discard(void *block) { free(block); }
            """,
            "discard(x = make(64)); get(x - 2)": """
                error use-after-free: a read 2 bytes before the start of a freed heap block of 64
                  bytes
                [] void get(volatile char *place) { *place; }
                [allocated here] char *make(size_t size) { return malloc(size); }
                [freed here] void discard(void *block) { free(block); }
            """,
            "realloc(x = make(64), 0); get(x)": """
                error use-after-free: a read at byte 0 of a freed heap block of 64 bytes
                [] void get(volatile char *place) { *place; }
                [allocated here] char *make(size_t size) { return malloc(size); }
                [freed here] realloc(x = make(64), 0)
            """,
            "realloc(x = make(1 << 20), 1 << 21); get(x)": """
                error use-after-free: a read at byte 0 of a freed heap block of 1048576 bytes
                [] void get(volatile char *place) { *place; }
                [allocated here] char *make(size_t size) { return malloc(size); }
                [freed here] realloc(x = make(1 << 20), 1 << 21)
            """,
            "discard(x = make(64)); realloc(x, 8)": """
                error use-after-free: a heap block of 64 bytes is freed or resized, but it was freed
                  before
                [] realloc(x, 8)
                [allocated here] char *make(size_t size) { return malloc(size); }
                [freed here] void discard(void *block) { free(block); }
            """,
            "put(make(61) + 63)": """
                error heap-overflow: a write went 3 bytes past the end of a heap block of 61 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                it was noticed later, when the process exited
                hint: to stop at the write itself, rerun with --heap=guard and
                  TENSAN_OPTIONS=guard_exact_bytes=61
            """,
            "put((x = make(64)) - 9); discard(x)": """
                error heap-overflow: a write went before the start of a heap block of 64 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                [noticed here] void discard(void *block) { free(block); }
                it was noticed later, when a block was freed
                hint: look for a negative index into this block
            """,
            "discard(make(64) + 16)": """
                error crash: SIGABRT in thread main 'table': the program aborted
                [] void discard(void *block) { free(block); }
            """,
            "CHECK(malloc_usable_size(make(61)) == 61)": "",
            "x = make(8), *x = 7; CHECK(*(char *)realloc(x, 5000) == 7)": "",
            "CHECK((size_t)valloc(1) % getpagesize() == 0)": "",
            "CHECK((size_t)memalign(256, 1) % 256 == 0)": "",
        }
        self.verify_transcripts(cases, "--heap=guard")

    def test_a_block_beyond_the_budget_for_guards_has_a_canary(self):
        cases = {
            "TIMES(1000) x = make(64); get(x + 64), put(x + 64)": """
                error heap-overflow: a write went 1 byte past the end of a heap block of 64 bytes
                [allocated here] char *make(size_t size) { return malloc(size); }
                it was noticed later, when the process exited
                hint: to stop at the write itself, rerun with --heap=guard
            """,
            "TIMES(1000) discard(make(64)); get(make(64) + 64)": """
                error heap-overflow: a read at byte 64, just past the end of a heap block of 64
                  bytes
                [] void get(volatile char *place) { *place; }
                [allocated here] char *make(size_t size) { return malloc(size); }
            """,
            "TIMES(1000) make(64); get(make_other(64) + 64)": """
                error heap-overflow: a read at byte 64, just past the end of a heap block of 64
                  bytes
                [] void get(volatile char *place) { *place; }
                [allocated here] char *make_other(size_t size) { return malloc(size); }
            """,
        }
        self.verify_transcripts(cases, "--heap=guard", settings="guard_memory_mb=1")
