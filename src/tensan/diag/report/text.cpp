// The text form, in the shape of a sanitizer report.

#include "tensan/diag/text.h"

#include <unistd.h>

#include "tensan/diag/report/report.h"
#include "tensan/diag/unwind/machine.h"

namespace tensan::internal {
namespace {

constexpr std::string_view kBold = "\x1b[1m";
constexpr std::string_view kBoldRed = "\x1b[1;31m";
constexpr std::string_view kBoldMagenta = "\x1b[1;35m";
constexpr std::string_view kPlain = "\x1b[0m";

void write_location(Writer& out, const Frame& frame) {
  if (!frame.source.file.empty()) {
    out.write_escaped(frame.source.file);
    if (frame.source.line > 0) out.print(":{}", frame.source.line);
  } else if (frame.module) {
    out.write("(");
    out.write_escaped(frame.module->path);
    out.print("+{:#x})", frame.module->offset);
  } else {
    out.write("(<unknown module>)");
  }
}

void write_function(Writer& out, const Frame& frame) {
  if (frame.source.function.empty()) return;
  out.write(" in ");
  out.write_escaped(frame.source.function);
}

void write_remark(Writer& out, std::string_view label, std::string_view text) {
  if (text.empty()) return;
  out.print("{}: ", label);
  write_message(out, text);
}

void write_summary(Writer& out, const Report& report, const Symbols& symbols) {
  out.print("SUMMARY: tensan: {}", report.kind.name);
  if (const std::optional<Frame> culprit = find_culprit(report.stacks, symbols)) {
    out.write(" ");
    write_place(out, *culprit);
  }
}

}  // namespace

TaskStack::TaskStack(const TaskContext& task) : pushed_at_(task.pushed_at) {
  label_.write("task ");
  label_.write_quoted(task.name);
  label_.write(" was pushed here");
}

StackView TaskStack::view() const {
  return {.label = label_.view(), .addresses = pushed_at_, .skip_machinery = true};
}

void write_head(Writer& out, const Report& report, bool colour) {
  const bool is_error = report.kind.severity == Severity::kError;
  if (colour) out.write(is_error ? kBoldRed : kBoldMagenta);
  out.print("=={}=={}: tensan: {}{}\n", getpid(), is_error ? "ERROR" : "WARNING", report.kind.name,
            colour ? kPlain : "");
  write_message(out, report.message);
}

void write_body(Writer& out, const Report& report, const Symbols& symbols, bool colour) {
  for (const StackView& stack : report.stacks) write_stack(out, stack, symbols);
  write_remark(out, "note", report.note);
  write_remark(out, "note", symbols.problem());
  write_remark(out, "hint", report.hint);
  if (colour) out.write(kBold);
  write_summary(out, report, symbols);
  out.print("{}\n", colour ? kPlain : "");
}

// Later lines are indented, so that none can pass for the start or the end of a report.
void write_message(Writer& out, std::string_view message) {
  out.write_escaped(take_field(message, '\n'));
  while (!message.empty()) {
    out.write(message.starts_with(' ') ? "\n" : "\n  ");
    out.write_escaped(take_field(message, '\n'));
  }
  out.write("\n");
}

void write_stack(Writer& out, const StackView& stack, const Symbols& symbols) {
  if (stack.addresses.empty()) return;
  if (!stack.label.empty()) {
    out.write_escaped(stack.label);
    out.write(":\n");
  }
  FrameReader reader(stack, symbols);
  for (size_t number = 0; const std::optional<Frame> frame = reader.next(); ++number) {
    out.print("    #{} {:#x}", number, frame->instruction);
    write_function(out, *frame);
    out.write(" ");
    write_location(out, *frame);
    out.write("\n");
    if (frame->repeated_frames == 1) {
      out.print("    ... #{} repeats {} more times\n", number, frame->repeats);
    } else if (frame->repeated_frames > 1) {
      out.print("    ... #{} to #{} repeat {} more times\n", number + 1 - frame->repeated_frames,
                number, frame->repeats);
    }
  }
  if (stack.omitted > 0) out.print("    ... and {} more\n", stack.omitted);

  if (!stack.script.empty()) out.write("  in Python:\n");
  for (size_t number = 0; const SourceFrame& source : stack.script) {
    const Frame frame = {.source = source};
    out.print("    #{}", number++);
    write_function(out, frame);
    out.write(" ");
    write_location(out, frame);
    out.write("\n");
  }
}

void write_place(Writer& out, const Frame& frame) {
  write_location(out, frame);
  write_function(out, frame);
}

void write_raw_frames(Writer& out, std::span<void* const> return_addresses) {
  constexpr size_t kFramesPerLine = 4;
  for (size_t i = 0; i < return_addresses.size(); ++i) {
    out.write(i % kFramesPerLine == 0 ? "  raw: " : " ");
    const uintptr_t instruction = instruction_before(return_addresses[i]);
    if (const std::optional<ModulePlace> module = find_module(instruction)) {
      const std::string_view path = module->path;
      const size_t slash = path.rfind('/');
      out.write_escaped(slash == std::string_view::npos ? path : path.substr(slash + 1));
      out.print("+{:#x}", module->offset);
    } else {
      out.print("{:#x}", instruction);
    }
    if ((i + 1) % kFramesPerLine == 0 || i + 1 == return_addresses.size()) out.write("\n");
  }
}

}  // namespace tensan::internal
