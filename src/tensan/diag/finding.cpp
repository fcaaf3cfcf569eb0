#include "tensan/diag/finding.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "tensan/diag/options.h"
#include "tensan/diag/replay.h"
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
  constexpr std::array kFolders = {"src/tensan/diag/",   "src/tensan/engine/", "src/tensan/tensor/",
                                   "src/tensan/lapack/", "include/tensan/",    "/include/c++/"};
  constexpr std::array kPrefixes = {"__asan", "__tsan", "__interceptor", "___interceptor"};
  const auto in_folder = [&](const char* name) {
    return frame.file.find(name) != std::string::npos;
  };
  const auto has_prefix = [&](const char* prefix) { return frame.function.starts_with(prefix); };
  return std::ranges::any_of(kFolders, in_folder) || std::ranges::any_of(kPrefixes, has_prefix);
}

// Starts at the code at fault.
std::vector<Frame> relevant_frames(const StackTrace& trace) {
  std::vector<Frame> frames = symbolize(trace.frames());
  const auto culprit = std::ranges::find_if_not(frames, is_machinery);
  if (culprit != frames.end()) frames.erase(frames.begin(), culprit);
  return frames;
}

}  // namespace

std::string format_finding(const Finding& finding) {
  const char* severity = finding.kind.severity == Severity::kError ? "ERROR" : "WARNING";
  std::string text = fmt::format("=={}=={}: tensan: {}\n{}\n", getpid(), severity,
                                 finding.kind.name, finding.message);
  std::string place;
  for (const LabelledStack& stack : finding.stacks) {
    const std::vector<Frame> frames = relevant_frames(stack.trace);
    if (frames.empty()) continue;
    if (!stack.label.empty()) text += stack.label + ":\n";
    text += format_frames(frames);
    if (!place.empty()) continue;
    place =
        " " + frames[0].place() + (frames[0].function.empty() ? "" : " in " + frames[0].function);
  }
  if (!finding.hint.empty()) text += "hint: " + finding.hint + "\n";
  return text + fmt::format("SUMMARY: tensan: {}{}\n", finding.kind.name, place);
}

void print_finding(const Finding& finding) { write_to_stderr(format_finding(finding)); }

void report(const Finding& finding) {
  print_finding(finding);
  if (finding.kind.severity != Severity::kError) return;
  print_replay();
  process_with_error.store(getpid(), std::memory_order_relaxed);
  if (options().halt_on_error) halt();
}

void call_before_halting(void (*hook)()) { halt_hook.store(hook); }

}  // namespace tensan::internal
