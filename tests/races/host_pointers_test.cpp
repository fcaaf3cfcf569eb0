#include "tensan/engine/audit/host_pointers.h"

#include <gtest/gtest.h>

#include <array>
#include <functional>

#include "tests/races/records.h"

namespace tensan::internal {
namespace {

using Evidence = HostPointers::Evidence;

struct TakenPointer {
  explicit TakenPointer(Evidence evidence) { pointers.taken(var, writer, evidence); }

  // 'B' if the pointer has been blamed, 'f' if it has been forgotten, and 'k' if it is kept. Only
  // the first pointer to a variable counts, so a second one shows whether the first is still there.
  char fate() {
    const size_t blamed = pointers.take_findings().size();
    pointers.taken(var, {.name = "second", .pushed_at = {}, .audit = {}}, Evidence::kNoLaterTask);
    pointers.waited_for_all();
    const std::vector<Finding> later = pointers.take_findings();
    if (later.empty() || later[0].task != "second") return blamed == 0 ? 'k' : '?';
    return blamed == 0 ? 'f' : 'B';
  }

  std::array<std::byte, 4> bytes = {};
  Records records;
  VarAudit& var = *records.var("x", bytes)->audit;
  VarAudit& other = *records.var("other")->audit;
  TaskAudit task;
  const PendingTask writer = {.name = "first", .pushed_at = {}, .audit = {}};
  HostPointers pointers;
};

// The fates of five pointers after `event`: one for each kind of evidence, in order, and last a
// kChangedBytes whose bytes have changed.
std::string fates_after(const std::function<void(TakenPointer&)>& event) {
  using enum HostPointers::Evidence;
  std::string fates;
  for (const Evidence evidence :
       {kSystemCall, kChangedBytes, kNoLaterTask, kNotTheWorker, kChangedBytes}) {
    TakenPointer taken(evidence);
    if (fates.size() == 4) taken.bytes.back() = std::byte{1};
    event(taken);
    fates += taken.fate();
  }
  return fates;
}

TEST(HostPointers, EachEventJudgesThePointersThatItIsEvidenceFor) {
  using T = TakenPointer&;
  EXPECT_EQ(fates_after([](T t) { t.pointers.system_call_failed(); }), "Bkkkk");
  EXPECT_EQ(fates_after([](T t) { t.pointers.task_pushed(t.var); }), "ffffB");
  EXPECT_EQ(fates_after([](T t) { t.pointers.waited_for_or_deleted(t.var); }), "ffBkB");
  EXPECT_EQ(fates_after([](T t) { t.pointers.wait_begins(); }), "ffkkB");
  EXPECT_EQ(fates_after([](T t) { t.pointers.waited_for_all(); }), "ffBkB");
  EXPECT_EQ(fates_after([](T t) { t.pointers.completion_used(t.var, t.task); }), "kkkBk");
  const auto used_after_the_pusher_had_it = [](T t) {
    t.task.pusher_had_completion = true;
    t.pointers.completion_used(t.var, t.task);
  };
  EXPECT_EQ(fates_after(used_after_the_pusher_had_it), "kkkfk");
}

TEST(HostPointers, OtherVariablesAndOtherThreadsAreNoEvidence) {
  const auto unrelated = [](TakenPointer& t) {
    t.pointers.task_pushed(t.other);
    t.pointers.waited_for_or_deleted(t.other);
    t.pointers.completion_used(t.other, t.task);
    std::thread([&] { t.pointers.system_call_failed(); }).join();
  };
  EXPECT_EQ(fates_after(unrelated), "kkkkk");
}

TEST(HostPointers, TheMessageSaysWhatTheEvidenceShows) {
  const auto message_for = [](Evidence evidence, uint64_t latest_writer) {
    TakenPointer t(evidence);
    t.pointers = {};
    t.var.writer = latest_writer;
    t.pointers.taken(t.var, {.name = "t", .pushed_at = {}, .audit = {}, .sequence = 7}, evidence);
    t.bytes[0] = std::byte{1};
    t.pointers.system_call_failed();
    t.pointers.waited_for_all();
    return t.pointers.take_findings().at(0).message;
  };
  EXPECT_EQ(message_for(Evidence::kSystemCall, 7),
            "the host makes a system call on 'x' without waiting for task 't', which writes it");
  EXPECT_EQ(message_for(Evidence::kChangedBytes, 6),
            "the host writes 'x' without waiting for task 't', which reads it");
  EXPECT_EQ(message_for(Evidence::kNoLaterTask, 7),
            "the host takes a pointer to 'x' without waiting for task 't', which writes it");
}

}  // namespace
}  // namespace tensan::internal
