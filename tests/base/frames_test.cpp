#include "tensan/findings/frames.h"

#include <gtest/gtest.h>

#include <array>

namespace tensan::internal {
namespace {

TEST(SourceRole, FollowsTheFolderWhereverTheCheckoutIs) {
  for (const std::string root : {"/home/me/tensan/src/", "/usr/include/", "src/", ""}) {
    EXPECT_EQ(role_of(root + "tensan/engine/core/core.cpp"), SourceRole::kMachinery);
    EXPECT_EQ(role_of(root + "tensan/checker/core/quarantine.h"), SourceRole::kGlue);
    EXPECT_EQ(role_of(root + "tensan/ops/linalg/svd.cpp"), SourceRole::kOrdinary);
  }
}

TEST(SourceRole, OfAFileSurvivesItsMove) {
  for (const char* path : {"tensan/engine/invoke.h", "tensan/engine/tasks/invoke.h",
                           "tensan/engine/elsewhere/invoke.h"})
    EXPECT_EQ(role_of(path), SourceRole::kRunsTasks) << path;
  EXPECT_EQ(role_of("tensan/preload/fork/threads.cpp"),
            role_of("tensan/checker/interpose/fork/threads.cpp"));
}

TEST(SourceRole, IsOrdinaryForOtherPeoplesFiles) {
  for (const char* path :
       {"", "/app/engine/loop.cpp", "/home/me/tensan/tests/engine/loop.cpp", "/x/tensan/"})
    EXPECT_EQ(role_of(path), SourceRole::kOrdinary) << path;
}

TEST(Culprit, IsTheUsersOwnLineOrElseTheFirstLibrary) {
  const std::array<FrameView, 4> frames = {
      {{.function = "memcpy", .module = "/lib/libc.so.6"},
       {.function = "dgemm_kernel", .module = "/lib/libopenblas.so.0"},
       {.function = "std::vector<int>::at", .file = "/usr/include/c++/12/vector", .line = 9},
       {.function = "main", .file = "main.cpp", .line = 3}}};
  EXPECT_EQ(find_culprit(frames)->function, "main");
  EXPECT_EQ(find_culprit(std::span(frames).first(3))->function, "dgemm_kernel");
  EXPECT_TRUE(defers_to_python(frames));
  EXPECT_FALSE(defers_to_python(std::span(frames).last(2)));
}

}  // namespace
}  // namespace tensan::internal
