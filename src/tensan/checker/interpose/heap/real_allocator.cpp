#include "tensan/checker/interpose/heap/real_allocator.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "tensan/checker/core/glibc_chunk.h"
#include "tensan/checker/interpose/runtime/interpose.h"

namespace tensan::checker {
namespace {

template <class Find>
bool remembered(std::atomic<int>& answer, const Find& find) {
  if (answer.load(kRelaxed) < 0) [[unlikely]]
    answer = find() ? 1 : 0;
  return answer.load(kRelaxed) == 1;
}

// Valgrind replaces glibc's functions where they are, so their addresses do not show it.
[[gnu::noinline]] bool makes_glibc_chunks() {
  constexpr size_t kSizeBytes = 40;
  void* const probe = TENSAN_NEXT(malloc)(kSizeBytes);
  const std::optional<ChunkHeader> chunk = ChunkHeader::before(address_of(probe));
  const bool matches = chunk && matches_record(*chunk, {address_of(probe), kSizeBytes, {}});
  TENSAN_NEXT(free)(probe);
  return matches;
}

}  // namespace

Module allocator_module() { return Module(reinterpret_cast<void*>(TENSAN_NEXT(free))); }

[[gnu::noinline]] bool uses_glibc_heap() {
  return !has_sanitizer_heap() && is_c_library(allocator_module());
}

bool calls_glibc_directly() {
  constinit static std::atomic<int> answer{-1};
  return remembered(answer, [] {
    constexpr std::array kPlaces = {
        place_in_next("malloc"),   place_in_next("calloc"),         place_in_next("realloc"),
        place_in_next("memalign"), place_in_next("posix_memalign"), place_in_next("aligned_alloc")};
    const auto is_glibcs = [](size_t place) {
      return allocator_module().contains(next_definition(place));
    };
    return uses_glibc_heap() && std::ranges::all_of(kPlaces, is_glibcs) && makes_glibc_chunks();
  });
}

bool knows_usable_sizes() {
  constinit static std::atomic<int> answer{-1};
  return remembered(answer, [] {
    return allocator_module().contains(reinterpret_cast<void*>(TENSAN_NEXT(malloc_usable_size)));
  });
}

void note_unwatched_heap() {
  constinit static std::atomic<bool> is_noted{false};
  if (board() != nullptr && checks.heap != HeapMode::kOff && !is_noted.exchange(true))
    ++board()->unwatched_heaps;
}

}  // namespace tensan::checker
