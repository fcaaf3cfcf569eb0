// Writes index.html.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tensan/base/text/text.h"
#include "tensan/nightly/plot.h"
#include "tensan/nightly/publish.h"
#include "tensan/nightly/stage_log.h"
#include "tensan/report/write/html.h"

namespace tensan::nightly {
namespace {

using reporting::escape;
using reporting::Tone;

Tone tone_of(const Stage& stage) {
  if (stage.has_failed()) return Tone::kBad;
  if (stage.outcome == Outcome::kPassed) return Tone::kGood;
  return info_of(stage.outcome).leaves_a_gap ? Tone::kMiddling : Tone::kQuiet;
}

// `html` must be escaped already.
std::string cell(Tone tone, std::string_view html, size_t columns = 1) {
  return fmt::format(R"(<td class="{}"{}>{}</td>)", class_of(tone),
                     columns > 1 ? fmt::format(R"( colspan="{}")", columns) : "", html);
}

std::string header(std::string_view text) { return "<th>" + escape(text) + "</th>"; }

std::string table(std::string_view style, const std::string& rows) {
  return fmt::format("<div class=\"scroll\"><table class=\"{}\">\n{}</table></div>\n", style, rows);
}

std::string outcome_text(const Stage& stage) {
  const OutcomeInfo& info = info_of(stage.outcome);
  return fmt::format("{}{}", info.result == "skipped" ? "skipped: " : "", info.name);
}

std::string name_with_log(const Stage& stage) {
  return stage.log.empty() ? escape(stage.name) : reporting::link_to(stage.log, stage.name);
}

bool is_selected(const Stage& stage) { return stage.outcome != Outcome::kNotSelected; }

std::string introduction(const Summary& summary) {
  std::map<std::string_view, int> results;
  for (const Stage& stage : summary.stages) ++results[info_of(stage.outcome).result];
  std::string html = fmt::format(
      "<p>Stages: {} passed, {} failed, {} skipped. {}.</p>\n<p class=\"quiet\">{}{}Started {}, "
      "and took {}.</p>\n",
      results["passed"], results["failed"], results["skipped"],
      escape(reporting::totals_of(summary.findings)),
      summary.revision.empty() ? "" : "Revision " + escape(summary.revision) + ". ",
      summary.shard.empty() ? "" : "Shard " + escape(summary.shard) + ". ", escape(summary.started),
      format_duration(summary.seconds));
  if (std::ranges::count(summary.stages, Outcome::kNotReached, &Stage::outcome) > 0)
    html += "<p>The run is still going, or was killed.</p>\n";
  return html;
}

std::string tally_cell(const Tally& tally) {
  std::string html =
      tally.failed > 0 ? fmt::format("{} failed", tally.failed) : std::to_string(tally.passed);
  if (tally.skipped > 0)
    html += fmt::format(R"(<br><span class="quiet">{} skipped</span>)", tally.skipped);
  return cell(tally.failed > 0 ? Tone::kBad : (tally.passed > 0 ? Tone::kGood : Tone::kQuiet),
              html);
}

std::string grid(const Summary& summary) {
  std::set<std::string> suites;
  for (const Stage& stage : summary.stages) {
    for (const auto& [name, tally] : stage.suites) suites.insert(name);
  }
  std::string rows;
  for (const Stage& stage : summary.stages) {
    if (stage.kind != Kind::kTests || !is_selected(stage)) continue;
    rows +=
        "<tr><th>" + name_with_log(stage) + "</th>" +
        cell(tone_of(stage),
             stage.suites.empty() ? outcome_text(stage) : std::string(info_of(stage.outcome).name),
             stage.suites.empty() ? suites.size() + 1 : 1);
    for (const std::string& suite : stage.suites.empty() ? std::set<std::string>() : suites)
      rows += stage.suites.contains(suite) ? tally_cell(stage.suites.at(suite)) : "<td></td>";
    rows += "</tr>\n";
  }
  if (rows.empty()) return "";
  std::string head = "<tr><th></th><th></th>";
  for (const std::string& suite : suites) head += header(suite);
  return "<h2>Tests</h2>\n" + table("wide counts", head + "</tr>\n" + rows);
}

std::string scoreboard(const Summary& summary) {
  std::map<std::string, bool> is_sound;
  std::vector<const Stage*> columns;
  for (const Stage& stage : summary.stages) {
    if (!stage.specimens.empty()) columns.push_back(&stage);
    for (const auto& [name, verdict] : stage.specimens)
      is_sound.try_emplace(name, true).first->second &= verdict == kCaught;
  }
  if (columns.empty()) return "";
  const auto specimens_that = [&](bool sound) {
    std::string rows = "<tr><th></th>";
    for (const Stage* stage : columns) rows += header(stage->name);
    for (const auto& [name, soundness] : is_sound) {
      if (soundness != sound) continue;
      rows += "</tr>\n<tr>" + header(name);
      for (const Stage* stage : columns) {
        const auto found = stage->specimens.find(name);
        rows +=
            found == stage->specimens.end()
                ? "<td></td>"
                : cell(found->second == kCaught ? Tone::kGood : Tone::kBad, escape(found->second));
      }
    }
    return table("wide", rows + "</tr>\n");
  };
  const auto sound = static_cast<size_t>(
      std::ranges::count_if(is_sound, [](const auto& each) { return each.second; }));
  return fmt::format(
      "<h2>Specimens</h2>\n<p>{} of {} caught wherever they ran, with their corrected twins "
      "silent.</p>\n{}"
      "<details><summary>Those that were caught</summary>{}</details>\n",
      sound, is_sound.size(), sound < is_sound.size() ? specimens_that(false) : "",
      specimens_that(true));
}

std::string search_text(const Summary& summary, const std::string& fuzzer) {
  for (const Stage& stage : summary.stages) {
    if (stage.search_seconds.contains(fuzzer))
      return "Found its specimen from an empty corpus in " +
             format_duration(stage.search_seconds.at(fuzzer)) + ".";
    if (stage.specimens.contains(fuzzer))
      return R"(<span class="bad">Did not find its specimen.</span>)";
  }
  return "Its search for its specimen did not run.";
}

std::string fuzzers(const Summary& summary) {
  std::string cards;
  for (const Stage& stage : summary.stages) {
    if (stage.kind != Kind::kFuzz || !is_selected(stage)) continue;
    cards += fmt::format("<article><h3>{} <span class=\"badge {}\">{}</span></h3>\n",
                         name_with_log(stage), class_of(tone_of(stage)), outcome_text(stage));
    if (stage.fuzzing && !stage.fuzzing->coverage.empty()) {
      const FuzzFigures& figures = *stage.fuzzing;
      cards += fmt::format(
          "<p>{} inputs a second, {} in all. The corpus has {}.</p>\n{}<p class=\"quiet\">{}</p>",
          figures.inputs_per_second, figures.inputs, figures.corpus_inputs,
          plot_coverage(figures.coverage), search_text(summary, stage.name));
    } else if (stage.outcome == Outcome::kFailed || stage.outcome == Outcome::kHung) {
      cards += "<p>It has no figures, because it did not get through its corpus.</p>";
    }
    cards += "</article>\n";
  }
  return cards.empty() ? "" : "<h2>Fuzzers</h2>\n<div class=\"cards\">\n" + cards + "</div>\n";
}

std::string coverage_row(std::string_view name, const Coverage& coverage) {
  const auto figure = [](const Covered& part) {
    return fmt::format(
        R"(<td>{} of {}</td><td>{:.1f}%<meter max="100" value="{:.1f}"></meter></td>)",
        part.covered, part.total, part.percent(), part.percent());
  };
  return "<tr>" + header(name) + figure(coverage.lines) + figure(coverage.branches) + "</tr>\n";
}

std::string coverage_by_folder(const Summary& summary) {
  const auto stage = std::ranges::find(summary.stages, Kind::kCoverage, &Stage::kind);
  if (stage == summary.stages.end() || !is_selected(*stage)) return "";
  if (stage->folders.empty())
    return "<h2>Coverage</h2>\n<p class=\"quiet\">" + outcome_text(*stage) + "</p>\n";
  std::string rows = R"(<tr><th></th><th colspan="2">Lines</th><th colspan="2">Branches</th></tr>)";
  for (const auto& [name, folder] : stage->folders) rows += coverage_row(name, folder);
  return "<h2>Coverage</h2>\n" +
         table("counts", rows + coverage_row("all", total_coverage(*stage)));
}

std::string mutants(const Summary& summary) {
  const auto stage = std::ranges::find(summary.stages, Kind::kMutation, &Stage::kind);
  if (stage == summary.stages.end() || !is_selected(*stage)) return "";
  std::string html = fmt::format("<h2>Planted faults</h2>\n<p>{}: {}</p>\n", name_with_log(*stage),
                                 stage->note.empty() ? outcome_text(*stage) : escape(stage->note));
  for (const Survivor& survivor : stage->survivors) {
    html += fmt::format("<article><h3>Not caught: {}</h3>\n<pre>{}</pre></article>\n",
                        escape(survivor.description), escape(survivor.diff));
  }
  return html;
}

// One line that opens to show their names. No other part of the page lists these stages.
std::string unselected_stages(const Summary& summary) {
  std::vector<std::string_view> names;
  for (const Stage& stage : summary.stages) {
    if (!is_selected(stage)) names.emplace_back(stage.name);
  }
  if (names.empty()) return "";
  return fmt::format(
      "<details><summary>{} not selected</summary><p class=\"quiet\">{}</p></details>\n",
      internal::counted(names.size(), "stage"), escape(internal::join(names)));
}

std::string stage_table(const Summary& summary) {
  std::string rows;
  for (const Stage& stage : summary.stages) {
    if (!is_selected(stage)) continue;
    rows +=
        fmt::format("<tr><th>{}</th>{}<td>{}</td><td>{}</td></tr>\n", name_with_log(stage),
                    cell(tone_of(stage), outcome_text(stage)),
                    stage.log.empty() ? "" : format_duration(stage.seconds), escape(stage.note));
  }
  return "<h2>Stages</h2>\n" + table("", rows) + unselected_stages(summary);
}

}  // namespace

void write_page(const Summary& summary, const reporting::Output& out) {
  const Verdict verdict = summary.verdict();
  const auto fresh = static_cast<size_t>(
      std::ranges::count(summary.findings, reporting::Status::kNew, &reporting::Group::status));
  reporting::begin_page("tensan nightly",
                        std::string(to_string(verdict)) +
                            (fresh > 0 ? ", with " + internal::counted(fresh, "new finding") : ""),
                        verdict == Verdict::kPassed
                            ? Tone::kGood
                            : (verdict == Verdict::kFailed ? Tone::kBad : Tone::kMiddling),
                        out);
  out(introduction(summary));
  if (!summary.findings.empty()) out("<h2>Findings</h2>\n");
  reporting::write_findings(summary.findings, /*link_logs=*/true, out);
  for (const auto section : {grid, scoreboard, fuzzers, coverage_by_folder, mutants, stage_table})
    out(section(summary));
  reporting::end_page(out);
}

}  // namespace tensan::nightly
