// The files that a run leaves.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "tensan/nightly/summary.h"
#include "tensan/report/write/text.h"

namespace tensan::nightly {

// Groups the sightings of every stage, and compares them with the earlier run's findings. An
// earlier finding counts as fixed only if every stage that saw it has completed in this run.
void set_findings(Summary& summary, const reporting::GroupList& sightings,
                  const std::optional<reporting::GroupList>& baseline);

// Replaces index.html, summary.json, findings.sarif and junit.xml, each whole. Throws Error.
void publish(const Summary& summary, const std::filesystem::path& out);

// Writes a failed summary.json without stages, and a page that points to logs/setup.log.
void publish_failed_setup(const std::filesystem::path& out);

void write_page(const Summary& summary, const reporting::Output& out);

// Prints the stages, the findings and the verdict, and returns the exit status.
int conclude(const Summary& summary, const std::filesystem::path& out,
             std::string_view title = "nightly");

// These throw Error.
void make_folder(const std::filesystem::path& path);
void replace_file(const std::filesystem::path& path,
                  const std::function<void(const reporting::Output&)>& contents);

// If it creates the folder, it also keeps git from listing what is in it.
void make_unversioned_folder(const std::filesystem::path& path);

}  // namespace tensan::nightly
