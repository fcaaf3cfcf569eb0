// Reads llvm-cov's figures, and checks them against the project's minimum coverage.

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "tensan/nightly/stage_log.h"
#include "tensan/report/finding.h"
#include "tensan/report/json.h"

namespace tensan::nightly {
namespace {

void add_to(Covered& sum, const Covered& part) {
  sum = {sum.covered + part.covered, sum.total + part.total};
}

// "io" for ".../src/io/npy/read.cpp", if the root is "src". An empty root is the project's own.
std::string folder_of(std::string_view path, const std::string& root) {
  const std::string mark =
      ((root.empty() ? std::filesystem::current_path() : "/" / std::filesystem::path(root)) / "")
          .string();
  const size_t place = path.rfind(mark);
  const std::string_view rest = place == path.npos ? "" : path.substr(place + mark.size());
  return reporting::has(rest, "/") ? std::string(reporting::before(rest, "/")) : ".";
}

class CoverageLog final : public StageLog {
 public:
  CoverageLog(const Step& step, Stage& stage) : floor_(step.coverage), stage_(stage) {}

  void add_line(std::string_view line, double /*seconds*/) override {
    if (!line.starts_with(R"({"data":)")) return;
    try {
      const reporting::Json figures = reporting::parse_json(line);
      for (const reporting::Json& file : figures.at("data").at(0).at("files")) {
        const auto part = [&](const char* name) {
          const reporting::Json& counts = file.at("summary").at(name);
          return Covered{counts.at("covered"), counts.at("count")};
        };
        Coverage& folder =
            stage_.folders[folder_of(file.at("filename").get<std::string>(), floor_.root)];
        add_to(folder.lines, part("lines"));
        add_to(folder.branches, part("branches"));
      }
    } catch (const reporting::Json::exception&) {
      stage_.folders.clear();  // This fails the stage.
    }
  }

  reporting::GroupList finish() override {
    const Coverage total = total_coverage(stage_);
    const bool has_figures = total.lines.total > 0;
    stage_.note = has_figures ? fmt::format("{:.1f}% of lines and {:.1f}% of branches",
                                            total.lines.percent(), total.branches.percent())
                              : "no figures";
    if (has_figures && total.lines.percent() >= floor_.line_percent &&
        total.branches.percent() >= floor_.branch_percent)
      return {};
    FailureLines lines;
    lines.add_line(fmt::format("expected {}% of lines and {}% of branches, got {}",
                               floor_.line_percent, floor_.branch_percent, stage_.note));
    return {{lines.to_finding("low-coverage", "src")}};
  }

 private:
  const CoverageFloor& floor_;
  Stage& stage_;
};

}  // namespace

Coverage total_coverage(const Stage& stage) {
  Coverage total;
  for (const auto& [name, folder] : stage.folders) {
    add_to(total.lines, folder.lines);
    add_to(total.branches, folder.branches);
  }
  return total;
}

std::unique_ptr<StageLog> make_coverage_log(const Step& step, Stage& stage) {
  return std::make_unique<CoverageLog>(step, stage);
}

}  // namespace tensan::nightly
