#include "tensan/engine/tasks/tsan_reports.h"

#include "tensan/base/build.h"
#include "tensan/base/sys.h"

#if TENSAN_TSAN

#include <linux/futex.h>
#include <sanitizer/tsan_interface.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <set>
#include <string>

// The runtime calls these hooks with its own locks held, so they must not call back into it.
#define TENSAN_TSAN_HOOK TENSAN_UNINSTRUMENTED [[gnu::used]]

extern "C" void __tsan_func_entry(void* caller);
extern "C" void __tsan_func_exit();

namespace {

// This bit makes TSan ask __tsan_symbolize_external_ex to name a frame. In ours, the other bits
// point to the name itself.
constexpr uintptr_t kExternalFrame = uintptr_t{1} << 60;

constinit thread_local int tasks_on_this_thread = 0;

// Never freed, since a report may come long after the task, and the thread.
const char* intern(std::string text) {
  constinit thread_local std::set<std::string>* texts = nullptr;
  if (texts == nullptr) texts = new std::set<std::string>;
  return texts->insert(std::move(text)).first->c_str();
}

// Asks the kernel whether the access would fault, with a futex operation that reads the word, or
// adds 0 to it, and wakes nobody.
TENSAN_TSAN_HOOK bool would_fault(void* address, bool is_write) {
  const uintptr_t word = reinterpret_cast<uintptr_t>(address) & ~uintptr_t{3};
  const int saved_errno = errno;
  const long result =
      is_write ? TENSAN_SYSCALL(futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0L, word,
                                FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0))
               : TENSAN_SYSCALL(futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, word + 4, 0);
  const bool faults = result < 0 && errno == EFAULT;
  errno = saved_errno;
  return faults;
}

const char* frame_name(const std::string& task) noexcept {
  try {
    return intern("task " + tensan::internal::quote(task) + ", pushed at:");
  } catch (const std::bad_alloc&) {
    return "a task, pushed at:";
  }
}

}  // namespace

extern "C" TENSAN_TSAN_HOOK void __tsan_symbolize_external_ex(
    uintptr_t address, void (*add_frame)(void*, const char*, const char*, int, int),
    void* context) {
  add_frame(context, reinterpret_cast<const char*>(address & ~kExternalFrame), "tensan", 0, 0);
}

namespace __tsan {

class ReportDesc;

// Returns whether to drop the report.
TENSAN_TSAN_HOOK bool OnReport(const ReportDesc* report, bool suppressed) {
  if (suppressed || tasks_on_this_thread == 0) return suppressed;
  void* handle = const_cast<ReportDesc*>(report);
  const char* description = nullptr;
  int unused = 0;
  int accesses = 0;
  void* frame = nullptr;
  __tsan_get_report_data(handle, &description, &unused, &unused, &accesses, &unused, &unused,
                         &unused, &unused, &frame, 1);
  if (accesses == 0) return false;

  void* address = nullptr;
  int is_write = 0;
  __tsan_get_report_mop(handle, 0, &unused, &address, &unused, &is_write, &unused, &frame, 1);
  return would_fault(address, is_write != 0);
}

}  // namespace __tsan

namespace tensan::internal {

// Not instrumented: leaving an instrumented function would pop one of the frames that this pushes.
TENSAN_TSAN_HOOK TsanTaskFrames::TsanTaskFrames(const Task& task) {
  const char* name = frame_name(task.name);
  std::span<void* const> pushed_at = task.pushed_at();
  // A deletion that was put off has no push site, and a null frame crashes TSan's report.
  if (pushed_at[0] == nullptr) pushed_at = {};
  for (size_t i = pushed_at.size(); i > 0; --i) __tsan_func_entry(pushed_at[i - 1]);
  __tsan_func_entry(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(name) | kExternalFrame));
  count_ = pushed_at.size() + 1;
  ++tasks_on_this_thread;
}

TENSAN_TSAN_HOOK TsanTaskFrames::~TsanTaskFrames() {
  --tasks_on_this_thread;
  for (; count_ > 0; --count_) __tsan_func_exit();
}

}  // namespace tensan::internal

#endif
