#include "tensan/base/sanitizers/tsan.h"

#include <atomic>
#include <utility>

#if TENSAN_TSAN
#include <sanitizer/tsan_interface.h>

// NOLINTBEGIN(readability-identifier-naming): the runtime has these, but no header declares them.
extern "C" {
void __tsan_func_entry(void* caller);
void __tsan_func_exit();
void __tsan_read_range(void* start, size_t size);
void __tsan_write_range(void* start, size_t size);
void AnnotateIgnoreSyncBegin(const char* file, int line);
void AnnotateIgnoreSyncEnd(const char* file, int line);
void AnnotateIgnoreWritesBegin(const char* file, int line);  // Reads too.
void AnnotateIgnoreWritesEnd(const char* file, int line);
}
// NOLINTEND(readability-identifier-naming)
#endif

namespace tensan::internal {
namespace {

constinit std::atomic<int> audit_count{0};

}  // namespace

TsanAudit::TsanAudit() { audit_count.fetch_add(1, std::memory_order_relaxed); }
TsanAudit::~TsanAudit() { audit_count.fetch_sub(1, std::memory_order_relaxed); }
bool TsanAudit::exists() { return audit_count.load(std::memory_order_relaxed) > 0; }

#if TENSAN_TSAN

bool set_hidden_from_tsan(bool hidden) {
  constinit thread_local bool is_hidden = false;
  if (hidden && !is_hidden) {
    AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  } else if (!hidden && is_hidden) {
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  }
  return std::exchange(is_hidden, hidden);
}

void tsan_release(const void* token) {
  const ShownToTsan shown;
  __tsan_release(const_cast<void*>(token));
}

void tsan_acquire(const void* token) {
  const ShownToTsan shown;
  __tsan_acquire(const_cast<void*>(token));
}

void tsan_note_access(const void* start, size_t size_bytes, bool is_write) {
  (is_write ? __tsan_write_range : __tsan_read_range)(const_cast<void*>(start), size_bytes);
}

TENSAN_UNINSTRUMENTED bool is_tsan_out_of_frames(uintptr_t faulting_instruction) {
  constexpr uintptr_t kFunctionBytes = 96;
  const auto start = reinterpret_cast<uintptr_t>(&__tsan_func_entry);
  return faulting_instruction >= start && faulting_instruction < start + kFunctionBytes;
}

TENSAN_UNINSTRUMENTED void free_tsan_frames() {
  constexpr int kEnoughForAReport = 1024;
  for (int i = 0; i < kEnoughForAReport; ++i) __tsan_func_exit();
}

#else

bool is_tsan_out_of_frames(uintptr_t /*faulting_instruction*/) { return false; }
void free_tsan_frames() {}
bool set_hidden_from_tsan(bool /*hidden*/) { return false; }
void tsan_release(const void* /*token*/) {}
void tsan_acquire(const void* /*token*/) {}
void tsan_note_access(const void* /*start*/, size_t /*size_bytes*/, bool /*is_write*/) {}

#endif

}  // namespace tensan::internal
