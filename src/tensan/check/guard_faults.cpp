#include "tensan/check/guard_faults.h"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <string_view>
#include <utility>

#include "tensan/base/arch/context.h"
#include "tensan/base/build.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sync/mutex.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/crash/large_stack.h"
#include "tensan/diag/crash/tsan_entry.h"
#include "tensan/diag/task_context.h"
#include "tensan/engine/audit/fault_handler.h"
#include "tensan/tensor/guarded_array.h"
#include "tensan/tensor/probe.h"

namespace tensan::internal {
namespace {

constinit struct sigaction earlier_action = {};

// Used only while hidden from TSan.
constinit Mutex blas_read_mutex(LockRank::kBlasRead);
constinit std::optional<Finding> first_blas_read TENSAN_GUARDED_BY(blas_read_mutex);

bool is_in_shared_openblas(void* instruction) {
  Dl_info module = {};
  if (dladdr(instruction, &module) == 0) return false;
  void* library = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;
  bool defines_it = false;
  for (const char* name : {"openblas_get_config", "openblas_get_config64_"}) {
    // dlsym searches the library's dependencies too.
    const void* symbol = dlsym(library, name);
    Dl_info owner = {};
    defines_it |=
        symbol != nullptr && dladdr(symbol, &owner) != 0 && owner.dli_fbase == module.dli_fbase;
  }
  dlclose(library);
  return defines_it;
}

// Linked statically, OpenBLAS can be told from its caller only by the names of its kernels.
bool is_in_complex_gemv(void* instruction) {
  std::string frame;
  on_a_large_stack([&] { frame = StackTrace({&instruction, 1}).to_string(); });
  return frame.find(" in cgemv_") != std::string::npos ||
         frame.find(" in zgemv_") != std::string::npos;
}

// OpenBLAS reads at most one stride outside a vector, and a stride is no longer than the array that
// holds the vector.
bool is_blas_reading_ahead(const GuardedArray& array, const PageFault& fault) {
  constexpr size_t kSlackBytes = 4096;
  void* const instruction = as_return_address(fault.instruction);
  return array.distance_bytes(fault.address) <= array.bytes().size() + kSlackBytes &&
         (is_in_shared_openblas(instruction) || is_in_complex_gemv(instruction));
}

// Locking and allocating are safe here: the signal comes from the operator kernel's own access, so
// this thread holds none of our locks, nor the heap's. Returns whether to retry the access.
[[gnu::noinline]] bool resolve_guard_fault(const SignalEvent& event) {
  const HiddenFromTsan hidden;
  const PageFault fault = {event.info->si_addr, fault_is_write(*event.context),
                           instruction_pointer(*event.context)};
  GuardedArray* array = GuardedArray::around(fault.address);
  if (array == nullptr || reinterpret_cast<uintptr_t>(fault.address) == fault.instruction)
    return false;
  const int saved_errno = errno;
  const ProbeScope unseen(nullptr);
  // If the system does not say whether this was a write, allow reads first: a write
  // then faults again.
  const bool is_write = fault.is_write.value_or(array->is_guard_open(fault.address));
  Finding finding =
      array->overflow(fault.address, is_write ? "written" : "read", stack_at("", fault.trace()));
  if (!is_write && is_blas_reading_ahead(*array, fault)) {
    const MutexLock lock(blas_read_mutex);
    if (!first_blas_read) first_blas_read = std::move(finding);
  } else {
    if (const auto task = has_thread_locals() ? current_task() : std::nullopt)
      finding = in_task(std::move(finding), {std::string(task->name), StackTrace(task->pushed_at)});
    on_a_large_stack([&] {
      const ShownToTsan shown;  // TSan objects if the process ends while it is ignoring a thread.
      report(finding);
    });
  }
  array->open_guard(fault.address, is_write);
  errno = saved_errno;
  return true;
}

TENSAN_UNINSTRUMENTED void on_segmentation_fault(int signal, siginfo_t* info, void* context) {
  const SignalEvent event = {signal, info, static_cast<ucontext_t*>(context)};
  if (info->si_code == SEGV_ACCERR) {
    make_tsan_usable(event, earlier_action);
    if (resolve_guard_fault(event)) return;
  }
  if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) die_by(signal);
  if ((earlier_action.sa_flags & SA_SIGINFO) == 0) return earlier_action.sa_handler(signal);
  earlier_action.sa_sigaction(signal, info, context);
}

}  // namespace

void watch_guard_pages() {
  constinit static std::once_flag once;
  std::call_once(once, [] {
    struct sigaction action = {};
    action.sa_sigaction = on_segmentation_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    // As in diag/crash/fatal_signals.cpp, __sigaction bypasses TSan's wrapper.
    __sigaction(SIGSEGV, nullptr, &earlier_action);
    sigaction(SIGSEGV, &action, nullptr);
    __sigaction(SIGSEGV, &action, nullptr);
  });
}

std::optional<Finding> take_blas_read() {
  const HiddenFromTsan hidden;
  const MutexLock lock(blas_read_mutex);
  return std::exchange(first_blas_read, std::nullopt);
}

}  // namespace tensan::internal
