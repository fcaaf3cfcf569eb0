#include "tensan/findings/json.h"

#include "tensan/findings/frame_range.h"

namespace tensan::internal {
namespace {

void write_hex(JsonWriter& json, std::string_view name, uintptr_t number) {
  FixedText<18> text;
  text.print("{:#x}", number);
  json.member(name, text.view());
}

void write_offset(JsonWriter& json, const FrameView& frame) {
  if (!frame.module.empty()) write_hex(json, "offset", frame.offset);
}
void write_offset(JsonWriter& json, const Frame& frame) {
  json.member_if_set("offset", frame.offset);
}

template <class Form>
void write_frame(JsonWriter& json, const BasicFrame<Form>& frame, bool has_address = false) {
  json.object([&] {
    if (has_address) write_hex(json, "address", frame.instruction);
    json.member_if_set("function", frame.function);
    json.member_if_set("file", frame.file);
    json.member_if_set("line", frame.line);
    json.member_if_set("column", frame.column);
    json.member_if_set("module", frame.module);
    write_offset(json, frame);
    json.member_if_set("repeated_frames", frame.repeated_frames);
    json.member_if_set("repeats", frame.repeats);
  });
}

template <class Form>
void write_what_logs_add(JsonWriter& json, const BasicFinding<Form>& finding) {
  const BasicFrame<Form>& place = finding.place;
  if (!place.file.empty() || !place.module.empty() || !place.function.empty())
    write_frame(json.key("place"), place);
  json.member_if_set("subject", finding.subject);
  json.member_if_set("call", finding.call);
  json.member_if_set("operator", finding.operator_name);
  json.member_if_set("input", finding.input);
  if (!finding.replay.empty()) {
    json.key("replay").array([&] {
      for (const std::string_view command : finding.replay) json.value(command);
    });
  }
  json.member_if_set("cut_short", finding.is_cut_short);
}

// `frames_of(stack)` gives a range of frames.
template <class Form, class FramesOf, class WriteMore>
void write_finding(JsonWriter& json, const BasicFinding<Form>& finding, const FramesOf& frames_of,
                   const WriteMore& write_more_members) {
  const auto write_stack_members = [&](const BasicStack<Form>& stack) {
    json.key("frames").array([&] {
      for (const BasicFrame<Form>& frame : frames_of(stack))
        write_frame(json, frame, !stack.addresses.empty());
    });
    if (stack.is_python) json.member("language", "python");
    json.member("label", stack.label);
    json.member_if_set("omitted", stack.omitted);
  };
  json.object([&] {
    json.member("version", kFindingVersion);
    json.member("kind", finding.kind.name);
    json.member("severity", to_string(finding.kind.severity));
    json.member_if_set("tool", finding.tool);
    json.member("message", finding.message);
    json.member_if_set("pid", finding.process);
    if (finding.task) json.member("task", *finding.task);
    json.member_if_set("hint", finding.hint);
    for (const Field& field : finding.fields) json.member(field.name, field.value);
    write_what_logs_add(json, finding);
    write_more_members();
    json.key("stacks").array([&] {
      for (const BasicStack<Form>& stack : finding.stacks)
        json.object([&] { write_stack_members(stack); });
    });
  });
}

}  // namespace

void write_json_line(Writer& out, const FindingView& finding, const Symbols& symbols) {
  JsonWriter json(out);
  write_finding(
      json, finding, [&](const StackView& stack) { return FrameRange(stack, symbols); }, [] {});
  out.write("\n");
}

void write_json(JsonWriter& json, const Finding& finding,
                const std::function<void()>& write_more_members) {
  write_finding(
      json, finding, [](const Stack& stack) { return std::span(stack.frames); },
      write_more_members);
}

void write_json(JsonWriter& json, const Frame& frame) { write_frame(json, frame); }

}  // namespace tensan::internal
