#include "tests/diag/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <iostream>
#include <iterator>

#include "tensan/base/arch/context.h"
#include "tensan/base/memory.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/embedding.h"
#include "tensan/diag/task_context.h"
#include "tests/support/eventually.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

constinit thread_local const char* own_task = nullptr;

size_t count_entries(const char* folder) {
  return static_cast<size_t>(std::distance(std::filesystem::directory_iterator(folder), {}));
}

bool receive(uint32_t message, internal::Channel channel, const char* text, size_t size,
             bool is_last) {
  FakeLauncher& launcher = FakeLauncher::get();
  const bool is_text = channel == internal::Channel::kText;
  if (is_text && !launcher.accepts_text) return false;
  launcher.unfinished.at(message).append(text, size);
  if (is_last) {
    (is_text ? launcher.text : launcher.json) += launcher.unfinished.extract(message).mapped();
    launcher.calls += is_text ? "text " : "json ";
  }
  return true;
}

uint32_t begin_message() {
  static uint32_t last = 100;
  FakeLauncher::get().before_message();
  FakeLauncher::get().unfinished[++last] = "";
  return last;
}

}  // namespace

void check_alone(const std::string& options, const std::function<void()>& body) {
  const Outcome outcome = run_alone(options, [&] {
    // GoogleTest prints nothing in this process, and has counted failures for earlier calls.
    const auto& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    const int first = result.total_part_count();
    body();
    for (int i = first; i < result.total_part_count(); ++i)
      std::cerr << result.GetTestPartResult(i);
    if (result.total_part_count() > first) _exit(1);
    say("every check passed\n");
  });
  EXPECT_TRUE(outcome.exited_with(0));
  EXPECT_TRUE(outcome.says("every check passed\n"));
}

void say(std::string_view text) { opaque(write(STDERR_FILENO, text.data(), text.size())); }

StackTrace trace_at(uintptr_t instruction) {
  return StackTrace(std::array{internal::as_return_address(instruction)});
}

void work_for_task(const char* name) {
  own_task = name;
  internal::note_thread_locals();
  internal::set_task_provider([]() noexcept -> std::optional<internal::TaskContext> {
    constinit thread_local std::array<void*, 1> site = {};
    site = {internal::as_return_address(0x7a5c)};
    if (own_task == nullptr) return std::nullopt;
    return internal::TaskContext{own_task, site};
  });
}

size_t count_descriptors() { return count_entries("/proc/self/fd"); }
size_t count_threads() { return count_entries("/proc/self/task"); }

size_t count_mapped_bytes() {
  std::ifstream maps("/proc/self/maps");
  size_t bytes = 0;
  for (std::string line; std::getline(maps, line);) {
    bytes +=
        std::stoul(line.substr(line.find('-') + 1), nullptr, 16) - std::stoul(line, nullptr, 16);
  }
  return bytes;
}

Capture::Capture(int fd) : fd_(fd), saved_(dup(fd)), file_(memfd_create("capture", 0)) {
  dup2(file_.get(), fd_);
}

Capture::~Capture() { dup2(saved_.get(), fd_); }

Outcome Capture::take() {
  std::string text(static_cast<size_t>(lseek(file_.get(), 0, SEEK_CUR) - taken_), '\0');
  taken_ += pread(file_.get(), text.data(), text.size(), taken_);
  return {.output = text};
}

Bystander::Bystander(const char* name, const std::function<void()>& prepare)
    : thread_([=, this] {
        internal::name_this_thread(name);
        prepare();
        id_ = gettid();
        while (!is_dismissed_) usleep(20'000);
      }) {
  eventually([&] { return id_ != 0; });
}

Bystander::~Bystander() {
  is_dismissed_ = true;
  thread_.join();
  // A thread stays in /proc for a moment after it has been joined.
  eventually([&] { return !std::filesystem::exists("/proc/self/task/" + std::to_string(id_)); });
}

void block_all_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

FakeLauncher& FakeLauncher::get() {
  // Never destroyed, because diag asks the launcher about the status after static destructors.
  static auto* const kLauncher =
      new FakeLauncher{.interface = {.is_listening = [] { return get().is_listening; },
                                     .count_finding =
                                         [](internal::Severity severity) {
                                           get().calls += std::string(to_string(severity)) + " ";
                                         },
                                     .note_crash_reported = [] { get().calls += "crashed "; },
                                     .begin_message = begin_message,
                                     .send = receive,
                                     .standard_error = {},
                                     .suppressions_path = "/nonexistent/suppressions",
                                     .suppressions = "hang:*"}};
  return *kLauncher;
}

FakeLauncher& FakeLauncher::embed() {
  internal::embedding.launcher = &get().interface;
  return get();
}

FakeSignal::FakeSignal(int signal, int code, uintptr_t address, uintptr_t pc, uintptr_t sp) {
  info.si_signo = signal;
  info.si_code = code;
  if (code > 0) {
    info.si_addr = internal::pointer_to(address);
  } else {
    info.si_pid = static_cast<pid_t>(address);
  }
#ifdef __aarch64__
  context.uc_mcontext.pc = pc;
  context.uc_mcontext.sp = sp;
#else
  context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(pc);
  context.uc_mcontext.gregs[REG_RSP] = static_cast<greg_t>(sp);
#endif
}

}  // namespace tensan::test
