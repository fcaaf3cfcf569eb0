#include "tensan/engine/audit/page_table.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "tensan/base/assert.h"
#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"

namespace tensan::internal {
namespace {

std::byte* end_of(const VarAudit& var) { return var.memory.data() + var.memory.size(); }

void protect(std::byte* start, const std::byte* end, Permission permission) {
  const int flags = (permission >= Permission::kRead ? PROT_READ : 0) |
                    (permission == Permission::kWrite ? PROT_WRITE : 0);
  if (sys::mprotect(start, static_cast<size_t>(end - start), flags) == 0) return;
  // Abort: going on would either miss accesses or fault on them for ever.
  std::fprintf(stderr,
               "tensan: engine=audit cannot protect a variable's pages: %s. Either they were "
               "unmapped before delete_var, or vm.max_map_count is too low.\n",
               errno_text(errno).c_str());
  std::abort();
}

}  // namespace

void PageTable::add(VarAudit& var) {
  const VarAudit* before = find(var.memory.data() - 1);
  by_start_[var.memory.data()] = &var;
  if (before == nullptr) run_starts_.insert(var.memory.data());
  run_starts_.erase(end_of(var));
  if (open_.capacity() < by_start_.size()) open_.reserve(2 * by_start_.size());
  record(var, Permission::kWrite);
}

void PageTable::remove(VarAudit& var) {
  if (!var.owns_pages) return;
  open(var, Permission::kWrite);
  by_start_.erase(var.memory.data());
  run_starts_.erase(var.memory.data());
  if (by_start_.contains(end_of(var))) run_starts_.insert(end_of(var));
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

void PageTable::open_all(const std::function<Permission(VarAudit&)>& permission_for) {
  if (writable_count_ == by_start_.size()) return;
  std::vector<Setting> changes;
  for (const auto& [start, var] : by_start_) changes.push_back({var, permission_for(*var)});
  apply(std::move(changes));
}

void PageTable::limit(std::vector<Setting> settings) {
  std::erase_if(settings, [](Setting each) {
    return !each.var->owns_pages || each.var->protection <= each.permission;
  });
  apply(std::move(settings));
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
  if (var.protection == Permission::kWrite) --writable_count_;
  if (permission == Permission::kWrite) ++writable_count_;
  const bool was_open = std::exchange(var.protection, permission) != Permission::kNone;
  if (!was_open && permission != Permission::kNone) {
    TENSAN_DCHECK(open_.size() < open_.capacity());
    var.open_index = open_.size();
    open_.push_back(&var);
  } else if (was_open && permission == Permission::kNone) {
    open_.back()->open_index = var.open_index;
    open_[var.open_index] = open_.back();
    open_.pop_back();
  }
}

// Whether every page from the end of `low` to the start of `high` belongs to a closed variable.
bool PageTable::is_closed_between(const VarAudit& low, const VarAudit& high) const {
  constexpr size_t kMostOpenToSearch = 32;
  const auto is_between = [&](const VarAudit* var) {
    return var->memory.data() > low.memory.data() && var->memory.data() < high.memory.data();
  };
  const auto next_run = run_starts_.upper_bound(low.memory.data());
  return (next_run == run_starts_.end() || *next_run > high.memory.data()) &&
         open_.size() <= kMostOpenToSearch && std::ranges::none_of(open_, is_between);
}

// Each mprotect that takes a permission away interrupts the other CPUs (a TLB shootdown), which is
// most of the audit's cost. So variables are closed first, with neighbours merged into one call.
void PageTable::apply(std::vector<Setting> changes) {
  std::erase_if(changes, [](Setting each) { return each.var->protection == each.permission; });
  std::ranges::sort(changes, {}, [](Setting each) {
    return std::pair(each.permission, each.var->memory.data());
  });
  const auto joins = [&](Setting low, Setting high) {
    return low.permission == high.permission &&
           (end_of(*low.var) == high.var->memory.data() ||
            (low.permission == Permission::kNone && is_closed_between(*low.var, *high.var)));
  };
  size_t first = 0;
  for (size_t i = 0; i < changes.size(); ++i) {
    const auto [var, permission] = changes[i];
    record(*var, permission);
    if (i + 1 < changes.size() && joins(changes[i], changes[i + 1])) continue;
    protect(changes[first].var->memory.data(), end_of(*var), permission);
    first = i + 1;
  }
}

}  // namespace tensan::internal
