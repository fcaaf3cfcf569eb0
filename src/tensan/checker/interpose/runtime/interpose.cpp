#include "tensan/checker/interpose/runtime/interpose.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "tensan/base/text/writer.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"

namespace tensan::checker {

Dlsym real_dlsym() {
  constinit static std::atomic<void*> cached{nullptr};
  if (cached.load(std::memory_order_relaxed) == nullptr) {
    cached.store(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"), std::memory_order_relaxed);
  }
  return reinterpret_cast<Dlsym>(cached.load(std::memory_order_relaxed));
}

namespace {

// Every call of the loader discards the error that dlerror has pending, and frees the text that it
// last returned. glibc has no public way to keep them, but it has both behind one thread-local
// pointer. This is that pointer's offset from thread_anchor, or 0 if glibc no longer has it.
constinit std::atomic<intptr_t> loader_error_offset{0};
constinit thread_local char thread_anchor = 0;

void** loader_error() {
  const intptr_t offset = loader_error_offset.load(std::memory_order_relaxed);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return offset != 0 ? reinterpret_cast<void**>(reinterpret_cast<intptr_t>(&thread_anchor) + offset)
                     : nullptr;
}

}  // namespace

void find_next_definitions() {
  for (size_t place = 0; place < kNextNames.size(); ++place) {
    void* const function = real_dlsym()(RTLD_NEXT, kNextNames[place]);
    if (function == nullptr) fail_lookup(kNextNames[place]);
    next_definitions[place].store(function, std::memory_order_relaxed);
  }
}

void find_loader_error() {
  if (void* const error = dlvsym(RTLD_NEXT, "__libc_dlerror_result", "GLIBC_PRIVATE")) {
    loader_error_offset =
        reinterpret_cast<intptr_t>(error) - reinterpret_cast<intptr_t>(&thread_anchor);
  }
}

void fail_lookup(const char* name) {
  constexpr int kLoaderFailure = 127;
  internal::FileWriter(STDERR_FILENO)
      .print(
          "tensan: the program called {}, which none of its libraries defines. If it links "
          "tensan::checker, link BLAS with --no-as-needed.\n",
          name);
  _exit(kLoaderFailure);
}

OwnWork::OwnWork() noexcept : errno_(errno) {
  if (depth++ > 0) return;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  if (void** const error = loader_error()) loader_error_ = std::exchange(*error, nullptr);
  if (!has_tsan()) return;
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
}

OwnWork::~OwnWork() {
  if (void** const error = loader_error(); depth == 1 && error != nullptr) {
    // The first call takes our own error, and the second frees it.
    for (int i = 0; i < 2 && *error != nullptr; ++i) dlerror();
    *error = loader_error_;
  }
  if (--depth == 0) pthread_setcancelstate(cancel_state_, nullptr);
  if (depth == 0 && has_tsan()) {
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
  }
  errno = errno_;
}

}  // namespace tensan::checker
