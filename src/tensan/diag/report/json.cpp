// The JSON form. It is written by hand because a signal handler cannot allocate.

#include <unistd.h>

#include "tensan/diag/report/report.h"
#include "tensan/diag/text_file.h"

namespace tensan::internal {
namespace {

// Raise it when a field changes its meaning or goes; adding one needs no new version.
constexpr int kVersion = 1;

void write_string(Writer& out, std::string_view text) {
  out.write("\"");
  while (!text.empty()) {
    const size_t length = utf8_sequence_length(text);
    if (length == 0) {
      out.write("\\ufffd");
    } else if (text[0] == '"' || text[0] == '\\') {
      out.print("\\{}", text[0]);
    } else if (static_cast<uint8_t>(text[0]) < 0x20) {
      out.print("\\u{:04x}", static_cast<int>(text[0]));
    } else {
      out.write(text.substr(0, length));
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  out.write("\"");
}

void write_field(Writer& out, std::string_view name, std::string_view text) {
  out.print(R"(,"{}":)", name);
  write_string(out, text);
}

void write_field_if_known(Writer& out, std::string_view name, std::string_view text) {
  if (!text.empty()) write_field(out, name, text);
}

void write_frame(Writer& out, const Frame& frame) {
  out.print(R"({{"address":"{:#x}")", frame.instruction);
  write_field_if_known(out, "function", frame.source.function);
  write_field_if_known(out, "file", frame.source.file);
  if (frame.source.line > 0) out.print(R"(,"line":{})", frame.source.line);
  if (frame.module) {
    write_field(out, "module", frame.module->path);
    out.print(R"(,"offset":"{:#x}")", frame.module->offset);
  }
  if (frame.repeats > 0) {
    out.print(R"(,"repeated_frames":{},"repeats":{})", frame.repeated_frames, frame.repeats);
  }
  out.write("}");
}

void write_frames(Writer& out, const StackView& stack, const Symbols& symbols) {
  out.write(R"({"frames":[)");
  FrameReader reader(stack, symbols);
  for (bool first = true; const std::optional<Frame> frame = reader.next(); first = false) {
    if (!first) out.write(",");
    write_frame(out, *frame);
  }
  out.write("]");
  write_field(out, "label", stack.label);
  if (stack.omitted > 0) out.print(R"(,"omitted":{})", stack.omitted);
  out.write("}");
}

// It follows the native stack of the same thread.
void write_script(Writer& out, const StackView& stack) {
  out.write(R"(,{"frames":[)");
  for (const SourceFrame& frame : stack.script) {
    out.print(R"({}{{"line":{})", &frame == stack.script.data() ? "" : ",", frame.line);
    write_field(out, "function", frame.function);
    write_field(out, "file", frame.file);
    out.write("}");
  }
  out.write(R"(],"language":"python")");
  write_field(out, "label", stack.label);
  out.write("}");
}

}  // namespace

void write_json(Writer& out, const Report& report, const Symbols& symbols) {
  out.print(R"({{"version":{})", kVersion);
  write_field(out, "kind", report.kind.name);
  write_field(out, "severity", report.kind.severity == Severity::kError ? "error" : "warning");
  write_field(out, "message", report.message);
  out.print(R"(,"pid":{})", getpid());
  if (report.task) write_field(out, "task", *report.task);
  write_field_if_known(out, "hint", report.hint);
  for (const Field& field : report.fields) write_field(out, field.name, field.value);
  out.write(R"(,"stacks":[)");
  std::string_view separator;
  for (const StackView& stack : report.stacks) {
    if (stack.addresses.empty()) continue;
    out.write(separator);
    separator = ",";
    write_frames(out, stack, symbols);
    if (!stack.script.empty()) write_script(out, stack);
  }
  out.write("]}\n");
}

}  // namespace tensan::internal
