// Turns a finding into text and JSON. Nothing here allocates, so crashes use it too.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "tensan/diag/kinds.h"
#include "tensan/diag/report/frames.h"
#include "tensan/diag/symbols/symbols.h"
#include "tensan/diag/task_context.h"
#include "tensan/diag/writer.h"

namespace tensan::internal {

struct Report {
  FindingKind kind;
  std::string_view message;
  std::span<const StackView> stacks = {};  // The first gives the place in the summary line.
  std::optional<std::string_view> task = {};
  std::string_view hint = {};
  std::string_view note = {};  // What went wrong in making the report.
  std::span<const Field> fields = {};
};

// The stack that pushed a task, under a label that names the task.
class TaskStack {
 public:
  explicit TaskStack(const TaskContext& task);

  StackView view() const;

 private:
  FixedText<320> label_;
  std::span<void* const> pushed_at_;
};

// The text form is the head and then the body. The head needs no symbols.
void write_head(Writer& out, const Report& report, bool colour);
void write_body(Writer& out, const Report& report, const Symbols& symbols, bool colour);

// One line.
void write_json(Writer& out, const Report& report, const Symbols& symbols);

// The parts of the text form.
void write_message(Writer& out, std::string_view message);
void write_stack(Writer& out, const StackView& stack, const Symbols& symbols);
void write_place(Writer& out, const Frame& frame);  // "file:line in function"

// Modules and offsets only, several to a line.
void write_raw_frames(Writer& out, std::span<void* const> return_addresses);

}  // namespace tensan::internal
