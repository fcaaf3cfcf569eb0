// Tasks and variables without an engine, for testing the parts of the audit one by one.
#pragma once

#include <sys/mman.h>

#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensan/base/memory.h"
#include "tensan/engine/audit/auditor.h"
#include "tensan/engine/audit/records.h"

namespace tensan::internal {

class Records {
 public:
  using Vars = std::vector<VarState*>;

  explicit Records(uint64_t first_sequence = 1) : next_sequence_(first_sequence) {}

  VarState* var(const std::string& name, std::span<std::byte> memory = {},
                bool owns_pages = false) {
    VarState& var = vars_.emplace_back();
    var.audit = std::make_shared<VarAudit>();
    var.audit->description = quote(name);
    var.audit->memory = memory;
    var.audit->owns_pages = owns_pages;
    return &var;
  }

  // It has three variables at most.
  Task& task(std::string name, const Vars& reads = {}, const Vars& writes = {},
             const Task* parent = nullptr) {
    Task& task = tasks_.emplace_back();
    task.name = std::move(name);
    task.sequence = next_sequence_++;
    task.root = parent != nullptr ? parent->root : task.sequence;
    task.audit = Auditor::task_pushed(parent);
    for (const Vars* list : {&reads, &writes}) {
      for (VarState* var : *list)
        task.few_accesses.at(task.access_count++) = {var, list == &writes, &task, nullptr};
    }
    return task;
  }
  Task& marker(VarState* var) { return special(TaskKind::kWait, var); }
  Task& deletion(VarState* var) { return special(TaskKind::kDelete, var); }

 private:
  Task& special(TaskKind kind, VarState* var) {
    Task& made = task("", {}, {var});
    made.kind = kind;
    return made;
  }

  std::deque<VarState> vars_;
  std::deque<Task> tasks_;
  uint64_t next_sequence_;
};

// Adjacent writable pages.
class TestPages {
 public:
  explicit TestPages(size_t count) : size_bytes_(count * page_bytes()) {}
  TestPages(const TestPages&) = delete;
  TestPages& operator=(const TestPages&) = delete;
  ~TestPages() { munmap(start_, size_bytes_); }

  std::span<std::byte> at(size_t first, size_t count = 1) const {
    return {static_cast<std::byte*>(start_) + (first * page_bytes()), count * page_bytes()};
  }

 private:
  const size_t size_bytes_;
  void* const start_ =
      mmap(nullptr, size_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

}  // namespace tensan::internal
