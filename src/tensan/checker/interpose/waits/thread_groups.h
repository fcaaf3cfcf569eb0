// Groups threads by their stacks, so that a report shows each stack once.
#pragma once

#include <sys/types.h>

#include <array>
#include <span>
#include <string_view>

#include "tensan/checker/interpose/runtime/safe_report.h"

namespace tensan::checker {

class ThreadGroups {
 public:
  struct Group {
    // Such as "thread 12 `text`, and 3 more like it".
    std::string_view label(SafeReport& report, std::string_view text) const {
      return others == 0 ? report.label("thread {} {}", thread, text)
                         : report.label("thread {} {}, and {} more like it", thread, text, others);
    }

    pid_t thread;
    Origin origin;
    Origin started_at;
    int others;
  };

  void add(pid_t thread, Origin origin, Origin started_at = {}) {
    for (Group& group : std::span(groups_).first(size_)) {
      if (is_same_place(group.origin, origin) && group.started_at == started_at)
        return void(++group.others);
    }
    if (size_ < groups_.size()) groups_[size_++] = {thread, origin, started_at, 0};
  }

  std::span<const Group> all() const { return std::span(groups_).first(size_); }

  // Adds a stack for each group, and has `add_own()` add the calling thread's. Those at `cause`
  // come first.
  template <class AddOwn>
  void add_waits(SafeReport& report, Origin cause, const AddOwn& add_own) const {
    const auto add_groups = [&](bool at_cause) {
      for (const Group& group : all()) {
        if (is_same_place(group.origin, cause) == at_cause)
          report.add(group.label(report, "waits here"), group.origin);
      }
    };
    add_groups(/*at_cause=*/true);
    add_own();
    add_groups(/*at_cause=*/false);
  }

 private:
  // The interpreter runs the same Python code through different functions of its own.
  static bool is_same_place(Origin first, Origin second) {
    return first.script != 0 ? first.script == second.script : first == second;
  }

  std::array<Group, 6> groups_ = {};
  size_t size_ = 0;
};

}  // namespace tensan::checker
