#include "tensan/checker/interpose/heap/stale_records.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string_view>

#include "tensan/checker/core/glibc_chunk.h"
#include "tensan/checker/interpose/heap/operators.h"
#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/loader.h"

namespace tensan::checker {
namespace {

constinit std::atomic<bool> has_seen_way_around{false};

// glibc's functions that resize or free a block, or that tell how much of it may be used.
constexpr std::array<std::string_view, 8> kGlibcFunctions = {
    "free",        "cfree",          "realloc",    "malloc_usable_size",
    "__libc_free", "__libc_realloc", "free_sized", "free_aligned_sized"};

// Other allocators have their own names for such functions, but each contains one of these.
constexpr std::array<std::string_view, 11> kPartsOfNames = {
    "free",    "realloc", "recalloc", "rezalloc", "allocx",          "expand",
    "destroy", "delete",  "usable",   "_size",    "GetAllocatedSize"};

// Avoids memcmp, which may be a sanitizer's interceptor: this runs before the sanitizer is ready.
bool has_suspect_part(std::string_view name) {
  return std::ranges::any_of(kPartsOfNames, [&](std::string_view part) {
    return !std::ranges::search(name, part).empty();
  });
}

bool can_change_blocks(const Module& definer, std::string_view name) {
  if (is_c_library(definer)) return std::ranges::count(kGlibcFunctions, name) > 0;
  // mallocx only allocates, and a block without a record is merely unknown.
  return definer == allocator_module() && has_suspect_part(name) && !name.ends_with("mallocx");
}

// Whether the import lets `user` change blocks without our seeing it. It is bound to `target`.
bool is_way_around(const Module& user, std::string_view import_name, const void* target) {
  const Module definer(target);
  // A module that is bound to the C library's own dlsym can look up anything without our seeing it.
  if (import_name == "dlsym") return is_c_library(definer);
  // The allocator's operator delete bypasses our free, which matters if the block was recorded:
  // that is, if operator new is ours or the program's, and calls malloc.
  if (import_name.starts_with("_Zd")) {
    return definer == allocator_module() &&
           (follows_allocator_operators() || (user.is_program() && user.find("_Znwm") != nullptr));
  }
  return can_change_blocks(definer, import_name);
}

void stop_altering_blocks() {
  alters_blocks = false;
  note_unwatched_heap();
}

bool has_way_around(const Module& user) {
  if (user == Module::own() || user == allocator_module()) return false;
  bool found = false;
  user.for_each_import([&](std::string_view name, void** slot) {
    if (name == "dlsym" || name.starts_with("_Zd") || has_suspect_part(name))
      found = found || is_way_around(user, name, *slot);
  });
  return found;
}

}  // namespace

void stop_altering_if_bypassed(const Module& user) {
  if (!alters_blocks || uses_glibc_heap() || user == allocator_module()) return;
  // A slot may not be bound yet, so this goes by the names.
  user.for_each_import([&](std::string_view name, void** /*slot*/) {
    const bool is_suspect = name.starts_with("_Zd")
                                ? user.is_program() && user.find("_Znwm") != nullptr
                                : has_suspect_part(name) && Module::own().find(name) == nullptr &&
                                      can_change_blocks(allocator_module(), name);
    if (is_suspect && allocator_module().find(name) != nullptr) stop_altering_blocks();
  });
}

void note_lookup(void* handle, const char* name, const void* caller) {
  if (!records_blocks() || !has_suspect_part(name)) return;
  const Module user(caller);
  const bool starts_at_program =
      handle == RTLD_DEFAULT ||
      (handle == RTLD_NEXT ? user && user.is_program()
                           : static_cast<const link_map*>(handle)->l_name[0] == '\0');
  if (user == allocator_module() || (starts_at_program && Module::own().find(name) != nullptr))
    return;
  if (std::ranges::count(kGlibcFunctions, name) > 0 ||
      (allocator_module().find(name) != nullptr && can_change_blocks(allocator_module(), name))) {
    has_seen_way_around = true;
    if (!uses_glibc_heap()) stop_altering_blocks();
  }
}

bool records_may_be_stale() {
  if (!records_blocks() || has_seen_way_around) return has_seen_way_around;
  const OwnWork own_work;
  for_each_module([](const Module& module) {
    if (has_way_around(module)) has_seen_way_around = true;
  });
  return has_seen_way_around;
}

// Looking through the modules is slow, so it is done only if the canary has changed.
bool is_record_current(const Block& block, size_t usable_bytes) {
  if (knows_usable_sizes() && usable_bytes < block.size_bytes + block.canary_bytes()) return false;
  return (block.canary().is_intact() && !has_seen_way_around) || !records_may_be_stale();
}

bool is_overrun_proven(const Block& block, uintptr_t start, uint64_t size_bytes) {
  // Of two records that overlap, one is stale.
  const std::optional<Block> longest = heap_blocks.longest_around(start);
  if (longest && longest->start + longest->size_bytes > block.start + block.size_bytes)
    return false;
  if (!uses_glibc_heap()) return !records_may_be_stale();

  const std::optional<ChunkHeader> chunk = ChunkHeader::before(block.start);
  if (!chunk || !matches_record(*chunk, block)) return false;
  // A resize that we did not see can grow a block into its padding without changing the header.
  return !records_may_be_stale() || (is_in_use(*chunk, block.start) &&
                                     size_bytes > block.start + chunk->usable_bytes() - start);
}

}  // namespace tensan::checker
