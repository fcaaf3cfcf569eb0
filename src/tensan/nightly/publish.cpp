#include "tensan/nightly/publish.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/nightly/folding.h"
#include "tensan/nightly/stage_log.h"
#include "tensan/report/fingerprint.h"
#include "tensan/report/signature.h"
#include "tensan/report/sources.h"
#include "tensan/report/write/alerts.h"
#include "tensan/report/write/file.h"
#include "tensan/report/write/html.h"
#include "tensan/report/write/junit.h"
#include "tensan/report/write/sarif.h"

namespace tensan::nightly {
namespace {

bool was_checked_again(const reporting::Group& group, const Summary& summary) {
  const auto ran = [&](const reporting::Origin& origin) {
    const auto stage = std::ranges::find(
        summary.stages, std::filesystem::path(origin.log).stem().string(), &Stage::name);
    return stage != summary.stages.end() && stage->is_complete;
  };
  return std::ranges::all_of(group.seen_in, ran);
}

// A specimen may stop at an unrelated error before it reaches its own fault. Returns that error, if
// it was also seen elsewhere in the run.
const reporting::Finding* obstacle_of(const reporting::Finding& missed,
                                      const reporting::GroupList& sightings) {
  if (missed.kind.name != kUndetectedSpecimen || missed.place.line == 0) return nullptr;
  for (const reporting::Group& group : sightings) {
    if (!group.is_present_error() || !group.example.subject.empty()) continue;
    const reporting::Frame* place = reporting::culprit_of(group.example);
    if (place != nullptr && place->file == missed.place.file && place->line == missed.place.line)
      return &group.example;
  }
  return nullptr;
}

std::vector<reporting::TestCase> stages_as_cases(const Summary& summary) {
  using enum reporting::TestCase::Result;
  std::vector<reporting::TestCase> cases;
  for (const Stage& stage : summary.stages) {
    cases.push_back({.class_name = "stage",
                     .name = stage.name,
                     .result = stage.has_failed()
                                   ? kFailed
                                   : (stage.outcome == Outcome::kPassed ? kPassed : kSkipped),
                     .message = std::string(info_of(stage.outcome).name),
                     .details = stage.note,
                     .seconds = stage.seconds});
  }
  return cases;
}

}  // namespace

void set_findings(Summary& summary, const reporting::GroupList& sightings,
                  const std::optional<reporting::GroupList>& baseline) {
  reporting::Groups groups;
  for (reporting::Group group : sightings) {
    if (const reporting::Finding* obstacle = obstacle_of(group.example, sightings))
      group.example = *obstacle;
    groups.add(std::move(group));
  }
  summary.findings = groups.take();
  reporting::GroupList earlier = baseline.value_or(reporting::GroupList());
  fold_same_faults(summary.findings, earlier);
  reporting::SourceTree(".").annotate(summary.findings);
  reporting::compare_with_baseline(summary.findings, std::move(earlier));
  for (reporting::Group& group : summary.findings) {
    if (!group.is_present() && !was_checked_again(group, summary))
      group.status = reporting::Status::kUnchecked;
  }
}

void publish(const Summary& summary, const std::filesystem::path& out) {
  replace_file(out / "summary.json", [&](const auto& to) { to(to_json_text(summary)); });
  replace_file(out / "index.html", [&](const auto& to) { write_page(summary, to); });
  replace_file(out / "findings.sarif", [&](const auto& to) {
    reporting::write_sarif(summary.findings, reporting::SourceTree("."), to);
  });
  replace_file(out / "junit.xml", [&](const auto& to) {
    reporting::write_junit(summary.findings, stages_as_cases(summary), to);
  });
}

void publish_failed_setup(const std::filesystem::path& out) {
  replace_file(out / "summary.json", [](const auto& to) { to(to_json_text(Summary())); });
  replace_file(out / "index.html", [](const auto& to) {
    reporting::begin_page("tensan nightly", "failed", reporting::Tone::kBad, to);
    to("<p>No stage ran, because " + reporting::link_to("logs/setup.log", "setup") +
       " failed.</p>\n");
    reporting::end_page(to);
  });
}

int conclude(const Summary& summary, const std::filesystem::path& out, std::string_view title) {
  const auto print = [](std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stdout);
  };
  print("\n");
  for (const Stage& stage : summary.stages) {
    if (stage.outcome <= Outcome::kOnOtherShard) continue;
    print(reporting::printable(fmt::format(
        "{:28} {:8} {:>12}  {}\n", stage.name,
        stage.has_failed() ? "FAILED" : info_of(stage.outcome).result,
        stage.log.empty() ? "" : format_duration(stage.seconds),
        stage.note.empty() && stage.outcome != Outcome::kPassed ? info_of(stage.outcome).name
                                                                : stage.note)));
  }
  print("\n");
  reporting::write_overview(summary.findings, print);
  if (const std::string note = reporting::describe_omitted_alerts(summary.findings); !note.empty())
    print(note + "\n");
  print(fmt::format("The {} {} {} after {}. Report: {}\n", title,
                    summary.verdict() == Verdict::kIncomplete ? "is" : "has",
                    to_string(summary.verdict()), format_duration(summary.seconds),
                    (out / "index.html").string()));
  constexpr std::array kStatuses = {0, 3, 1};
  return kStatuses[static_cast<size_t>(summary.verdict())];
}

void replace_file(const std::filesystem::path& path,
                  const std::function<void(const reporting::Output&)>& contents) {
  internal::AtomicFile file(path);
  reporting::fill(file, contents);
  file.commit();
}

void make_unversioned_folder(const std::filesystem::path& path) {
  std::error_code error;
  if (exists(path, error)) return;
  make_folder(path);
  replace_file(path / ".gitignore", [](const auto& to) { to("*\n"); });
}

void make_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error)
    internal::fail("cannot create {}: {}", internal::quote(path.string()), error.message());
}

}  // namespace tensan::nightly
