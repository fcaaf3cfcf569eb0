#include "tensan/report/read/head.h"

#include <array>
#include <span>

#include "tensan/report/finding.h"
#include "tensan/report/read/frame_line.h"
#include "tensan/report/read/notices.h"

namespace tensan::reporting {
namespace {

struct Phrase {
  std::string_view words;
  std::string_view kind;
};

// A finding's kind comes from the report's first line, which is all that some logs have. Most
// descriptions start with the kind; these are the exceptions.
constexpr auto kIrregularHeads = std::to_array<Phrase>({
    {"attempting double-free", "double-free"},
    {"attempting free on address", "bad-free"},
    {"attempting to call malloc_usable_size", "bad-malloc_usable_size"},
    {"requested allocation size", "allocation-size-too-big"},
    {"allocator is out of memory", "out-of-memory"},
    {"calloc parameters overflow", "calloc-overflow"},
    {"invalid alignment requested", "invalid-allocation-alignment"},
    {"invalid allocation alignment", "invalid-allocation-alignment"},
    {"detected memory leaks", kMemoryLeak},
    {"leaked in ", kMemoryLeak},
});

// UBSan names its check only with report_error_type=1, so the kind is inferred from the message.
// The first match wins.
constexpr auto kUndefinedBehaviours = std::to_array<Phrase>({
    {"unsigned integer overflow", "unsigned-integer-overflow"},
    {"signed integer overflow", "signed-integer-overflow"},
    {"negation of", "signed-integer-overflow"},
    {"division of", "signed-integer-overflow"},
    {"division by zero", "divide-by-zero"},
    {"shift exponent", "invalid-shift-exponent"},
    {"left shift of", "invalid-shift-base"},
    {"out of bounds for type", "out-of-bounds-index"},
    {"misaligned address", "misaligned-pointer-use"},
    {"null pointer passed as", "invalid-null-argument"},
    {"null pointer returned from", "invalid-null-return"},
    {"applying ", "pointer-overflow"},
    {"overflowed to", "pointer-overflow"},
    {"null pointer", "null-pointer-use"},
    {"insufficient space for an object", "insufficient-object-size"},
    {"does not point to an object of type", "dynamic-type-mismatch"},
    {"is not a valid value for type", "invalid-value-load"},
    {"outside the range of representable values", "float-cast-overflow"},
    {"implicit conversion from", "implicit-conversion"},
    {"pointer to incorrect function type", "function-type-mismatch"},
    {"unreachable program point", "unreachable-call"},
    {"end of a value-returning function", "missing-return"},
    {"variable length array bound", "non-positive-vla-index"},
    {"passing zero to", "invalid-builtin-use"},
    {"assumption of", "alignment-assumption"},
});

std::optional<std::string> look_up(std::span<const Phrase> phrases, std::string_view text) {
  for (const Phrase& phrase : phrases) {
    if (has(text, phrase.words)) return std::string(phrase.kind);
  }
  return std::nullopt;
}

// "data race (pid=7)" is a data-race.
std::string kind_of(std::string_view description) {
  constexpr size_t kLongestKindBytes = 64;
  if (auto kind = look_up(kIrregularHeads, description)) return *std::move(kind);
  description = description.substr(0, kLongestKindBytes);
  for (const std::string_view end : {" on ", " after ", " at ", " in ", " (", ":", " /", " ."})
    description = before(description, end);
  std::string kind(take_while(description, [](char letter) {
    return is_word_part(letter) || letter == '-' || letter == ' ';
  }));
  std::ranges::replace(kind, ' ', '-');
  return kind;
}

// Takes "AddressSanitizer: " or the like.
std::optional<std::string_view> take_tool(std::string_view& text) {
  const std::string_view tool = take_while(text, is_letter);
  const bool is_known = tool.ends_with("Sanitizer") || tool == kLibFuzzer || tool == kTensan;
  if (!is_known || !skip(text, ": ")) return std::nullopt;
  return tool;
}

// Takes "==4121==" from the end, and gives the number.
std::string_view take_process(std::string_view& text) {
  std::string_view rest = text;
  take_last_while(rest, is_blank);
  if (!rest.ends_with("==")) return {};
  rest.remove_suffix(2);
  const std::string_view process = take_last_while(rest, is_digit);
  if (!rest.ends_with("==")) return {};
  text = rest.substr(0, rest.size() - 2);
  return process;
}

std::optional<Head> parse_tool_head(std::string_view line, std::string_view mark) {
  const size_t place = line.rfind(mark);
  if (place == line.npos) return std::nullopt;
  std::string_view margin = line.substr(0, place);
  std::string_view description = line.substr(place + mark.size());
  const std::optional<std::string_view> tool = take_tool(description);
  if (!tool) return std::nullopt;

  std::string_view process = take_process(margin);
  if (has(description, " (pid=")) {
    process = before(after(description, " (pid="), ")");
    description = before(description, " (pid=");
  }
  // A command or a message may merely quote these words. A real report starts its line, or has
  // a process id.
  if (process.empty() && (!margin.empty() || *tool == kTensan)) return std::nullopt;
  if (is_quotation(margin)) return std::nullopt;

  Head head = {.finding = {.kind = {kind_of(description)}, .tool = clipped(*tool)},
               .process = clipped(process),
               .margin = margin};
  if (head.finding.kind.name.empty()) return std::nullopt;
  if (*tool != kTensan) {
    head.finding.message = clipped(description);
  } else if (mark.starts_with("WARNING")) {  // Only for tensan: TSan says WARNING for errors.
    head.finding.kind.severity = Severity::kWarning;
  }
  return head;
}

// A path may have blanks, but so may what precedes it.
size_t find_start_of_path(std::string_view text) {
  if (text.starts_with('/') && !has(text, " /")) return 0;
  const size_t absolute = text.rfind(" /");
  const size_t blank = absolute != text.npos ? absolute : text.find_last_of(" \t");
  return blank == text.npos ? 0 : blank + 1;
}

// The length of the "case 1..." or "50%" that a program printed just before a relative path.
size_t progress_before(std::string_view path) {
  const std::string_view first = before(path, "/");
  if (is_any(first, {".", ".."})) return 0;
  const size_t dots = first.rfind("..");
  const size_t percent = first.rfind('%');
  return std::max<size_t>({first.starts_with('.') && first == path ? 1U : 0U,
                           dots == first.npos ? 0 : dots + 2,
                           percent == first.npos ? 0 : percent + 1});
}

std::optional<Head> parse_undefined_behaviour(std::string_view line) {
  constexpr std::string_view kMark = ": runtime error: ";
  const size_t mark = line.find(kMark);
  if (mark == line.npos) return std::nullopt;
  std::string_view where = line.substr(0, mark);
  size_t start = where.ends_with(')') ? 0 : find_start_of_path(where);
  start += progress_before(where.substr(start));
  where.remove_prefix(start);

  // Other languages have runtime errors too.
  const std::string_view message = line.substr(mark + kMark.size());
  std::optional<std::string> kind = look_up(kUndefinedBehaviours, message);
  std::optional<Frame> place = parse_place(where);
  if (!place && kind && where.ends_with("<unknown>")) place.emplace();
  if (!place || (!kind && place->column == 0) || has(place->file, "\"")) return std::nullopt;
  if (starts_with_any(line, {"// ", "+ "})) return std::nullopt;  // A comment, or a traced command.
  return Head{.finding = {.kind = {std::move(kind).value_or("undefined-behavior")},
                          .message = clipped(message),
                          .tool = std::string(kUbsan),
                          .place = *std::move(place)},
              .margin = line.substr(0, start)};
}

}  // namespace

std::optional<Head> parse_head(std::string_view line) {
  if (auto head = parse_tool_head(line, "ERROR: ")) return head;
  if (auto head = parse_tool_head(line, "WARNING: ")) return head;
  return parse_undefined_behaviour(line);
}

std::optional<Finding> parse_summary(std::string_view line) {
  std::string_view rest = after(line, "SUMMARY: ");
  const std::optional<std::string_view> tool = take_tool(rest);
  if (!tool) return std::nullopt;
  Finding finding = {.message = clipped(rest), .tool = clipped(*tool), .is_cut_short = true};

  // It is "KIND PLACE in FUNCTION", and some kinds are several words.
  std::string_view words = before(rest, " in ");
  std::string_view function = after(rest, " in ");
  const size_t bracket = words.find(" (/");
  const size_t start = bracket != words.npos ? bracket + 1 : find_start_of_path(words);
  if (std::optional<Frame> place = parse_place(words.substr(start)); place && start > 0) {
    if (*tool == kUbsan) finding.place = *place;
    place->function = clipped(function);
    finding.stacks.push_back({.frames = {*std::move(place)}});
    rest = words.substr(0, start - 1);
  }
  finding.kind.name = kind_of(rest);
  const KindInfo* const known = *tool == kTensan ? find_kind(finding.kind.name) : nullptr;
  if (known != nullptr) finding.kind = known->kind;
  return finding;
}

}  // namespace tensan::reporting
