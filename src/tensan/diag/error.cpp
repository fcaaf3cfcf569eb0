#include "tensan/diag/error.h"

#include <array>
#include <new>
#include <utility>

#include "tensan/base/system/thread.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/symbols/lookup.h"
#include "tensan/diag/task_context.h"
#include "tensan/diag/unwind/unwinder.h"
#include "tensan/findings/stack_list.h"
#include "tensan/findings/text.h"

namespace tensan {
namespace {

void copy_start(std::string_view text, std::span<char> target) {
  target[text.copy(target.data(), target.size() - 1)] = '\0';
}

}  // namespace

// An empty std::runtime_error allocates nothing.
Error::Error(std::string_view message) noexcept : std::runtime_error("") {
  set_message({}, message);
  if (const auto task = internal::current_task()) {
    copy_start(task->name, task_name_);
    pushed_at_ = StackTrace(task->pushed_at);
  }
  internal::note_thread_locals();
  const char* outer = std::exchange(internal::message_being_traced, Error::what());
  trace_ = StackTrace::capture(/*skip=*/1);
  internal::message_being_traced = outer;
}

void Error::set_message(std::string_view prefix, std::string_view message) noexcept {
  std::runtime_error& base = *this;
  try {
    base = std::runtime_error(std::string(prefix).append(message));
    short_message_[0] = '\0';
  } catch (const std::bad_alloc&) {
    internal::FixedText<sizeof short_message_> text;
    text.print("{}{}", prefix, message);
    copy_start(text.view(), short_message_);
  }
}

const char* Error::what() const noexcept {
  return short_message_[0] != '\0' ? short_message_.data() : std::runtime_error::what();
}

std::string Error::to_string() const {
  const internal::TaskStack task({task_name(), pushed_at_.frames()});
  internal::StackList<2> stacks;
  stacks.add({.addresses = trace_.frames()});
  stacks.add(task.view());
  internal::StringWriter out;
  internal::write_message(out, what());
  internal::with_symbols(stacks.all(), [&](const internal::Symbols& symbols) {
    write_stacks(out, stacks.all(), symbols);
  });
  return out.take();
}

// NOLINTNEXTLINE(bugprone-exception-escape): {fmt} throws only for formats that do not compile.
Error Error::in_context(std::string_view context) const noexcept {
  constexpr size_t kLongestContext = 2048;
  internal::FixedText<kLongestContext + 2> prefix;
  prefix.print("{}: ", context.substr(0, kLongestContext));
  Error copy = *this;
  copy.set_message(prefix.view(), what());
  return copy;
}

void internal::throw_formatted(fmt::string_view format, fmt::format_args args) {
  std::string message;
  FixedText<256> start;
  try {
    message = fmt::vformat(format, args);
  } catch (const std::bad_alloc&) {
    start.vprint(format, args);
  }
  throw Error(message.empty() ? start.view() : message);
}

}  // namespace tensan
