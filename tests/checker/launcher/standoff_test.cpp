#include "tensan/checker/launcher/standoff.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace tensan::checker {
namespace {

using Kind = ThreadWait::Kind;

// A process with one thread. Process 9 is the parent of all the others.
BlockedProcess waits(pid_t id, Kind kind, std::set<pid_t> wakers) {
  return {id, id == 9 ? 1 : 9, "job", {{{.thread = id, .kind = kind}, std::move(wakers)}}};
}

std::string standoffs_among(const std::vector<BlockedProcess>& processes) {
  std::string text;
  for (const Standoff& standoff : find_standoffs(processes)) {
    for (const BlockedProcess& member : standoff) text += std::to_string(member.id);
    text += ";";
  }
  return text;
}

TEST(Standoffs, AreCyclesWithoutThoseWhoOnlyWaitForThem) {
  EXPECT_EQ(standoffs_among({waits(2, Kind::kRoom, {9}), waits(3, Kind::kData, {9}),
                             waits(4, Kind::kData, {4}), waits(9, Kind::kChild, {2})}),
            "92;4;");
}

TEST(Standoffs, HaveNoWayOut) {
  const BlockedProcess parent = waits(9, Kind::kChild, {2});
  EXPECT_EQ(standoffs_among({parent, waits(2, Kind::kRoom, {9, 3})}), "");
  EXPECT_EQ(standoffs_among({parent, waits(2, Kind::kRoom, {})}), "");
  EXPECT_EQ(standoffs_among({parent, waits(2, Kind::kOwnThread, {2})}), "");

  BlockedProcess child = waits(2, Kind::kRoom, {9});
  child.watched_children = {3};
  EXPECT_EQ(standoffs_among({parent, child}), "");
}

TEST(Standoffs, PassThroughAForkServerButNoOtherServer) {
  const BlockedProcess client = waits(9, Kind::kData, {2});
  BlockedProcess server = waits(2, Kind::kData, {9});
  server.waits[0].what.listens = true;
  EXPECT_EQ(standoffs_among({client, server}), "");
  server.watched_children = {3};
  EXPECT_EQ(standoffs_among({client, server, waits(3, Kind::kRoom, {9})}), "923;");
}

// A letter for the verdict in an idle run, and one for that in a busy run.
std::string verdicts(const Standoff& standoff, Testimony leaders, Testimony others = {}) {
  std::string text;
  for (const bool is_run_idle : {true, false}) {
    const auto severity = judge(standoff, {leaders, others}, is_run_idle);
    text += !severity ? '-' : (severity == internal::Severity::kError ? 'E' : 'W');
  }
  return text;
}

Standoff pair_of(Kind leaders, Kind others) {
  return {waits(9, leaders, {2}), waits(2, others, {9})};
}

TEST(Standoffs, WithAFullPipeAreErrorsIfNothingCouldEndThem) {
  const Standoff full = pair_of(Kind::kChild, Kind::kRoom);
  EXPECT_EQ(verdicts(full, {}), "EW");
  EXPECT_EQ(verdicts(full, {Waker::kKeyboardInterrupt}), "WW");
  EXPECT_EQ(verdicts(full, {}, {Waker::kHandler}), "WW");
  EXPECT_EQ(verdicts(full, {}, {Waker::kTimer}), "--");
}

TEST(Standoffs, AreLeftAloneIfTheLeaderMayBeIdling) {
  for (const Kind others : {Kind::kRoom, Kind::kData}) {
    for (const Kind leaders : {Kind::kOwnThread, Kind::kSharedFutex}) {
      const Standoff pool = pair_of(leaders, others);
      EXPECT_EQ(verdicts(pool, {Waker::kKeyboardInterrupt}), "--");
      EXPECT_EQ(verdicts(pool, {Waker::kHandler}), "--");
      EXPECT_EQ(verdicts(pool, {Waker::kKeyboardInterrupt, Need::kCertain}), "WW");
      EXPECT_EQ(verdicts(pool, {Waker::kHandler, Need::kCertain}),
                others == Kind::kRoom ? "WW" : "--");
    }
  }
  Standoff loop = pair_of(Kind::kData, Kind::kData);
  loop[0].waits[0].what.is_event_loop = true;
  EXPECT_EQ(verdicts(loop, {}), "--");
}

TEST(Standoffs, OfReadersAreSuspectOnlyInAnIdleRunWithoutHandlers) {
  const Standoff readers = pair_of(Kind::kChild, Kind::kData);
  EXPECT_EQ(verdicts(readers, {}), "W-");
  EXPECT_EQ(verdicts(readers, {Waker::kKeyboardInterrupt}), "--");
  EXPECT_EQ(verdicts(readers, {}, {Waker::kHandler}), "--");
  EXPECT_EQ(verdicts(pair_of(Kind::kOwnThread, Kind::kData), {}), "W-");
}

TEST(Standoffs, ThatAnOutsiderCouldEndAreNeverErrors) {
  for (const auto& [leaders, expected] :
       {std::pair(Kind::kChild, "--"), {Kind::kData, "W-"}, {Kind::kRoom, "WW"}}) {
    Standoff named = pair_of(leaders, Kind::kSharedFutex);
    named[1].waits[0].what.has_name = true;
    EXPECT_EQ(verdicts(named, {}), expected);
  }
  for (const auto& [leaders, expected] : {std::pair(Kind::kData, "--"), {Kind::kRoom, "WW"}}) {
    Standoff served = pair_of(leaders, Kind::kData);
    served[1].waits[0].what.listens = true;
    EXPECT_EQ(verdicts(served, {}), expected);
    served[0].waits[0].what.listens = true;
    EXPECT_EQ(verdicts(served, {}), "--");
  }
}

TEST(Standoffs, AreDescribedWithLikeWorkersOnOneLine) {
  Standoff pool = {waits(9, Kind::kOwnThread, {9}), waits(2, Kind::kData, {9, 3}),
                   waits(3, Kind::kSharedFutex, {9}), waits(4, Kind::kSharedFutex, {9})};
  pool[0].waits.push_back({{.thread = 10, .kind = Kind::kData}, {2, 3}});
  pool[1].waits.push_back({{.thread = 11, .kind = Kind::kOwnThread}, {2}});
  EXPECT_EQ(describe(pool), R"(4 processes wait for each other
  process 9 'job' waits for one of its own threads
  process 9 'job' waits to read from a pipe, which only these processes could write to or close
  process 2 'job' waits to read from a pipe, which only these processes could write to or close
  process 3 'job' and 1 more wait for a shared lock or semaphore, which only process 9 could release)");
}

}  // namespace
}  // namespace tensan::checker
