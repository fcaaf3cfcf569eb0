#include "tensan/report/write/sarif.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "tensan/base/text/json_writer.h"
#include "tensan/report/finding.h"
#include "tensan/report/write/alerts.h"
#include "tensan/report/write/kind_help.h"
#include "tensan/report/write/text.h"

namespace tensan::reporting {
namespace {

// GitHub's other limits follow from those on alerts, stacks and frames.
static_assert(kMostAlerts <= 25'000, "rules in a run");
static_assert(1 + kMostStacks <= 100, "locations shown for a result");
static_assert(kMostStacks * kMostFrames <= 1000, "thread flow steps shown for a result");
constexpr size_t kLongestRuleNameBytes = 255;

constexpr std::string_view kSourceRoot = "%SRCROOT%";

std::string to_uri(std::string_view path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char letter : path) {
    const bool is_plain = is_word_part(letter) || letter == '/' || letter == '.' || letter == '-';
    uri += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<uint8_t>(letter));
  }
  return uri;
}

// In a message, braces would mark an argument and square brackets a link.
std::string literal(std::string_view text, bool is_in_link = false) {
  const std::string_view special = is_in_link ? "[]\\" : (has(text, "](") ? "[]" : "");
  std::string escaped;
  for (const char letter : printable(text)) {
    if (letter == '{' || letter == '}') escaped += letter;
    if (special.find(letter) != special.npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

void write_message(JsonWriter& json, std::string_view key, std::string_view text) {
  if (!text.empty()) json.key(key).object([&] { json.member("text", literal(text)); });
}

// The members of a location object.
void write_place(JsonWriter& json, const Frame& frame) {
  if (!frame.file.empty()) {
    json.key("physicalLocation").object([&] {
      json.key("artifactLocation").object([&] {
        json.member("uri", to_uri(frame.file));
        if (!frame.file.starts_with('/')) json.member("uriBaseId", kSourceRoot);
      });
      if (frame.line <= 0) return;
      json.key("region").object([&] {
        json.member("startLine", frame.line);
        if (frame.column > 0) json.member("startColumn", frame.column);
      });
    });
  }
  if (frame.function.empty()) return;
  json.key("logicalLocations").array([&] {
    json.object([&] { json.member("fullyQualifiedName", frame.function); });
  });
}

void write_stack(JsonWriter& json, const Stack& stack) {
  json.object([&] {
    write_message(json, "message", stack.label);
    json.key("frames").array([&] {
      for (const Frame& frame : stack.frames) {
        json.object([&] {
          json.key("location").object([&] { write_place(json, frame); });
          json.member_if_set("module", frame.module);
        });
      }
    });
  });
}

// GitHub ignores these, but other viewers show them, with the frames outside the repository.
// The schema forbids two that are the same.
void write_stacks(JsonWriter& json, std::span<const Stack> stacks) {
  std::set<std::string> written;
  json.key("stacks").array([&] {
    for (const Stack& stack : stacks) {
      StringWriter text;
      JsonWriter trial(text);
      write_stack(trial, stack);
      if (written.insert(text.take()).second) write_stack(json, stack);
    }
  });
}

std::string_view label_of(const Stack& stack) {
  if (!stack.label.empty()) return stack.label;
  return stack.is_python ? "in Python" : "call stack";
}

// A flow runs in the order of the calls, so from the outermost frame inwards.
void write_code_flow(JsonWriter& json, const Alert::Path& path) {
  const auto write_step = [&](const Frame* frame) {
    json.object([&] {
      json.key("location").object([&] {
        write_place(json, *frame);
        write_message(json, "message", frame->function);
      });
    });
  };
  json.object([&] {
    write_message(json, "message", label_of(*path.stack));
    json.key("threadFlows").array([&] {
      json.object([&] {
        json.key("locations").array([&] {
          std::for_each(path.frames.rbegin(), path.frames.rend(), write_step);
        });
      });
    });
  });
}

// The paths of every stack but the first, such as where the memory was freed. Ids count from 1.
std::span<const Alert::Path> related_paths(const Alert& alert) {
  const bool has_first =
      !alert.paths.empty() && alert.paths[0].stack == alert.group->example.stacks.data();
  return std::span(alert.paths).subspan(has_first ? 1 : 0);
}

void write_related_locations(JsonWriter& json, std::span<const Alert::Path> paths) {
  size_t id = 0;
  json.key("relatedLocations").array([&] {
    for (const Alert::Path& path : paths) {
      json.object([&] {
        json.member("id", ++id);
        write_place(json, path.culprit());
        write_message(json, "message", label_of(*path.stack));
      });
    }
  });
}

// GitHub shows a related location only if the message links to it.
std::string message_of(const Alert& alert) {
  const Finding& finding = alert.group->example;
  std::string text = finding.message.empty() ? finding.kind.name : finding.message;
  if (!finding.call.empty()) text += "\nCall: " + finding.call;
  if (!finding.hint.empty()) text += "\nHint: " + finding.hint;
  if (!finding.replay.empty()) text += "\nReplay: " + finding.replay[0];
  text = literal(text);
  size_t id = 0;
  for (const Alert::Path& path : related_paths(alert))
    text += fmt::format("\n[{}]({})", literal(label_of(*path.stack), /*is_in_link=*/true), ++id);
  return text;
}

void write_result(JsonWriter& json, const Alert& alert, size_t rule_index) {
  const Group& group = *alert.group;
  const Finding& finding = group.example;
  json.object([&] {
    json.member("ruleId", finding.kind.name);
    json.member("ruleIndex", rule_index);
    json.member("level", to_string(finding.kind.severity));
    json.key("message").object([&] { json.member("text", message_of(alert)); });
    json.key("locations").array([&] { json.object([&] { write_place(json, alert.place); }); });
    json.key("partialFingerprints").object([&] {
      json.member("primaryLocationLineHash", alert.line_hash);
      json.member("tensanStack/v1", group.fingerprint);
    });
    if (group.is_present()) json.member("occurrenceCount", group.count);
    if (group.status != Status::kUncompared)
      json.member("baselineState", group.status == Status::kNew ? "new" : "unchanged");
    if (!related_paths(alert).empty()) write_related_locations(json, related_paths(alert));
    if (!alert.paths.empty()) {
      json.key("codeFlows").array([&] {
        for (const Alert::Path& path : alert.paths) write_code_flow(json, path);
      });
    }
    if (!finding.stacks.empty()) write_stacks(json, finding.stacks);
  });
}

void write_rule(JsonWriter& json, const Finding& finding) {
  const KindHelp help = help_for(finding);
  const std::string title = finding.tool + ": " + finding.kind.name;
  const std::string advice = fmt::format("{}.\n\n{}.", help.meaning, help.cure);
  json.object([&] {
    json.member("id", finding.kind.name);
    json.member("name", finding.kind.name.substr(0, kLongestRuleNameBytes));
    write_message(json, "shortDescription", title.substr(0, kLongestRuleNameBytes));
    write_message(json, "fullDescription", help.meaning + ".");
    json.key("help").object([&] {
      json.member("text", literal(advice));
      json.member("markdown", literal(advice));
    });
    json.key("defaultConfiguration").object([&] {
      json.member("level", to_string(finding.kind.severity));
    });
  });
}

// Returns the index of each kind's rule.
std::map<std::string_view, size_t> write_tool(JsonWriter& json, std::span<const Alert> alerts) {
  std::map<std::string_view, size_t> indices;
  json.key("tool").object([&] {
    json.key("driver").object([&] {
      json.member("name", kTensan);
      json.member("version", TENSAN_VERSION);
      json.key("rules").array([&] {
        for (const Alert& alert : alerts) {
          const Finding& finding = alert.group->example;
          if (indices.emplace(finding.kind.name, indices.size()).second) write_rule(json, finding);
        }
      });
    });
  });
  return indices;
}

void write_warning(JsonWriter& json, std::string_view text) {
  json.key("invocations").array([&] {
    json.object([&] {
      json.member("executionSuccessful", true);
      json.key("toolExecutionNotifications").array([&] {
        json.object([&] {
          json.member("level", "warning");
          write_message(json, "message", text);
        });
      });
    });
  });
}

void write_run(JsonWriter& json, const GroupList& groups, const SourceTree& sources) {
  const std::vector<Alert> alerts = alerts_for(groups, sources);
  json.object([&] {
    const std::map<std::string_view, size_t> rule_indices = write_tool(json, alerts);
    // It has no URI, so that the file is the same wherever the checkout is.
    json.key("originalUriBaseIds").object([&] {
      json.key(kSourceRoot).object([&] { write_message(json, "description", "The source root."); });
    });
    if (const std::string note = describe_omitted_alerts(groups); !note.empty())
      write_warning(json, note);
    json.key("results").array([&] {
      for (const Alert& alert : alerts)
        write_result(json, alert, rule_indices.at(alert.group->example.kind.name));
    });
  });
}

}  // namespace

void write_sarif(const GroupList& groups, const SourceTree& sources, const Output& out) {
  OutputWriter writer(out);
  JsonWriter json(writer);
  json.object([&] {
    json.member("$schema", "https://json.schemastore.org/sarif-2.1.0.json");
    json.member("version", "2.1.0");
    json.key("runs").array([&] { write_run(json, groups, sources); });
  });
  writer.write("\n");
  writer.flush();
}

}  // namespace tensan::reporting
