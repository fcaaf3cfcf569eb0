// summary.json.

#include <cmath>
#include <nlohmann/json.hpp>

#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"
#include "tensan/diag/text_file.h"
#include "tensan/nightly/summary.h"
#include "tensan/report/json.h"

namespace tensan::nightly {

using reporting::Json;

namespace {

// Raise it when a field changes its meaning or goes; adding one needs no new version.
constexpr int kSummaryVersion = 1;

double rounded(double seconds) { return std::round(seconds * 100) / 100; }

Json covered_to_json(const Covered& part) {
  return {{"covered", part.covered}, {"total", part.total}};
}
Covered covered_from(const Json& object) { return {object.at("covered"), object.at("total")}; }

Json fuzzing_to_json(const FuzzFigures& figures) {
  Json object = {{"inputs", figures.inputs},
                 {"inputs_per_second", figures.inputs_per_second},
                 {"corpus_inputs", figures.corpus_inputs},
                 {"coverage", Json::array()}};
  for (const auto& [seconds, edges] : figures.coverage)
    object["coverage"].push_back({rounded(seconds), edges});
  return object;
}

FuzzFigures fuzzing_from(const Json& object) {
  FuzzFigures figures = {object.at("inputs"), object.at("inputs_per_second"),
                         object.at("corpus_inputs")};
  for (const Json& point : object.at("coverage"))
    figures.coverage.push_back({point.at(0), point.at(1)});
  return figures;
}

Json stage_to_json(const Stage& stage) {
  Json object = {{"name", stage.name},
                 {"kind", to_string(stage.kind)},
                 {"result", info_of(stage.outcome).result},
                 {"outcome", info_of(stage.outcome).name},
                 {"seconds", rounded(stage.seconds)},
                 {"note", stage.note},
                 {"log", stage.log},
                 {"complete", stage.is_complete}};
  for (const auto& [name, tally] : stage.suites)
    object["suites"][name] = {
        {"passed", tally.passed}, {"failed", tally.failed}, {"skipped", tally.skipped}};
  for (const auto& [name, verdict] : stage.specimens) object["specimens"][name] = verdict;
  for (const auto& [name, seconds] : stage.search_seconds) object["search_seconds"][name] = seconds;
  if (stage.fuzzing) object["fuzzing"] = fuzzing_to_json(*stage.fuzzing);
  for (const auto& [name, folder] : stage.folders) {
    object["folders"][name] = {{"lines", covered_to_json(folder.lines)},
                               {"branches", covered_to_json(folder.branches)}};
  }
  return object;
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
  Json object = {{"version", kSummaryVersion},   {"result", to_string(summary.verdict())},
                 {"revision", summary.revision}, {"started", summary.started},
                 {"shard", summary.shard},       {"seconds", rounded(summary.seconds)},
                 {"findings", Json::array()},    {"stages", Json::array()}};
  for (const reporting::Group& group : summary.findings)
    object["findings"].push_back(reporting::to_json(group));
  for (const Stage& stage : summary.stages) object["stages"].push_back(stage_to_json(stage));
  return reporting::dump(object, /*indent=*/1) + "\n";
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
