// A finding is a fault in a program: one that tensan has detected, or one that it has read from the
// log of any tool.
//
// Each type here is defined once and comes in two forms, as std::string has std::string_view. A
// Finding owns its contents. A FindingView borrows them, so that a signal handler can make one.
// Whatever is unknown is empty, or 0.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensan::internal {

struct Owned {
  using Text = std::string;
  using Offset = std::string;  // As the log spells it, such as "0x1f3a8".
  template <class T>
  using List = std::vector<T>;
};

struct Borrowed {
  using Text = std::string_view;
  using Offset = uintptr_t;
  template <class T>
  using List = std::span<const T>;
};

enum class Severity : uint8_t { kWarning, kError };

constexpr std::string_view to_string(Severity severity) {
  return severity == Severity::kError ? "error" : "warning";
}

template <class Form>
struct BasicKind {
  template <class Other>
  constexpr operator BasicKind<Other>() const {  // NOLINT(google-explicit-constructor)
    return {typename Other::Text(name), severity};
  }

  typename Form::Text name = {};
  Severity severity = Severity::kError;
};
using FindingKind = BasicKind<Borrowed>;

template <class Form>
struct BasicFrame {
  using Text = typename Form::Text;

  // Converts between the two forms, keeping only the function, file, line, column and module.
  template <class Other>
  operator BasicFrame<Other>() const {  // NOLINT(google-explicit-constructor)
    using OtherText = typename Other::Text;
    return {OtherText(function), OtherText(file), line, column, OtherText(module)};
  }

  Text function = {};
  Text file = {};
  int64_t line = 0;
  int64_t column = 0;
  Text module = {};
  typename Form::Offset offset = {};  // In the module.
  uintptr_t instruction = 0;

  // Marks a recursion: this frame and the `repeated_frames - 1` before it occur `repeats` more
  // times. In a finding that was read from a log, each frame of such a run has a `repeated_frames`
  // of 1, and no count.
  size_t repeated_frames = 0;
  uint64_t repeats = 0;
};
using Frame = BasicFrame<Owned>;
using FrameView = BasicFrame<Borrowed>;

// The `length` addresses before index `end` occur `times` more times in a row.
struct Fold {
  size_t end;
  size_t length;
  uint64_t times;
};

// Innermost first. A native stack of this process has `addresses`, whose names are looked up when
// it is printed. Any other stack has `frames`.
template <class Form>
struct BasicStack {
  template <class T>
  using List = typename Form::template List<T>;

  typename Form::Text label = {};  // Such as "allocated here"; empty for the place of the fault.
  List<BasicFrame<Form>> frames = {};
  bool is_python = false;  // A Python stack belongs to the native stack that precedes it.

  List<void*> addresses = {};
  List<Fold> folds = {};
  uint64_t omitted = 0;         // Outer frames for which there was no room.
  bool skip_machinery = false;  // Whether printing skips tensan's own frames at the top.
  bool trim_runtime = false;    // Whether the text folds the runtime's frames at either end.
};
using Stack = BasicStack<Owned>;
using StackView = BasicStack<Borrowed>;

// An extra member of the finding's JSON object. Both strings must outlive the finding.
struct Field {
  std::string_view name;
  std::string_view value;
};

template <class Form>
struct BasicFinding {
  using Text = typename Form::Text;
  template <class T>
  using List = typename Form::template List<T>;

  BasicKind<Form> kind = {};
  Text message = {};
  List<BasicStack<Form>> stacks = {};  // The first gives the place in the summary line.
  std::optional<Text> task = {};       // The name of the engine's task that it happened in.
  Text hint = {};
  Text note = {};  // What went wrong in making the report.
  List<Field> fields = {};
  int process = 0;

  // The members from here on are set only for findings that are read from logs.
  Text tool = {};
  BasicFrame<Form> place = {};  // The source location that UBSan gives, with or without a stack.
  Text call = {};               // The operator or routine, and its arguments.
  Text operator_name = {};      // If empty, operator_of may still find it.
  Text input = {};              // The file that a fuzzer saved.
  List<Text> replay = {};       // Each of these commands reproduces it.
  // If set, findings of this kind are told apart by this instead of by their stacks.
  Text subject = {};
  bool is_cut_short = false;  // Whether the log lacks its start or its end.
};
using Finding = BasicFinding<Owned>;
using FindingView = BasicFinding<Borrowed>;

}  // namespace tensan::internal
