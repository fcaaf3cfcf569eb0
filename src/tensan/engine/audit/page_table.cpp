#include "tensan/engine/audit/page_table.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "tensan/diag/text.h"

namespace tensan::internal {
namespace {

std::byte* end_of(const VarAudit& var) { return var.memory.data() + var.memory.size(); }

void protect(std::byte* start, const std::byte* end, Permission permission) {
  const int flags = (permission >= Permission::kRead ? PROT_READ : 0) |
                    (permission == Permission::kWrite ? PROT_WRITE : 0);
  if (mprotect(start, static_cast<size_t>(end - start), flags) == 0) return;
  // Going on would either miss accesses or fault on them for ever.
  std::fprintf(stderr,
               "tensan: engine=audit cannot protect a variable's pages: %s. Either they were "
               "unmapped before delete_var, or vm.max_map_count is too low.\n",
               errno_text(errno).c_str());
  std::abort();
}

}  // namespace

void PageTable::add(VarAudit& var) {
  by_start_[var.memory.data()] = &var;
  if (open_.capacity() < by_start_.size()) open_.reserve(2 * by_start_.size());
  record(var, Permission::kWrite);
}

void PageTable::remove(VarAudit& var) {
  if (!var.owns_pages) return;
  open(var, Permission::kWrite);
  by_start_.erase(var.memory.data());
  record(var, Permission::kNone);
  var.owns_pages = false;
}

VarAudit* PageTable::find(const void* address) const {
  const auto* byte = static_cast<const std::byte*>(address);
  const auto after = by_start_.upper_bound(byte);
  if (after == by_start_.begin()) return nullptr;
  VarAudit* var = std::prev(after)->second;
  return byte < end_of(*var) ? var : nullptr;
}

void PageTable::open(VarAudit& var, Permission permission) {
  if (!var.owns_pages || var.protection >= permission) return;
  protect(var.memory.data(), end_of(var), permission);
  record(var, permission);
}

void PageTable::open_all() {
  std::vector<Setting> changes;
  for (const auto& [start, var] : by_start_) changes.push_back({var, Permission::kWrite});
  apply(std::move(changes));
}

void PageTable::allow_only(std::span<const Setting> settings) {
  std::map<VarAudit*, Permission> wanted;
  for (VarAudit* var : open_) wanted[var] = async_permission(*var);
  for (const auto& [var, permission] : settings) {
    if (var->owns_pages) wanted[var] = std::max(permission, async_permission(*var));
  }
  std::vector<Setting> changes;
  for (const auto& [var, permission] : wanted) changes.push_back({var, permission});
  apply(std::move(changes));
}

void PageTable::record(VarAudit& var, Permission permission) {
  const bool was_open = std::exchange(var.protection, permission) != Permission::kNone;
  if (!was_open && permission != Permission::kNone) {
    var.open_index = open_.size();
    open_.push_back(&var);
  } else if (was_open && permission == Permission::kNone) {
    open_.back()->open_index = var.open_index;
    open_[var.open_index] = open_.back();
    open_.pop_back();
  }
}

// Neighbours with the same new protection share a system call.
void PageTable::apply(std::vector<Setting> changes) {
  std::erase_if(changes, [](Setting each) { return each.var->protection == each.permission; });
  std::ranges::sort(changes, {}, [](Setting each) { return each.var->memory.data(); });
  size_t first = 0;
  for (size_t i = 0; i < changes.size(); ++i) {
    const auto [var, permission] = changes[i];
    record(*var, permission);
    if (i + 1 < changes.size() && changes[i + 1].permission == permission &&
        changes[i + 1].var->memory.data() == end_of(*var)) {
      continue;
    }
    protect(changes[first].var->memory.data(), end_of(*var), permission);
    first = i + 1;
  }
}

}  // namespace tensan::internal
