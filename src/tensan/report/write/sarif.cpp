#include "tensan/report/write/sarif.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "tensan/report/finding.h"
#include "tensan/report/json.h"
#include "tensan/report/signature.h"

namespace tensan::reporting {
namespace {

std::string to_uri(std::string_view path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char letter : path) {
    const bool is_plain = is_word_part(letter) || letter == '/' || letter == '.' || letter == '-';
    uri += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<uint8_t>(letter));
  }
  return uri;
}

// In a message, braces would mark an argument and square brackets a link.
Json plain_message(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (letter == '{' || letter == '}') escaped += letter;
    if ((letter == '[' || letter == ']') && has(text, "](")) escaped += '\\';
    escaped += letter;
  }
  return {{"text", escaped}};
}

Json sarif_location(const Frame& frame) {
  Json location = Json::object();
  if (!frame.file.empty()) {
    Json& physical = location["physicalLocation"];
    physical["artifactLocation"]["uri"] = to_uri(frame.file);
    if (!frame.file.starts_with('/')) physical["artifactLocation"]["uriBaseId"] = "%SRCROOT%";
    if (frame.line > 0) physical["region"]["startLine"] = frame.line;
    if (frame.line > 0 && frame.column > 0) physical["region"]["startColumn"] = frame.column;
  }
  if (!frame.function.empty())
    location["logicalLocations"].push_back({{"fullyQualifiedName", frame.function}});
  return location;
}

Json sarif_stack(const Stack& stack) {
  Json object = {{"frames", Json::array()}};
  if (!stack.label.empty()) object["message"] = plain_message(stack.label);
  for (const Frame& frame : stack.frames) {
    Json entry = {{"location", sarif_location(frame)}};
    if (!frame.module.empty()) entry["module"] = frame.module;
    object["frames"].push_back(std::move(entry));
  }
  return object;
}

// Code scanning refuses a result without a file, so one that has no source points at its log.
Frame place_for_scanning(const Group& group) {
  const Frame* culprit = culprit_of(group.example);
  if (culprit != nullptr && !culprit->file.empty()) return *culprit;
  if (group.seen_in.empty()) return {};
  return {.file = group.seen_in[0].log, .line = group.seen_in[0].line};
}

Json sarif_result(const Group& group, size_t rule_index) {
  const Finding& finding = group.example;
  std::string message = finding.message.empty() ? finding.kind.name : finding.message;
  if (!finding.call.empty()) message += "\nCall: " + finding.call;
  if (!finding.replay.empty()) message += "\nReplay: " + finding.replay[0];
  Json result = {{"ruleId", finding.kind.name},
                 {"ruleIndex", rule_index},
                 {"level", to_string(finding.kind.severity)},
                 {"message", plain_message(message)},
                 {"locations", Json::array({sarif_location(place_for_scanning(group))})},
                 {"partialFingerprints", {{"tensanStack/v1", group.fingerprint}}}};
  if (group.is_present()) result["occurrenceCount"] = group.count;
  if (group.status != Status::kUncompared)
    result["baselineState"] = group.status == Status::kNew ? "new" : "unchanged";
  Json stacks = Json::array();
  for (const Stack& stack : finding.stacks) {
    Json entry = sarif_stack(stack);
    if (std::ranges::count(stacks, entry) == 0)
      stacks.push_back(std::move(entry));  // The schema's rule.
  }
  if (!stacks.empty()) result["stacks"] = std::move(stacks);
  return result;
}

}  // namespace

void write_sarif(const GroupList& groups, const Output& out) {
  std::map<std::string_view, size_t> rule_indices;
  Json driver = {{"name", kTensan}, {"version", TENSAN_VERSION}, {"rules", Json::array()}};
  for (const Group& group : groups) {
    const Finding& finding = group.example;
    if (group.status == Status::kFixed ||
        !rule_indices.emplace(finding.kind.name, rule_indices.size()).second)
      continue;
    driver["rules"].push_back(
        {{"id", finding.kind.name},
         {"shortDescription", plain_message(finding.tool + ": " + finding.kind.name)},
         {"defaultConfiguration", {{"level", to_string(finding.kind.severity)}}}});
  }
  out(R"({"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0",)"
      R"("runs":[{"tool":{"driver":)" +
      dump(driver) + R"(},"results":[)");
  std::string separator = "\n";
  for (const Group& group : groups) {
    if (group.status == Status::kFixed) continue;
    out(separator + dump(sarif_result(group, rule_indices[group.example.kind.name])));
    separator = ",\n";
  }
  out("\n]}]}\n");
}

}  // namespace tensan::reporting
