#include "tensan/nightly/corpus.h"

#include <fstream>

#include "tensan/nightly/publish.h"

namespace tensan::nightly {
namespace {

namespace fs = std::filesystem;

constexpr const char* kChanges = "corpus-changes";

// An interrupted copy leaves no half of an input under its name.
void copy_input(const fs::path& from, const fs::path& to) {
  make_folder(to.parent_path());
  const fs::path partial = to.string() + ".partial";
  fs::copy_file(from, partial, fs::copy_options::overwrite_existing);
  fs::rename(partial, to);
}

}  // namespace

Inventory take_inventory(const fs::path& corpus) {
  Inventory inventory;
  if (!fs::exists(corpus)) return inventory;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(corpus)) {
    if (entry.is_regular_file() && !entry.is_symlink() && entry.path().filename() != ".gitignore")
      inventory.insert(entry.path().lexically_relative(corpus));
  }
  return inventory;
}

void export_changes(const fs::path& corpus, const Inventory& before, const fs::path& out) {
  fs::remove_all(out / kChanges);
  make_folder(out / kChanges);
  const Inventory now = take_inventory(corpus);
  for (const fs::path& input : now) {
    if (!before.contains(input)) copy_input(corpus / input, out / kChanges / "added" / input);
  }
  std::ofstream removed(out / kChanges / "removed");
  for (const fs::path& input : before) {
    if (!now.contains(input)) removed << input.string() << '\n';
  }
}

void import_changes(const fs::path& corpus, std::span<const fs::path> shards) {
  Inventory removable = take_inventory(corpus);  // So a shard's list can name nothing outside it.
  for (const fs::path& shard : shards) {
    for (const fs::path& input : take_inventory(shard / kChanges / "added")) {
      copy_input(shard / kChanges / "added" / input, corpus / input);
      removable.erase(input);
    }
  }
  for (const fs::path& shard : shards) {
    std::ifstream removed(shard / kChanges / "removed");
    for (std::string input; std::getline(removed, input);) {
      if (removable.erase(input) > 0) fs::remove(corpus / input);
    }
  }
}

}  // namespace tensan::nightly
