// Joins the reports and the corpora of a run's shards.

#include <algorithm>
#include <iterator>
#include <set>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/nightly/commands.h"
#include "tensan/nightly/corpus.h"
#include "tensan/nightly/prepare.h"
#include "tensan/nightly/publish.h"

namespace tensan::nightly {
namespace {

void check_same_run(const Summary& first, const Summary& other,
                    const std::filesystem::path& folder) {
  const auto count_of = [](const Summary& each) {
    return each.shard.substr(each.shard.find('/') + 1);
  };
  const bool is_same =
      first.revision == other.revision && count_of(first) == count_of(other) &&
      std::ranges::equal(first.stages, other.stages, {}, &Stage::name, &Stage::name);
  if (!is_same) {
    internal::fail("{} is from another run: its revision, stages or number of shards differ",
                   internal::quote(folder.string()));
  }
}

// Several shards may have logs of the same name, so each shard's logs go in their own folder.
void adopt_logs(Summary& shard, const std::filesystem::path& from,
                const std::filesystem::path& out) {
  const std::string folder = fmt::format(
      "logs/shard-{}/",
      internal::parse_integer(shard.shard.substr(0, shard.shard.find('/'))).value_or(0));
  const auto move = [&](std::string& log) {
    log = folder + std::filesystem::path(log).filename().string();
  };
  make_folder(out / folder);
  for (Stage& stage : shard.stages) {
    if (stage.log.empty()) continue;
    move(stage.log);
    std::error_code absent;  // A missing log is not an error.
    std::filesystem::copy_file(from / "logs" / std::filesystem::path(stage.log).filename(),
                               out / stage.log, std::filesystem::copy_options::overwrite_existing,
                               absent);
  }
  for (reporting::Group& group : shard.findings) {
    for (reporting::Origin& origin : group.seen_in) move(origin.log);
  }
}

}  // namespace

int merge_shards(const Settings& settings) {
  for (const std::filesystem::path& folder : settings.shard_folders) {
    if (std::error_code absent; equivalent(folder, settings.out, absent))
      internal::fail("the merged report needs a folder of its own");
  }
  const std::optional<reporting::GroupList> baseline = retire_report(settings);

  std::vector<Summary> shards;
  std::vector<std::filesystem::path> readable;
  std::set<std::string> seen;
  for (const std::filesystem::path& folder : settings.shard_folders) {
    // A shard that failed before its first stage counts as missing.
    if (exists(folder / "logs") && !exists(folder / "summary.json")) continue;
    Summary shard = read_summary(folder / "summary.json");
    if (shard.stages.empty()) continue;
    if (shard.shard.empty())
      internal::fail("{} is not a shard's report", internal::quote(folder.string()));
    if (!seen.insert(shard.shard).second)
      internal::fail("shard {} is given twice", internal::quote(shard.shard));
    if (!shards.empty()) check_same_run(shards[0], shard, folder);
    shards.push_back(std::move(shard));
    readable.push_back(folder);
  }
  if (shards.empty()) internal::fail("there is no shard's report to merge");

  Summary merged = {shards[0].revision, shards[0].started, "", 0, shards[0].stages, {}};
  for (Stage& stage : merged.stages) stage.outcome = Outcome::kNotSelected;
  reporting::GroupList sightings;
  for (size_t i = 0; i < shards.size(); ++i) {
    Summary& shard = shards[i];
    adopt_logs(shard, readable[i], settings.out);
    merged.started = std::min(merged.started, shard.started);
    merged.seconds = std::max(merged.seconds, shard.seconds);
    for (size_t j = 0; j < shard.stages.size(); ++j) {
      if (shard.stages[j].outcome == Outcome::kOnOtherShard)
        shard.stages[j].outcome = Outcome::kShardMissing;
      if (shard.stages[j].outcome > merged.stages[j].outcome) merged.stages[j] = shard.stages[j];
    }
    std::ranges::copy_if(shard.findings, std::back_inserter(sightings),
                         &reporting::Group::is_present);
  }
  import_changes(settings.corpus, readable);
  set_findings(merged, sightings, baseline);
  publish(merged, settings.out);
  return conclude(merged, settings.out);
}

}  // namespace tensan::nightly
