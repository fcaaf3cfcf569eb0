// Reads and writes summary.json.

#include <cmath>
#include <nlohmann/json.hpp>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/files/text_file.h"
#include "tensan/nightly/summary.h"
#include "tensan/report/json.h"

namespace tensan::nightly {

using internal::JsonWriter;
using reporting::Json;

namespace {

// Raise it when a field changes its meaning or goes; adding one needs no new version.
constexpr int kSummaryVersion = 1;

double rounded(double seconds) { return std::round(seconds * 100) / 100; }

void write_covered(JsonWriter& json, const Covered& part) {
  json.object([&] {
    json.member("covered", part.covered);
    json.member("total", part.total);
  });
}

Covered covered_from(const Json& object) { return {object.at("covered"), object.at("total")}; }

void write_fuzzing(JsonWriter& json, const FuzzFigures& figures) {
  json.object([&] {
    json.member("inputs", figures.inputs);
    json.member("inputs_per_second", figures.inputs_per_second);
    json.member("corpus_inputs", figures.corpus_inputs);
    json.key("coverage").array([&] {
      for (const FuzzFigures::Point& point : figures.coverage) {
        json.array([&] {
          json.value(rounded(point.seconds));
          json.value(point.edges);
        });
      }
    });
  });
}

FuzzFigures fuzzing_from(const Json& object) {
  FuzzFigures figures = {object.at("inputs"), object.at("inputs_per_second"),
                         object.at("corpus_inputs")};
  for (const Json& point : object.at("coverage"))
    figures.coverage.push_back({point.at(0), point.at(1)});
  return figures;
}

// An object with a member for each entry, or nothing if there is none.
template <class T, class WriteValue>
void write_map(JsonWriter& json, const char* key, const std::map<std::string, T>& entries,
               const WriteValue& write_value) {
  if (entries.empty()) return;
  json.key(key).object([&] {
    for (const auto& [name, value] : entries) {
      json.key(name);
      write_value(value);
    }
  });
}

void write_stage_members(JsonWriter& json, const Stage& stage) {
  json.member("name", stage.name);
  json.member("kind", to_string(stage.kind));
  json.member("result", info_of(stage.outcome).result);
  json.member("outcome", info_of(stage.outcome).name);
  json.member("seconds", rounded(stage.seconds));
  json.member("note", stage.note);
  json.member("log", stage.log);
  json.member("complete", stage.is_complete);
  write_map(json, "suites", stage.suites, [&](const Tally& tally) {
    json.object([&] {
      json.member("passed", tally.passed);
      json.member("failed", tally.failed);
      json.member("skipped", tally.skipped);
    });
  });
  const auto write_value = [&](const auto& value) { json.value(value); };
  write_map(json, "specimens", stage.specimens, write_value);
  write_map(json, "search_seconds", stage.search_seconds, write_value);
  if (stage.fuzzing) write_fuzzing(json.key("fuzzing"), *stage.fuzzing);
  write_map(json, "folders", stage.folders, [&](const Coverage& folder) {
    json.object([&] {
      write_covered(json.key("lines"), folder.lines);
      write_covered(json.key("branches"), folder.branches);
    });
  });
  if (stage.survivors.empty()) return;
  json.key("survivors").array([&] {
    for (const Survivor& survivor : stage.survivors) {
      json.object([&] {
        json.member("description", survivor.description);
        json.member("diff", survivor.diff);
      });
    }
  });
}

Stage stage_from(const Json& object) {
  Stage stage = {.name = object.at("name"),
                 .kind = parse_kind(object.at("kind").get<std::string>()),
                 .outcome = parse_outcome(object.at("outcome").get<std::string>()),
                 .seconds = object.at("seconds"),
                 .note = object.at("note"),
                 .log = object.at("log"),
                 .is_complete = object.at("complete")};
  const auto members = [&](const char* key) {
    return object.value(key, Json::object()).get<std::map<std::string, Json>>();
  };
  for (const auto& [name, tally] : members("suites"))
    stage.suites[name] = {tally.at("passed"), tally.at("failed"), tally.at("skipped")};
  for (const auto& [name, verdict] : members("specimens")) stage.specimens[name] = verdict;
  for (const auto& [name, seconds] : members("search_seconds"))
    stage.search_seconds[name] = seconds;
  if (object.contains("fuzzing")) stage.fuzzing = fuzzing_from(object["fuzzing"]);
  for (const auto& [name, folder] : members("folders"))
    stage.folders[name] = {covered_from(folder.at("lines")), covered_from(folder.at("branches"))};
  for (const Json& survivor : object.value("survivors", Json::array()))
    stage.survivors.push_back({survivor.at("description"), survivor.at("diff")});
  return stage;
}

Summary summary_from(const Json& object) {
  if (!object.is_object()) internal::fail("it is not a nightly's summary");
  if (const int version = object.at("version"); version > kSummaryVersion)
    internal::fail("it is of version {}, and this tensan reads up to {}", version, kSummaryVersion);
  Summary summary = {object.at("revision"),
                     object.at("started"),
                     object.at("shard"),
                     object.at("seconds"),
                     {},
                     {}};
  for (const Json& stage : object.at("stages")) summary.stages.push_back(stage_from(stage));
  for (const Json& finding : object.at("findings"))
    summary.findings.push_back(reporting::group_from(finding));
  return summary;
}

}  // namespace

std::string to_json_text(const Summary& summary) {
  internal::StringWriter text;
  JsonWriter json(text, JsonWriter::Style::kIndented);
  json.object([&] {
    json.member("version", kSummaryVersion);
    json.member("result", to_string(summary.verdict()));
    json.member("revision", summary.revision);
    json.member("started", summary.started);
    json.member("shard", summary.shard);
    json.member("seconds", rounded(summary.seconds));
    json.key("findings").array([&] {
      for (const reporting::Group& group : summary.findings) write_json(json, group);
    });
    json.key("stages").array([&] {
      for (const Stage& stage : summary.stages)
        json.object([&] { write_stage_members(json, stage); });
    });
  });
  return text.take() + "\n";
}

Summary read_summary(const std::string& path) {
  constexpr size_t kMostBytes = size_t{256} << 20;
  try {
    return summary_from(reporting::parse_json(internal::read_text_file(path, kMostBytes)));
  } catch (const std::exception& error) {
    internal::fail("cannot read the summary {}: {}", internal::quote(path), error.what());
  }
}

}  // namespace tensan::nightly
