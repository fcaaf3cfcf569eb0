#include "tensan/diag/finding.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "tensan/diag/options.h"
#include "tensan/diag/symbolizer.h"

namespace tensan::internal {
namespace {

// The process in which an error was reported; a forked child does not inherit the verdict.
constinit std::atomic<pid_t> process_with_error{0};

constinit std::atomic<void (*)()> halt_hook{nullptr};

// Skips exit handlers and takes no lock that another thread may hold for good.
[[noreturn]] void halt() {
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  if (const auto hook = halt_hook.load()) hook();
  _exit(options().exitcode);
}

// Runs after the program's exit handlers and static destructors.
[[gnu::destructor]] void apply_exit_status() {
  if (process_with_error.load(std::memory_order_relaxed) != getpid()) return;
  std::fflush(nullptr);
  _exit(options().exitcode);
}

// One write where possible, so that reports from several threads do not interleave.
void write_to_stderr(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return;
    text.remove_prefix(static_cast<size_t>(written));
  }
}

// Whether the frame is part of the machinery that noticed a fault, not of the code at fault.
bool is_machinery(const Frame& frame) {
  if (frame.file.empty()) return true;
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"src/tensan/diag/", "src/tensan/engine/",
                                              "src/tensan/tensor/", "src/tensan/lapack/",
                                              "include/tensan/", "/include/c++/"},
      [&](std::string_view folder) { return frame.file.find(folder) != std::string::npos; });
}

std::string summary_place(const Finding& finding) {
  if (finding.stacks.empty()) return {};
  const std::vector<Frame> frames = symbolize(finding.stacks.front().trace.frames());
  if (frames.empty()) return {};
  const auto culprit = std::ranges::find_if_not(frames, is_machinery);
  const Frame& frame = culprit != frames.end() ? *culprit : frames.front();
  return " " + frame.place() + (frame.function.empty() ? "" : " in " + frame.function);
}

}  // namespace

std::string format_finding(const Finding& finding) {
  const char* severity = finding.kind.severity == Severity::kError ? "ERROR" : "WARNING";
  std::string text = fmt::format("=={}=={}: tensan: {}\n{}\n", getpid(), severity,
                                 finding.kind.name, finding.message);
  for (const LabelledStack& stack : finding.stacks) {
    if (stack.trace.empty()) continue;
    if (!stack.label.empty()) text += stack.label + ":\n";
    text += stack.trace.to_string();
  }
  if (!finding.hint.empty()) text += "hint: " + finding.hint + "\n";
  return text + fmt::format("SUMMARY: tensan: {}{}\n", finding.kind.name, summary_place(finding));
}

void print_finding(const Finding& finding) { write_to_stderr(format_finding(finding)); }

void report(const Finding& finding) {
  print_finding(finding);
  if (finding.kind.severity != Severity::kError) return;
  process_with_error.store(getpid(), std::memory_order_relaxed);
  if (options().halt_on_error) halt();
}

void call_before_halting(void (*hook)()) { halt_hook.store(hook); }

}  // namespace tensan::internal
