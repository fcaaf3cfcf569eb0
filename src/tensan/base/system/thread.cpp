#include "tensan/base/system/thread.h"

#include <link.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/text/writer.h"

namespace tensan::internal {
namespace {

constinit pthread_key_t thread_locals_key = {};
constinit bool has_key = false;

[[gnu::constructor(101)]] void make_key() {
  has_key = pthread_key_create(&thread_locals_key, nullptr) == 0;
}

// glibc puts the thread-locals of the program and its libraries on each thread's stack. Those of
// OpenBLAS alone can take 140 KiB. They are counted at start-up, before a fork can hold the loader.
constinit size_t thread_local_bytes = 0;
constexpr size_t kLeastFreeStackBytes = size_t{64} << 10;

[[gnu::constructor(101)]] void count_thread_locals() {
  const auto add = [](dl_phdr_info* module, size_t /*size*/, void* /*state*/) {
    for (const Elf64_Phdr& header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (header.p_type == PT_TLS) thread_local_bytes += header.p_memsz;
    }
    return 0;
  };
  dl_iterate_phdr(add, nullptr);
}

}  // namespace

void note_thread_locals() noexcept {
  constinit thread_local bool noted = false;
  if (!noted && has_key) noted = pthread_setspecific(thread_locals_key, &noted) == 0;
}

bool has_thread_locals() noexcept {
  return !has_key || pthread_getspecific(thread_locals_key) != nullptr;
}

int start_thread(pthread_t& thread, size_t stack_bytes, void* (*main)(void*), void* argument) {
  pthread_attr_t attributes;
  int status = pthread_attr_init(&attributes);
  if (status != 0) return status;
  status = pthread_attr_setstacksize(
      &attributes, std::max(stack_bytes, thread_local_bytes + kLeastFreeStackBytes));
  if (status == 0) status = pthread_attr_setguardsize(&attributes, kStackGuardBytes);
  if (status == 0) status = sys::pthread_create(&thread, &attributes, main, argument);
  pthread_attr_destroy(&attributes);
  return status;
}

void name_this_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

int available_cpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return static_cast<int>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)));
}

// NOLINTNEXTLINE(bugprone-exception-escape): {fmt} throws only for formats that do not compile.
std::string_view read_thread_file(pid_t thread, const char* file, std::span<char> buffer,
                                  pid_t process) noexcept {
  FixedText<64> path;
  process == 0 ? path.write("/proc/self") : path.print("/proc/{}", process);
  path.print("/task/{}/{}", thread, file);
  return read_start_of_file(path.c_str(), buffer);
}

bool has_thread_ended(pid_t thread, pid_t process) noexcept {
  std::array<char, 256> buffer;
  const std::string_view status = read_thread_file(thread, "status", buffer, process);
  return status.empty() || status.find("\nState:\tZ") != std::string_view::npos;
}

}  // namespace tensan::internal
