// Carrying what the fuzzers learned from a shard to the merge. A corpus folder has a folder of
// inputs for each fuzzer, and inputs are named after their contents.
#pragma once

#include <filesystem>
#include <set>
#include <span>

namespace tensan::nightly {

// The files in it, relative to it.
using Inventory = std::set<std::filesystem::path>;
Inventory take_inventory(const std::filesystem::path& corpus);

// Records in a shard's report what the corpus has gained and lost since `before`.
void export_changes(const std::filesystem::path& corpus, const Inventory& before,
                    const std::filesystem::path& out);

// Makes the same changes to another copy of the corpus. What one shard lost and another gained
// stays.
void import_changes(const std::filesystem::path& corpus,
                    std::span<const std::filesystem::path> shards);

}  // namespace tensan::nightly
