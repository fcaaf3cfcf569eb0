#include "tensan/tensor/fence.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

namespace tensan::internal {
namespace {

std::vector<std::byte> new_fence(size_t size, std::byte salt) {
  std::vector<std::byte> fence(size);
  write_fence(fence, salt);
  return fence;
}

TEST(Fence, FillsExactlyItsBytesWithoutZerosOrRuns) {
  for (size_t size = 0; size < 600; ++size) {
    std::vector<std::byte> memory(size + 2);
    const std::span fence = std::span(memory).subspan(1, size);
    write_fence(fence, std::byte{0});
    ASSERT_EQ(std::ranges::count(fence, std::byte{0}), 0) << size;
    ASSERT_EQ(std::ranges::count(memory, std::byte{0}), 2) << size;
    ASSERT_TRUE(std::ranges::adjacent_find(fence) == fence.end()) << size;
    ASSERT_EQ(find_damage(fence, std::byte{0}), nullptr) << size;
  }
}

TEST(Fence, ShowsTheSmallestChangeOfAnyByte) {
  constexpr std::byte kSalt{0x3c};
  for (const size_t size : {1U, 63U, 127U, 128U, 129U, 256U, 257U, 700U}) {
    const std::vector<std::byte> intact = new_fence(size, kSalt);
    for (size_t place = 0; place < size; ++place) {
      for (const int change : {-1, 1}) {
        std::vector<std::byte> fence = intact;
        fence[place] = static_cast<std::byte>(std::to_integer<int>(fence[place]) + change);
        ASSERT_EQ(find_damage(fence, kSalt), &fence[place]) << place << " of " << size;
      }
    }
  }
}

TEST(Fence, ShowsWhereALongOverrunBegins) {
  for (const ptrdiff_t start : {0, 5, 300}) {
    std::vector<std::byte> fence = new_fence(1000, std::byte{0});
    std::fill(fence.begin() + start, fence.end(), std::byte{0});
    EXPECT_EQ(find_damage(fence, std::byte{0}), fence.data() + start);
  }
}

TEST(Fence, EveryByteVariesWithTheSalt) {
  const std::vector<std::byte> one = new_fence(300, std::byte{1});
  const std::vector<std::byte> other = new_fence(300, std::byte{2});
  EXPECT_TRUE(std::ranges::equal(one, other, std::not_equal_to()));
  EXPECT_EQ(find_damage(one, std::byte{2}), one.data());
}

TEST(NamedArray, GivesTheIndexOfTheElementThatAByteIsIn) {
  const std::vector<std::pair<int64_t, std::string>> cases = {
      {-9, "before its start, at index -3"}, {-8, "before its start, at index -2"},
      {-5, "before its start, at index -2"}, {-4, "before its start, at index -1"},
      {-1, "before its start, at index -1"}, {0, "past its end, at index 0"},
      {3, "past its end, at index 0"},       {4, "past its end, at index 1"}};
  const NamedArray empty = {"ids", 0, 4};
  for (const auto& [offset, place] : cases) {
    EXPECT_EQ(empty.overflow(offset, "read", {}).message,
              "workspace slice 'ids' (0 elements of 4 bytes) was read " + place);
  }
}

TEST(NamedArray, AnOperandAndASliceHaveDifferentCures) {
  const Finding operand = NamedArray{"x", 1, 1, "input"}.overflow(1, "written", {.label = "here"});
  EXPECT_EQ(operand.message,
            "input 'x' (1 element of 1 byte) was written past its end, at index 1");
  EXPECT_EQ(operand.stacks.at(0).label, "here");
  EXPECT_TRUE(operand.hint.starts_with("check the bounds of the loops"));
  const Finding slice = NamedArray{"x", 1, 1}.overflow(1, "read", {});
  EXPECT_TRUE(slice.hint.starts_with("give each array a slice of its own"));
}

}  // namespace
}  // namespace tensan::internal
