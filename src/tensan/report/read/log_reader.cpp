#include "tensan/report/read/log_reader.h"

#include "tensan/diag/fail.h"
#include "tensan/report/finding.h"
#include "tensan/report/read/escapes.h"
#include "tensan/report/read/file_kind.h"
#include "tensan/report/read/frame_line.h"
#include "tensan/report/read/notices.h"
#include "tensan/report/read/prefix.h"

namespace tensan::reporting {
namespace {

constexpr int kMostWrappings = 16;

// Whether a JSON string under this key is a name, a command or code, and not a program's output.
bool is_key_of_mention(std::string_view key) {
  return is_any(key, {"name", "Name", "Test", "nodeid", "id", "title", "command", "cmd", "args",
                      "arguments", "source", "pattern", "regex", "expected", "value"});
}

// Whether the line, or a line that it wraps, may start a JSON object that later lines continue.
bool may_leave_object_open(std::string_view text) {
  if (!JsonScanner::may_start_in(text)) return false;
  return !text.ends_with('}') || has_any(text, {"{\\", "{\",", "{\"}"});
}

}  // namespace

LogReader::LogReader(std::string name, Groups& groups)
    : name_(std::move(name)),
      groups_(groups),
      sinks_{.finding = [this](Finding&& finding,
                               int64_t line) { add_group({std::move(finding)}, line); },
             .aftermath = [this](Finding&& finding,
                                 int64_t line) { add_aftermath(std::move(finding), line); }},
      lines_([this](std::string_view text, bool is_whole) { add_line(text, is_whole); }),
      markup_({.text = [this](std::string_view text) { add_wrapped({text, line_number_}, {}); },
               .failure =
                   [this](std::string_view message) {
                     add_aftermath(finding_from_message("JUnit", kUnclassified,
                                                        "a test failed: " + clipped(message)),
                                   line_number_);
                   }}) {}

void LogReader::finish() {
  lines_.finish();
  markup_.finish();
  // A nested writer's name starts with the outer writer's, so the map's order finishes the
  // outer one first.
  while (!writers_.empty()) finish_writer(writers_.begin());
  if (has_error_) return;
  for (auto& [finding, line] : std::exchange(aftermaths_, {}))
    add_group({std::move(finding)}, line);
}

void LogReader::add_line(std::string_view text, bool is_whole) {
  if (compressed_line_ == 0 && starts_compressed_data(text)) compressed_line_ = line_number_;
  if (!is_in_line_) latest_writer_.clear();
  if (!markup_.add(text, is_whole)) add_prefixed({text, line_number_, is_whole}, {}, is_in_line_);
  is_in_line_ = !is_whole;
  line_number_ += is_whole ? 1 : 0;
}

// The text may be several lines, which all count as the line that held them.
void LogReader::add_wrapped(Line lines, const Source& source) {
  if (busy_writers_ == 0 && !may_concern_a_report(lines.text) && !has(lines.text, "{")) return;
  if (source.depth == kMostWrappings)
    internal::fail("line {} is wrapped more than {} times", lines.number, kMostWrappings);
  const Source inner = {source.writer, source.depth + 1};
  LineSplitter splitter([&](std::string_view text, bool /*is_whole*/) {
    add_prefixed({text, lines.number, /*is_whole=*/true, lines.is_quoted}, inner);
  });
  splitter.feed(lines.text);
  splitter.finish();
}

void LogReader::add_prefixed(Line line, const Source& outer, bool is_continued) {
  const bool may_concern = may_concern_a_report(line.text);
  if (!may_concern && busy_writers_ == 0 && !may_leave_object_open(line.text)) return;
  line.is_quoted = line.is_quoted ||
                   (may_concern && !has(line.text, "\\n") && names_or_describes_a_test(line.text));
  Source source = {.depth = outer.depth};
  if (is_continued) {
    source.writer = latest_writer_;
  } else {
    line.text = without_prefix(line.text, source.writer);
    source.writer.insert(0, outer.writer);
    if (!line.is_whole) latest_writer_ = source.writer;
  }

  const Writer* writer = find_writer(source.writer);
  // Most lines of a report are frames, with nothing around them to take off.
  if (!may_concern && writer != nullptr && line.text.starts_with('#') && !has(line.text, "[") &&
      writer->assembler.awaits_more()) {
    return with_writer(source.writer, [&](Writer& each) { each.assembler.add(line, may_concern); });
  }
  const bool is_in_json = writer != nullptr && writer->json.is_in_object();
  if (!is_in_json && !JsonScanner::may_start_in(line.text)) {
    if (may_concern || (writer != nullptr && writer->is_busy()))
      add_text(line, source, may_concern);
    return;
  }
  if (!is_in_json && add_json_line(line)) return;
  JsonScanner::Found found;
  std::string other;
  with_writer(source.writer, [&](Writer& each) {
    each.json_depth = source.depth;
    other = each.json.add(line, found);
  });
  add_json(std::move(found), source);
  line.text = other;
  if (!other.empty()) add_text(line, source, may_concern);
}

// A fast path for JSON in the one-line layout that tensan writes.
bool LogReader::add_json_line(const Line& line) {
  if (!line.text.starts_with(R"({"version":)") || !line.text.ends_with('}')) return false;
  std::optional<Group> group = json_.parse(line.text);
  if (!group) return false;
  add_group(*std::move(group), line.number);
  return true;
}

void LogReader::add_json(JsonScanner::Found found, const Source& source) {
  for (auto& [group, line] : found.findings) add_group(std::move(group), line);
  // Each key counts as a separate writer, so that a record's timestamp does not land in the middle
  // of a report.
  for (const auto& [key, text, line] : found.strings) {
    add_wrapped({unescaped(text), line, /*is_whole=*/true, is_key_of_mention(key)},
                {source.writer + '"' + key + ' ', source.depth});
  }
}

void LogReader::add_text(const Line& line, const Source& source, bool may_concern) {
  if (add_literals(line, source)) return;
  std::optional<std::string> lines = may_concern ? with_real_line_ends(line.text) : std::nullopt;
  if (!lines) lines = without_spelled_colours(line.text);
  if (lines) return add_wrapped({*lines, line.number, /*is_whole=*/true, line.is_quoted}, source);

  if (const auto marked = may_concern ? parse_marked_line(line.text) : std::nullopt) {
    with_writer(source.writer + '=' + clipped(marked->process),
                [&](Writer& writer) { writer.valgrind.add(*marked, line); });
  }
  with_writer(source.writer, [&](Writer& writer) {
    writer.go_race.add(line);
    writer.assembler.add(line, may_concern);
  });
}

// Reads the line's quoted strings instead of the line, starting at the first that holds part of a
// report. Returns whether it did.
bool LogReader::add_literals(const Line& line, const Source& source) {
  const std::vector<Literal> literals = literals_in(line.text);
  if (literals.empty()) return false;
  const Writer* writer = find_writer(source.writer);
  const bool is_busy = writer != nullptr && writer->is_busy();
  const auto first = std::ranges::find_if(literals, [&](const Literal& literal) {
    if (is_busy && ((literal.starts_line && literal.is_output) || parse_frame_line(literal.text)))
      return true;
    if (literal.is_output) return may_concern_a_report(literal.text);
    return parse_head(literal.text) || parse_marked_line(literal.text);
  });
  if (first == literals.end()) return false;
  // What precedes the string may be a report's own first line.
  const std::string_view margin =
      line.text.substr(0, static_cast<size_t>(first->text.begin() - line.text.begin()));
  if (parse_head(margin)) return false;
  for (const Literal& literal : std::ranges::subrange(first, literals.end())) {
    add_wrapped({unescaped(literal.text), line.number, /*is_whole=*/true,
                 line.is_quoted || !literal.is_output},
                source);
  }
  return true;
}

void LogReader::add_group(Group&& group, int64_t line) {
  if (!group.is_present()) return;
  has_error_ = has_error_ || group.is_present_error();
  if (group.seen_in.empty()) group.seen_in = {{name_, line}};
  groups_.add(std::move(group));
}

// One crash may leave several aftermath notices in a row. Only the first is kept, since
// it says most.
void LogReader::add_aftermath(Finding&& finding, int64_t line) {
  constexpr int64_t kLinesOfOneFailure = 10;
  constexpr size_t kMostAftermaths = 1000;
  const bool is_sequel =
      !aftermaths_.empty() && line - aftermaths_.back().second < kLinesOfOneFailure;
  if (!has_error_ && !is_sequel && aftermaths_.size() < kMostAftermaths)
    aftermaths_.emplace_back(std::move(finding), line);
}

const LogReader::Writer* LogReader::find_writer(const std::string& name) const {
  const auto known = writers_.find(name);
  return known == writers_.end() ? nullptr : &known->second;
}

// `use` must not read further lines, since that may remove the writer.
template <class Use>
void LogReader::with_writer(const std::string& name, const Use& use) {
  auto known = writers_.find(name);
  if (known == writers_.end()) {
    if (writers_.size() >= kMostWriters) {
      finish_writer(std::ranges::min_element(
          writers_, {}, [](const auto& each) { return each.second.last_line; }));
    }
    known = writers_
                .emplace(name, Writer{Assembler(sinks_), ValgrindReader(sinks_.finding),
                                      GoRaceReader(sinks_.finding)})
                .first;
  }
  Writer& writer = known->second;
  writer.last_line = line_number_;
  busy_writers_ -= writer.is_busy() ? 1 : 0;
  use(writer);
  busy_writers_ += writer.is_busy() ? 1 : 0;
}

void LogReader::finish_writer(std::map<std::string, Writer>::iterator writer) {
  const auto node = writers_.extract(writer);
  Writer& finished = node.mapped();
  busy_writers_ -= finished.is_busy() ? 1 : 0;
  finished.assembler.finish();
  finished.valgrind.finish();
  finished.go_race.finish();
  JsonScanner::Found found;
  finished.json.finish(found);
  add_json(std::move(found), {node.key(), finished.json_depth});
}

}  // namespace tensan::reporting
