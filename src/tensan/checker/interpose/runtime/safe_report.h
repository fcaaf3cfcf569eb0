// Makes a finding without the heap, which may be damaged or locked. It is async-signal-safe.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "tensan/checker/interpose/runtime/other_stack.h"
#include "tensan/checker/interpose/runtime/stacks.h"
#include "tensan/findings/stack_list.h"

namespace tensan::checker {

class SafeReport {
 public:
  // Calls `fill(report)`, and reports the result. Returns false if it is suppressed. It never ends
  // the process.
  template <class Fill>
  static bool publish(internal::FindingKind kind, const Fill& fill) {
    bool counts = true;
    on_large_stack([&] {
      constexpr auto kCall = [](SafeReport& report, const void* context) {
        (*static_cast<const Fill*>(context))(report);
      };
      counts = publish(kind, kCall, &fill);
    });
    return counts;
  }

  // Formats a stack's label, which lasts as long as the report.
  template <class... Args>
  std::string_view label(fmt::format_string<const Args&...> format, const Args&... args) {
    const size_t start = labels_.view().size();
    labels_.print(format, args...);
    return labels_.view().substr(start);
  }

  void add(std::string_view label, Origin origin);
  void add(std::string_view label, const CapturedStack& stack);

  // Adds this thread's stack, from the frame that is at `instruction`.
  void add_own(std::string_view label, uintptr_t instruction);

  // The same for a thread that is in a signal handler. The handler's frames come first, and those
  // that the signal interrupted make a second stack. If `depth` handlers are running one inside
  // another, that is the outermost one's signal.
  void add_handler(uintptr_t instruction, std::string_view interrupted_label, int depth = 1);

  internal::FixedText<2048> message;
  internal::FixedText<1024> hint;

 private:
  static constexpr size_t kMostStacks = 32;

  struct Storage {
    std::array<void*, StackTrace::kMaxFrames> addresses;
    size_t size = 0;
    internal::ScriptStack script;
  };

  static bool publish(internal::FindingKind kind, void (*fill)(SafeReport&, const void*),
                      const void* context);
  static void push(Storage& storage, void* address);

  Storage& next_storage();
  void finish(std::string_view label, const Storage& storage);
  void walk(uintptr_t instruction, Storage& inner, Storage* outer, int depth);

  internal::FixedText<4096> labels_;
  std::array<Storage, kMostStacks + 1> storage_;  // The last is for stacks that do not fit.
  size_t used_ = 0;
  internal::StackList<2 * kMostStacks> stacks_;
};

inline void write_bytes(internal::Writer& out, size_t count) {
  out.print("{} byte{}", count, count == 1 ? "" : "s");
}

// Ends the process, unless it is to go on after this error.
void halt_if_asked(internal::FindingKind error);

}  // namespace tensan::checker
