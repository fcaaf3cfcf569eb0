#include "tensan/findings/text.h"

#include "tensan/base/arch/context.h"
#include "tensan/base/system/module.h"
#include "tensan/base/text/text.h"
#include "tensan/findings/abridgement.h"
#include "tensan/findings/frame_range.h"
#include "tensan/findings/frames.h"

namespace tensan::internal {
namespace {

constexpr std::string_view kBold = "\x1b[1m";
constexpr std::string_view kBoldRed = "\x1b[1;31m";
constexpr std::string_view kBoldMagenta = "\x1b[1;35m";
constexpr std::string_view kPlain = "\x1b[0m";

void write_location(Writer& out, const FrameView& frame) {
  if (!frame.file.empty()) {
    out.write_escaped(frame.file);
    if (frame.line > 0) out.print(":{}", frame.line);
  } else if (!frame.module.empty()) {
    out.write("(");
    out.write_escaped(frame.module);
    out.print("+{:#x})", frame.offset);
  } else {
    out.write("(<unknown module>)");
  }
}

void write_function(Writer& out, const FrameView& frame) {
  if (frame.function.empty()) return;
  out.write(" in ");
  out.write_escaped(frame.function);
}

void write_remark(Writer& out, std::string_view label, std::string_view text) {
  if (text.empty()) return;
  out.print("{}: ", label);
  write_message(out, text);
}

std::optional<FrameView> culprit_among(std::span<const StackView> stacks, const Symbols& symbols) {
  for (size_t i = 0; i < stacks.size(); ++i) {
    const FrameRange frames(stacks[i], symbols);
    const auto culprit = find_culprit(frames);
    if (i + 1 < stacks.size() && stacks[i + 1].is_python &&
        (defers_to_python(frames) || is_in_installed_module(*culprit))) {
      return from_own_code(stacks[i + 1].frames).front();
    }
    if (culprit != frames.end()) return *culprit;
  }
  if (stacks.empty()) return std::nullopt;
  return *FrameRange(stacks[0], symbols).begin();
}

// Names the user's own line at the start of a report, unless the first frame does that anyway.
void write_lead(Writer& out, const FrameView& culprit, const FrameView& first) {
  if (culprit.line == 0 || is_installed(culprit) ||
      (culprit.file == first.file && culprit.line == first.line))
    return;
  out.print("  {}", kLeadLabel);
  write_place(out, culprit);
  out.write("\n");
}

void write_frame(Writer& out, const FrameView& frame, size_t number, bool is_python) {
  out.print("    #{}", number);
  if (!is_python) out.print(" {:#x}", frame.instruction);
  write_function(out, frame);
  out.write(" ");
  write_location(out, frame);
  out.write("\n");
  if (frame.repeated_frames == 1) {
    out.print("    ... #{} repeats {} more times\n", number, frame.repeats);
  } else if (frame.repeated_frames > 1) {
    out.print("    ... #{} to #{} repeat {} more times\n", number + 1 - frame.repeated_frames,
              number, frame.repeats);
  }
}

void write_stack(Writer& out, const StackView& stack, const Symbols& symbols, bool has_script) {
  if (stack.is_python) out.write("  in Python:\n");
  const Abridgement abridgement(stack, symbols, has_script);
  const FrameRange frames(stack, symbols);
  size_t number = 0;
  for (auto frame = frames.begin(); frame != frames.end();) {
    auto next_kept = frame;
    size_t omitted = 0;
    for (; next_kept != frames.end() && abridgement.may_omit(*next_kept, number + omitted);
         ++next_kept) {
      ++omitted;
    }
    if (omitted < 2) {
      write_frame(out, *frame++, number++, stack.is_python);
      continue;
    }
    out.print("    ... {} frames of {}\n", omitted, abridgement.what_is_omitted(number));
    frame = next_kept;
    number += omitted;
  }
  if (stack.omitted > 0) out.print("    ... and {} more\n", stack.omitted);
}

}  // namespace

void write_head(Writer& out, const FindingView& finding, bool colour) {
  const bool is_error = finding.kind.severity == Severity::kError;
  if (colour) out.write(is_error ? kBoldRed : kBoldMagenta);
  out.print("=={}=={}: tensan: {}{}\n", finding.process, is_error ? "ERROR" : "WARNING",
            finding.kind.name, colour ? kPlain : "");
  write_message(out, finding.message);
}

void write_body(Writer& out, const FindingView& finding, const Symbols& symbols, bool colour) {
  const std::optional<FrameView> culprit = culprit_among(finding.stacks, symbols);
  if (culprit) write_lead(out, *culprit, *FrameRange(finding.stacks[0], symbols).begin());
  write_stacks(out, finding.stacks, symbols);
  write_remark(out, "note", finding.note);
  write_remark(out, "note", symbols.problem());
  write_remark(out, "hint", finding.hint);
  if (colour) out.write(kBold);
  out.print("SUMMARY: tensan: {}", finding.kind.name);
  if (culprit) {
    out.write(" ");
    write_place(out, *culprit);
  }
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

void write_stacks(Writer& out, std::span<const StackView> stacks, const Symbols& symbols) {
  for (size_t i = 0; i < stacks.size(); ++i) {
    // A Python stack shares the label of the native one before it, if that could be read.
    const std::string_view label = stacks[i].label;
    if (!label.empty() && !(stacks[i].is_python && i > 0 && stacks[i - 1].label == label)) {
      out.write_escaped(label);
      out.write(":\n");
    }
    write_stack(out, stacks[i], symbols, i + 1 < stacks.size() && stacks[i + 1].is_python);
  }
}

void write_place(Writer& out, const FrameView& frame) {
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
