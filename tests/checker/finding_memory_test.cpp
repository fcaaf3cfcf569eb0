#include "tensan/diag/output/finding_memory.h"

#include <gtest/gtest.h>

#include <memory>
#include <set>

#include "tensan/findings/kinds.h"
#include "tests/support/seeds.h"

namespace tensan::internal {
namespace {

TEST(FindingMemory, AgreesWithASetWhileThereIsRoom) {
  test::for_each_seed(20, [](test::Random& random) {
    const auto memory = std::make_unique<FindingMemory>();
    std::vector<uint64_t> identities(FindingMemory::kCapacity / 8);
    for (size_t i = 1; i < identities.size(); ++i)
      identities[i] = random.next();  // The first is 0.
    std::set<uint64_t> model;
    for (int step = 0; step < 3000; ++step) {
      const uint64_t identity = identities[random.below(identities.size())];
      ASSERT_EQ(memory->contains(identity), model.contains(identity));
      if (random.below(2) == 0) continue;
      memory->insert(identity);
      model.insert(identity);
    }
  });
}

// Forgetting a finding only repeats a report. Wrongly remembering one would lose a report.
TEST(FindingMemory, WhenCrowdedKeepsTheLatestAndInventsNothing) {
  test::for_each_seed(5, [](test::Random& random) {
    const auto memory = std::make_unique<FindingMemory>();
    for (size_t step = 0; step < 5 * FindingMemory::kCapacity; ++step) {
      const uint64_t identity = random.next();
      ASSERT_FALSE(memory->contains(identity));
      memory->insert(identity);
      ASSERT_TRUE(memory->contains(identity));
    }
  });
}

TEST(FindingIdentity, ChangesWithWhatTellsFaultsApart) {
  std::array<int, 2> places = {};
  std::array<void*, 1> addresses = {&places[0]};
  std::array<FrameView, 1> script = {{{.file = "train.py", .line = 3}}};
  const std::array<StackView, 2> stacks = {
      {{.addresses = addresses}, {.frames = script, .is_python = true}}};
  std::array<Field, 1> fields = {{{"argument", "a"}}};
  FindingView finding = {.kind = kBlasShortArray,
                         .message = "n = 1",
                         .stacks = stacks,
                         .fields = fields,
                         .process = 100};
  std::set<uint64_t> seen;
  const auto is_new = [&] { return seen.insert(identity_of(finding)).second; };
  EXPECT_TRUE(is_new());
  finding.message = "n = 2";
  EXPECT_FALSE(is_new());

  addresses[0] = &places[1];
  EXPECT_TRUE(is_new());
  script[0].line = 4;
  EXPECT_TRUE(is_new());
  script[0].file = "test.py";
  EXPECT_TRUE(is_new());
  fields[0].value = "b";
  EXPECT_TRUE(is_new());
  finding.kind = kBlasOverlap;
  EXPECT_TRUE(is_new());
  finding.process = 101;
  EXPECT_TRUE(is_new());

  finding.stacks = {};
  EXPECT_TRUE(is_new());
  finding.message = "n = 3";  // Without a stack, nothing else tells two apart.
  EXPECT_TRUE(is_new());
}

}  // namespace
}  // namespace tensan::internal
