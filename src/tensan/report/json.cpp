#include "tensan/report/json.h"

#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/files/text_file.h"
#include "tensan/findings/json.h"
#include "tensan/report/finding.h"
#include "tensan/report/operators.h"
#include "tensan/report/signature.h"

namespace tensan::reporting {
namespace {

std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return "";
  return clipped(found->get_ref<const std::string&>());
}

int64_t number_at(const Json& object, const char* key, int64_t absent = 0) {
  const auto found = object.find(key);
  if (found == object.end()) return absent;
  // Some tools that rewrite JSON give every number a decimal point.
  constexpr double kLargestWhole = 0x1p53;
  if (found->is_number_float() && *found >= 0 && *found <= kLargestWhole)
    return found->get<int64_t>();
  if (!found->is_number_unsigned()) throw Json::type_error::create(302, key, nullptr);
  return static_cast<int64_t>(std::min<uint64_t>(found->get<uint64_t>(), INT64_MAX / 2));
}

std::span<const Json> list_at(const Json& object, const char* key, size_t most) {
  const auto found = object.find(key);
  if (found == object.end()) return {};
  const std::span<const Json> list = found->get_ref<const Json::array_t&>();
  return list.first(std::min(most, list.size()));
}

Frame frame_from(const Json& object) {
  return {.function = text_at(object, "function"),
          .file = text_at(object, "file"),
          .line = number_at(object, "line"),
          .column = number_at(object, "column"),
          .module = text_at(object, "module"),
          .offset = text_at(object, "offset")};
}

Stack stack_from(const Json& object) {
  Stack stack = {.label = text_at(object, "label"),
                 .is_python = text_at(object, "language") == "python"};
  for (const Json& frame : list_at(object, "frames", kMostFrames)) {
    stack.frames.push_back(frame_from(frame));
    const auto run = static_cast<size_t>(number_at(frame, "repeated_frames"));
    for (Frame& each : std::span(stack.frames).last(std::min(run, stack.frames.size())))
      each.repeated_frames = 1;
  }
  return stack;
}

Finding finding_from(const Json& object) {
  Finding finding = {
      .kind = {text_at(object, "kind"),
               object.at("severity") == "warning" ? Severity::kWarning : Severity::kError},
      .message = text_at(object, "message"),
      .hint = text_at(object, "hint"),
      .tool = object.contains("tool") ? text_at(object, "tool") : std::string(kTensan),
      .call = text_at(object, "call"),
      .operator_name = text_at(object, "operator"),
      .input = text_at(object, "input"),
      .subject = text_at(object, "subject"),
      .is_cut_short = object.value("cut_short", false)};
  for (const Json& stack : list_at(object, "stacks", kMostStacks))
    finding.stacks.push_back(stack_from(stack));
  if (object.contains("place")) finding.place = frame_from(object["place"]);
  for (const Json& command : list_at(object, "replay", kMostStacks))
    finding.replay.push_back(command.get<std::string>());
  return finding;
}

bool is_a_finding(const Json& value) {
  return value.is_object() &&
         std::ranges::all_of(std::array{"version", "kind", "severity", "stacks"},
                             [&](const char* key) { return value.contains(key); });
}

Group unchecked_group_from(const Json& object) {
  if (const int64_t version = number_at(object, "version"); version > kFindingVersion) {
    internal::fail("it has a finding of version {}, and this tensan reads up to {}", version,
                   kFindingVersion);
  }
  Group group = {.example = finding_from(object),
                 .count = number_at(object, "count", 1),
                 .fingerprint = text_at(object, "fingerprint")};
  for (const Status status : {Status::kNew, Status::kKnown, Status::kFixed, Status::kUnchecked}) {
    if (text_at(object, "status") == to_string(status)) group.status = status;
  }
  for (const Json& origin : list_at(object, "seen_in", Group::kMostOrigins))
    group.seen_in.push_back({text_at(origin, "log"), number_at(origin, "line")});
  for (const Json& test : list_at(object, "tests", Group::kMostTests))
    group.tests.push_back(clipped(test.get_ref<const std::string&>()));
  if (const auto source = object.find("source"); source != object.end()) {
    group.source.first_line = number_at(*source, "first_line");
    for (const Json& line : list_at(*source, "lines", kMostFrames))
      group.source.lines.push_back(clipped(line.get_ref<const std::string&>()));
  }
  return group;
}

// Copying or comparing a value recurses.
bool is_shallow(std::string_view text) {
  constexpr int kDeepest = 32;
  int depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size() && depth <= kDeepest; ++i) {
    if (text[i] == '\\')
      ++i;
    else if (text[i] == '"')
      is_quoted = !is_quoted;
    else if (!is_quoted && (text[i] == '{' || text[i] == '['))
      ++depth;
    else if (!is_quoted && (text[i] == '}' || text[i] == ']'))
      --depth;
  }
  return depth <= kDeepest;
}

GroupList parse_baseline(std::string_view text) {
  GroupList groups;
  if (const Json summary = parse_json(text); summary.is_object() && summary.contains("stages")) {
    for (const Json& finding : summary.value("findings", Json::array()))
      groups.push_back(group_from(finding));
    return groups;
  }
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = internal::trim(internal::take_field(text, '\n'));
    if (line.empty()) continue;
    std::optional<Group> group = parse_group(line);
    if (!group || group->fingerprint.empty())
      internal::fail("line {} is not from 'tensan report --json'", number);
    groups.push_back(*std::move(group));
  }
  return groups;
}

}  // namespace

void write_json(JsonWriter& json, const Group& group) {
  Finding finding = group.example;
  finding.operator_name = operator_of(finding);
  write_json(json, finding, [&] {
    json.member("count", group.count);
    json.member("fingerprint", group.fingerprint);
    json.member_if_set("status", to_string(group.status));
    if (const Frame* culprit = culprit_of(finding)) write_json(json.key("location"), *culprit);
    json.key("seen_in").array([&] {
      for (const Origin& origin : group.seen_in) {
        json.object([&] {
          json.member("log", origin.log);
          json.member("line", origin.line);
        });
      }
    });
    if (!group.tests.empty()) {
      json.key("tests").array([&] {
        for (const std::string& test : group.tests) json.value(test);
      });
    }
    if (group.source.lines.empty()) return;
    json.key("source").object([&] {
      json.member("first_line", group.source.first_line);
      json.key("lines").array([&] {
        for (const std::string& line : group.source.lines) json.value(line);
      });
    });
  });
}

void write_json_lines(const GroupList& groups, const Output& out) {
  OutputWriter lines(out);
  for (const Group& group : groups) {
    JsonWriter json(lines);
    write_json(json, group);
    lines.write("\n");
  }
  lines.flush();
}

Group group_from(const Json& object) {
  try {
    if (is_a_finding(object)) return unchecked_group_from(object);
  } catch (const Json::exception& error) {
    internal::fail("a finding is malformed: {}", error.what());
  }
  internal::fail("a finding lacks its version, kind, severity or stacks");
}

std::optional<Group> parse_group(std::string_view text) {
  const Json value = parse_json(text);
  if (!is_a_finding(value)) return std::nullopt;
  try {
    return unchecked_group_from(value);
  } catch (const Json::exception&) {
    return std::nullopt;  // It only looks like ours.
  }
}

Json parse_json(std::string_view text) {
  if (!is_shallow(text)) return Json::value_t::discarded;
  return Json::parse(text, /*cb=*/nullptr, /*allow_exceptions=*/false);
}

GroupList read_baseline(const std::string& path) {
  constexpr size_t kMostBytes = size_t{256} << 20;
  try {
    return parse_baseline(internal::read_text_file(path, kMostBytes));
  } catch (const Error& error) {
    throw error.in_context("cannot read the baseline " + internal::quote(path));
  }
}

}  // namespace tensan::reporting
