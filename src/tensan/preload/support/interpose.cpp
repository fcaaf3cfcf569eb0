#include "tensan/preload/support/interpose.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>

#include "tensan/diag/writer.h"
#include "tensan/preload/support/sanitizers.h"

namespace tensan::preload {

Dlsym real_dlsym() {
  constinit static std::atomic<void*> cached{nullptr};
  if (cached.load(std::memory_order_relaxed) == nullptr) {
    cached.store(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"), std::memory_order_relaxed);
  }
  return reinterpret_cast<Dlsym>(cached.load(std::memory_order_relaxed));
}

void find_next_definitions() {
  for (size_t place = 0; place < kNextNames.size(); ++place) {
    void* const function = real_dlsym()(RTLD_NEXT, kNextNames[place]);
    if (function == nullptr) fail_lookup(kNextNames[place]);
    next_definitions[place].store(function, std::memory_order_relaxed);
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
  if (!has_tsan()) return;
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
}

OwnWork::~OwnWork() {
  if (--depth == 0) pthread_setcancelstate(cancel_state_, nullptr);
  if (depth == 0 && has_tsan()) {
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
  }
  errno = errno_;
}

}  // namespace tensan::preload
