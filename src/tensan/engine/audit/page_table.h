#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "tensan/engine/audit/records.h"

namespace tensan::internal {

// The variables that own pages, and the protection of each. A change costs time for the variables
// that are open, not for all of them.
class PageTable {
 public:
  struct Setting {
    VarAudit* var;
    Permission permission;
  };

  // Its pages must be readable and writable, as they are again after remove().
  void add(VarAudit& var);
  void remove(VarAudit& var);

  VarAudit* find(const void* address) const;

  // Allows at least `permission`. Variables that are not in the table are ignored, here and below.
  void open(VarAudit& var, Permission permission);

  // Allows each variable what `permission_for` gives.
  void open_all(const std::function<Permission(VarAudit&)>& permission_for);

  // Allows no more than each setting.
  void limit(std::vector<Setting> settings);

  // Allows only `settings`, and what tasks that await their completions have declared.
  void allow_only(std::span<const Setting> settings);

 private:
  void record(VarAudit& var, Permission permission);
  bool is_closed_between(const VarAudit& low, const VarAudit& high) const;
  void apply(std::vector<Setting> changes);

  std::map<const std::byte*, VarAudit*> by_start_;
  std::set<const std::byte*> run_starts_;  // The start of each run of adjacent variables.
  // The variables whose pages allow any access. Its capacity is reserved, so that open()
  // does not allocate.
  std::vector<VarAudit*> open_;
  size_t writable_count_ = 0;
};

// The access to `var` that is declared by tasks that await their completions.
inline Permission async_permission(const VarAudit& var) {
  if (var.async_writers > 0) return Permission::kWrite;
  return var.async_readers > 0 ? Permission::kRead : Permission::kNone;
}

}  // namespace tensan::internal
