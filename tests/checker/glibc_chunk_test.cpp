#include "tensan/checker/core/glibc_chunk.h"

#include <gtest/gtest.h>

#include <array>

#include "tensan/checker/core/arena.h"

namespace tensan::checker {
namespace {

constexpr size_t kAfterUsed = 1;
constexpr size_t kMapped = 2;

TEST(GlibcChunk, AHeaderIsReadOnlyWhereOneCanBe) {
  alignas(16) const std::array<size_t, 4> words = {48, 64 | kAfterUsed, 0, 0};
  const std::optional<ChunkHeader> header = ChunkHeader::before(address_of(&words[2]));
  ASSERT_TRUE(header);
  EXPECT_EQ(header->previous_bytes, 48);
  EXPECT_EQ(header->size_bytes(), 64);
  EXPECT_FALSE(ChunkHeader::before(address_of(&words[3])));
  EXPECT_FALSE(ChunkHeader::before(64));
}

TEST(GlibcChunk, MatchesARecordThatFitsWithLittleToSpare) {
  const auto matches = [](size_t size_and_flags, size_t block_bytes) {
    return matches_record({0, size_and_flags}, {4096, block_bytes, {}, false});
  };
  EXPECT_TRUE(matches(32, 0));
  EXPECT_FALSE(matches(16, 0));
  EXPECT_FALSE(matches(0, 0));
  EXPECT_TRUE(matches(208, 200));
  EXPECT_FALSE(matches(208, 201));
  EXPECT_TRUE(matches(208, 113));
  EXPECT_FALSE(matches(208, 112));
  EXPECT_TRUE(matches(8192 | kMapped, 100));
  EXPECT_TRUE(matches(8192 | kMapped, 8176));
  EXPECT_FALSE(matches(8192 | kMapped, 8177));
}

TEST(GlibcChunk, MatchesOnlyIfTheCanaryFitsToo) {
  const Block block = {4096, 184, {}, /*is_freed=*/false, /*has_canary=*/true};
  EXPECT_TRUE(matches_record({0, 208}, block));
  EXPECT_FALSE(matches_record({0, 192}, block));
  EXPECT_FALSE(is_overwritten({0, 208}, block));
  EXPECT_TRUE(is_overwritten({0, 192}, block));
}

TEST(GlibcChunk, IsOverwrittenIfTooSmallOrFarTooLarge) {
  const auto overwritten = [](size_t size_and_flags, size_t block_bytes) {
    return is_overwritten({0, size_and_flags}, {4096, block_bytes, {}, false});
  };
  EXPECT_TRUE(overwritten(16, 0));
  EXPECT_FALSE(overwritten(32, 0));
  EXPECT_FALSE(overwritten(208, 200));
  EXPECT_TRUE(overwritten(208, 201));
  EXPECT_FALSE(overwritten(208 + 4096, 200));
  EXPECT_TRUE(overwritten(208 + 4096, 199));
  constexpr size_t kHugePages = size_t{2} << 30;
  EXPECT_FALSE(overwritten((208 + kHugePages) | kMapped, 192));
  EXPECT_TRUE(overwritten((208 + kHugePages) | kMapped, 191));
}

TEST(GlibcChunk, IsInUseIfItsNeighboursAgree) {
  // The chunk has 32 bytes, and says that the one before it has 32 too.
  const auto in_use = [](size_t previous_size, size_t own_flags, size_t next_flags) {
    alignas(16) std::array<ChunkHeader, 5> heap = {};
    heap[0] = {0, previous_size | kAfterUsed};
    heap[2] = {32, 32 | own_flags};
    heap[4] = {0, 64 | next_flags};
    return is_in_use(heap[2], address_of(&heap[3]));
  };
  EXPECT_TRUE(in_use(48, kAfterUsed, kAfterUsed));
  EXPECT_FALSE(in_use(48, kAfterUsed, 0));
  EXPECT_TRUE(in_use(32, 0, kAfterUsed));
  EXPECT_FALSE(in_use(96, 0, kAfterUsed));  // A free neighbour has absorbed it.
}

TEST(GlibcChunk, IsNotInUseIfANeighbourIsUnreadable) {
  alignas(16) const std::array<ChunkHeader, 3> heap = {{{}, {}, {0, 32 | kAfterUsed}}};
  const uintptr_t start = address_of(&heap[1]);
  EXPECT_FALSE(is_in_use({0, (size_t{1} << 54) | kAfterUsed}, start));
  EXPECT_FALSE(is_in_use({start - 64, 32}, start));
}

TEST(GlibcChunk, AMappedChunkIsInUseIfItFillsWholePages) {
  const size_t page = internal::page_bytes();
  const auto in_use = [&](size_t offset, size_t padding, size_t size) {
    return is_in_use({padding, size | kMapped}, (8 * page) + offset + sizeof(ChunkHeader));
  };
  EXPECT_TRUE(in_use(0, 0, 2 * page));
  EXPECT_TRUE(in_use(48, 48, (2 * page) - 48));
  EXPECT_FALSE(in_use(48, 0, (2 * page) - 48));
  EXPECT_FALSE(in_use(48, 48, 2 * page));
}

}  // namespace
}  // namespace tensan::checker
