// An allocator that gives exactly the bytes that are asked for, and never uses an address twice.
// Like some real ones, it builds its functions from each other, so the checker sees nested calls.
// With -DSIZES it has malloc_usable_size, and with -DOPERATORS one form each of new and delete.

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct Header {
  _Alignas(32) size_t bytes;
  int is_freed;
};

enum { kArenaBytes = 1 << 29 };
static char* next;
static void* newest;

long own_live_bytes;
long own_limit_bytes = kArenaBytes;
void (*own_hook)(void);  // The next malloc calls this.

static struct Header* header_of(void* block) { return (struct Header*)block - 1; }

static int resize_newest(size_t bytes) {
  const long more = (long)bytes - (long)header_of(newest)->bytes;
  if (bytes > kArenaBytes || own_live_bytes + more > own_limit_bytes) return errno = ENOMEM, 0;
  own_live_bytes += more;
  header_of(newest)->bytes = bytes;
  char* const end = (char*)newest + (bytes + 63) / 32 * 32;
  if (end > next) next = end;
  return 1;
}

static void* take(size_t bytes) {
  if (next == NULL)
    next = mmap(NULL, kArenaBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void* const earlier = newest;
  newest = next + sizeof(struct Header);
  return resize_newest(bytes) ? newest : (newest = earlier, NULL);
}

static void give_back(void* block) {
  if (block == NULL) return;
  if (header_of(block)->is_freed++) puts("freed twice");
  own_live_bytes -= header_of(block)->bytes;
}

void* malloc(size_t bytes) {
  void (*const hook)(void) = own_hook;
  own_hook = NULL;
  if (hook != NULL) hook();
  return take(bytes);
}

void free(void* block) { give_back(block); }

void* calloc(size_t count, size_t size) {
  size_t bytes;
  return malloc(__builtin_mul_overflow(count, size, &bytes) ? -1 : bytes);
}

void* memalign(size_t alignment, size_t bytes) {
  char* const outer = malloc(bytes + 2 * alignment);
  if (outer == NULL) return NULL;
  newest = NULL;
  char* const block = outer + alignment - (size_t)outer % alignment;
  header_of(block)->bytes = bytes;
  return block;
}

void* aligned_alloc(size_t alignment, size_t bytes) { return memalign(alignment, bytes); }
void* valloc(size_t bytes) { return memalign(getpagesize(), bytes); }

int posix_memalign(void** result, size_t alignment, size_t bytes) {
  void* const block = memalign(alignment, bytes);
  return block != NULL ? (*result = block, 0) : ENOMEM;
}

static void* resize(void* old, size_t bytes) {
  if (old == NULL) return malloc(bytes);
  if (bytes == 0) return free(old), NULL;
  if (old == newest && !header_of(old)->is_freed) return resize_newest(bytes) ? old : NULL;
  void* const block = malloc(bytes);
  if (block == NULL) return NULL;
  memcpy(block, old, bytes < header_of(old)->bytes ? bytes : header_of(old)->bytes);
  free(old);
  return block;
}

void* realloc(void* old, size_t bytes) { return resize(old, bytes); }

void* reallocarray(void* old, size_t count, size_t size) {
  size_t bytes;
  return resize(old, __builtin_mul_overflow(count, size, &bytes) ? -1 : bytes);
}

// Its own interface, which the checker does not intercept.
void* own_mallocx(size_t bytes) { return take(bytes); }
void own_expand(void* block, size_t bytes) { header_of(block)->bytes = bytes; }
int own_version(void) { return 1; }

#ifdef SIZES
size_t malloc_usable_size(void* block) { return block != NULL ? header_of(block)->bytes : 0; }
#endif

#ifdef OPERATORS
void* _Znwm(size_t bytes) { return take(bytes); }
void _ZdlPv(void* block) { give_back(block); }
#endif
