#include "tensan/engine/audit/auditor.h"

#include <gtest/gtest.h>

#include "tests/races/records.h"

namespace tensan::internal {
namespace {

class AuditorTest : public testing::Test {
 protected:
  const HiddenFromTsan hidden;
  const TestPages memory{1};
  Records records;
  Auditor auditor{Options()};
};

TEST_F(AuditorTest, DescribesAVariableAndProtectsOnlyPagesThatItOwns) {
  const auto unnamed = auditor.var_created({.memory = memory.at(0)}, nullptr);
  EXPECT_EQ(unnamed->description, "an unnamed variable");
  EXPECT_FALSE(unnamed->created_at.empty());
  EXPECT_FALSE(unnamed->owns_pages);
  EXPECT_FALSE(auditor.var_created({.owns_pages = true}, nullptr)->owns_pages);
}

TEST_F(AuditorTest, ATaskBelongsToTheThreadThatPushedItsOutermostAncestor) {
  const Task& root = records.task("root");
  EXPECT_EQ(root.audit->parent, 0U);
  Task* child = nullptr;
  std::thread([&] {
    const HiddenFromTsan hidden_too;
    child = &records.task("child", {}, {}, &root);
    Auditor::completion_handled(*child);
  }).join();
  EXPECT_EQ(child->audit->parent, root.sequence);
  EXPECT_EQ(child->audit->pusher, std::this_thread::get_id());
  EXPECT_FALSE(child->audit->pusher_had_completion);
  auditor.completion_issued(*child);
  auditor.completion_used(*child);
  EXPECT_TRUE(child->audit->pusher_had_completion);
}

}  // namespace
}  // namespace tensan::internal
