// Stand-ins for what surrounds diag: the engine's tasks, the launcher, other threads and signals.
#pragma once

#include <atomic>
#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <thread>

#include "tensan/base/descriptor.h"
#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/launcher.h"
#include "tensan/diag/stack_trace.h"
#include "tests/support/alone.h"

namespace tensan::test {

// Runs `body` in a fresh process with the given TENSAN_OPTIONS. GoogleTest's assertions work in it.
void check_alone(const std::string& options, const std::function<void()>& body);

// Writes to standard error. Async-signal-safe.
void say(std::string_view text);

// A trace of one frame, which prints as "#0 <instruction> (<unknown module>)".
StackTrace trace_at(uintptr_t instruction);

// From now on this thread works for a task that was pushed at 0x7a5c. Null ends that.
void work_for_task(const char* name);

size_t count_descriptors();
size_t count_threads();
size_t count_mapped_bytes();

// Redirects a descriptor to memory while it exists.
class Capture {
 public:
  explicit Capture(int fd = STDERR_FILENO);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  // What has been written since the last call.
  Outcome take();

 private:
  const int fd_;
  const internal::Descriptor saved_;
  const internal::Descriptor file_;
  off_t taken_ = 0;
};

// A thread that calls `prepare`, and then sleeps until the object is destroyed.
class Bystander {
 public:
  explicit Bystander(const char* name, const std::function<void()>& prepare = [] {});
  ~Bystander();

  pid_t id() const { return id_; }

 private:
  std::atomic<pid_t> id_ = 0;
  std::atomic<bool> is_dismissed_ = false;
  std::thread thread_;
};

void block_all_signals();

// Records what a process tells the launcher.
struct FakeLauncher {
  static FakeLauncher& get();

  // Makes this process's copy of diag act as the checker's does. Call it before any report.
  static FakeLauncher& embed();

  internal::Launcher interface = {};
  bool is_listening = true;
  bool accepts_text = true;
  std::function<void()> before_message = [] {};

  std::string calls =
      {};  // A word for each finding that is counted, and for each finished message.
  std::string text = {};
  std::string json = {};
  std::map<uint32_t, std::string> unfinished = {};
};

// What a handler would be given for a signal that has not happened.
struct FakeSignal {
  // For a signal that was sent, `address` is the sender's process ID.
  FakeSignal(int signal, int code, uintptr_t address, uintptr_t pc, uintptr_t sp);

  internal::SignalEvent event() { return {info.si_signo, &info, &context}; }

  siginfo_t info = {};
  ucontext_t context = {};
};

}  // namespace tensan::test
