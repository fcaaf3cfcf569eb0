#include "tensan/checker/core/block_map.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "tensan/base/arch/processor.h"
#include "tensan/checker/core/arena.h"
#include "tests/support/failing_calls.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

// The map never reads the memory that it describes, so any addresses will do. This one is just
// below a boundary between two of its regions.
constexpr uintptr_t kHeapStart = (uintptr_t{0x5555} << 32) - 3000;

// Most are near a power of two, where a block changes its level.
size_t any_size(test::Random& random) {
  const size_t power = size_t{1} << random.below(26);
  return random.below(3) == 0 ? random.below(power) : power - 1 + random.below(3);
}

// Blocks in order, with at least 8 bytes between them, as glibc leaves.
std::vector<Block> lay_out_blocks(test::Random& random, size_t count) {
  std::vector<Block> blocks;
  uintptr_t start = kHeapStart;
  while (blocks.size() < count) {
    if (random.below(4) == 0) start = (start + 511) / 512 * 512;
    const size_t size =
        random.below(2) == 0 ? random.below(random.below(2) == 0 ? 64 : 600) : any_size(random);
    const auto any_id = [&] {
      return static_cast<StackId>(random.below(StackStore::kCapacity + 1));
    };
    blocks.push_back(
        {start, size, {any_id(), any_id()}, random.below(4) == 0, random.below(2) == 0});
    start +=
        std::max((size + blocks.back().canary_bytes() + 15) / 8 * 8, BlockMap::kLeastSpacingBytes);
  }
  return blocks;
}

class BlockModel {
 public:
  std::optional<Block> around(uintptr_t address, bool or_just_past) const {
    const auto next = blocks.upper_bound(address);
    if (next == blocks.begin()) return std::nullopt;
    const Block& block = std::prev(next)->second;
    const bool holds = address == block.start || address < block.end() + (or_just_past ? 1 : 0);
    return holds ? std::optional(block) : std::nullopt;
  }

  std::map<uintptr_t, Block> blocks;
};

void expect_same_answers(const BlockMap& map, const BlockModel& model, uintptr_t address) {
  SCOPED_TRACE(testing::Message() << "at " << std::hex << address);
  const std::optional<Block> inside = model.around(address, /*or_just_past=*/false);
  const bool starts = inside && inside->start == address;
  EXPECT_EQ(map.around(address, /*or_just_past=*/false), inside);
  EXPECT_EQ(map.around(address, /*or_just_past=*/true), model.around(address, true));
  EXPECT_EQ(map.longest_around(address), model.around(address, true));
  EXPECT_EQ(map.starting_at(address), starts ? inside : std::nullopt);
  EXPECT_EQ(map.likely_large_starting_at(address), starts ? inside : std::nullopt);
  const bool is_small_and_live = starts && !inside->is_freed && inside->size_bytes < 512;
  EXPECT_EQ(map.small_block_bytes(address), is_small_and_live ? inside->size_bytes : 0);
}

TEST(BlockMap, VisitsEachBlockOnce) {
  test::for_each_seed(10, [&](test::Random& random) {
    BlockMap map;
    const std::vector<Block> blocks = lay_out_blocks(random, 60);
    for (const Block& block : blocks) map.record(block);
    std::vector<Block> visited;
    map.for_each([&](const Block& block) { visited.push_back(block); });
    std::ranges::sort(visited, {}, &Block::start);
    EXPECT_EQ(visited, blocks);
  });
}

TEST(BlockMap, AnswersAsAnOrderedMapDoes) {
  BlockMap map;
  test::for_each_seed(20, [&](test::Random& random) {
    BlockModel model;
    const std::vector<Block> blocks = lay_out_blocks(random, 60);
    for (int step = 0; step < 300 && !HasFailure(); ++step) {
      const Block& block = blocks[random.below(blocks.size())];
      if (model.blocks.erase(block.start) > 0) {
        map.erase(block);
      } else {
        map.record(block);
        model.blocks[block.start] = block;
      }
      const Block& probed = blocks[random.below(blocks.size())];
      for (const uintptr_t address :
           {probed.start - 1, probed.start, probed.start + random.below(probed.size_bytes + 1),
            probed.end() - 1, probed.end(), probed.end() + 1}) {
        expect_same_answers(map, model, address);
      }
    }
    for (const auto& [start, block] : model.blocks) map.erase(block);
  });
}

TEST(BlockMap, FindsASmallBlockThatCrossesARegion) {
  BlockMap map;
  const Block block = {(uintptr_t{0x5555} << 32) - 32, 200, {1}, false};
  map.record(block);
  EXPECT_EQ(map.around(block.start + 100, /*or_just_past=*/false), block);
}

TEST(BlockMap, ErasingAStaleRecordKeepsTheBlockThatReplacedIt) {
  BlockMap map;
  const Block stale = {kHeapStart, 4000, {1}, false};
  const Block fresh = {kHeapStart + 64, 9000, {2}, false};
  map.record(stale);
  map.record(fresh);
  map.erase(stale);
  EXPECT_EQ(map.around(kHeapStart + 2000, /*or_just_past=*/false), fresh);
}

TEST(BlockMap, ASmallBlockReplacesAStaleRecordOfAnyLength) {
  constexpr uintptr_t kLine = uintptr_t{1} << 40;
  for (const auto& [stale_bytes, fresh_bytes] : {std::pair(8U, 100U), {100U, 8U}}) {
    BlockMap map;
    const Block fresh = {kLine, fresh_bytes, {2}};
    map.record({kLine, stale_bytes, {1}});
    map.record(fresh);
    EXPECT_EQ(map.starting_at(kLine), fresh);
    map.erase(fresh);
    EXPECT_EQ(map.starting_at(kLine), std::nullopt);
  }
}

TEST(BlockMap, EverySmallBlockWithACanaryIsInTheCellOfItsLine) {
  BlockMap map;
  for (size_t size = 0; size < BlockMap::kSmallBytes; ++size) {
    for (uintptr_t offset = 0; offset < BlockMap::kLineBytes; offset += 16) {
      const Block block = {(uintptr_t{1} << 40) + offset, size, {1}, false, /*has_canary=*/true};
      map.record(block);
      ASSERT_EQ(map.find_cell(block.start), &map.cell_of(block.start));
      BlockMap::Cell& cell = map.cell_of(block.start);
      ASSERT_EQ(cell.read(block.start), block);
      for (uintptr_t address = block.start - offset; address < block.start - offset + 64;
           ++address) {
        ASSERT_EQ(cell.size_if_live_with_canary(address),
                  address == block.start ? std::optional(size) : std::nullopt);
      }
      cell.mark_freed();
      ASSERT_EQ(cell.size_if_live_with_canary(block.start), std::nullopt);
      cell.write({block.start, size, {1}, false, /*has_canary=*/false});
      ASSERT_EQ(cell.size_if_live_with_canary(block.start), std::nullopt);
      cell.write(block);
      map.erase(block);
    }
  }
}

TEST(BlockMap, GivesTheLongestOfRecordsThatOverlap) {
  BlockMap map;
  const Block large = {kHeapStart, 100000, {1}, false};
  map.record(large);
  map.record({kHeapStart + 640, 100, {2}, false});
  EXPECT_EQ(map.longest_around(kHeapStart + 650), large);
}

TEST(BlockMap, KnowsNothingOfAddressesThatNoBlockCanHave) {
  BlockMap map;
  map.record({kHeapStart, 100, {1}, false});
  for (const uintptr_t address : {uintptr_t{0}, uintptr_t{8}, uintptr_t{1} << 60, UINTPTR_MAX})
    expect_same_answers(map, {}, address);
}

TEST(BlockMap, WithoutMemoryABlockIsUnknown) {
  for (const int64_t mappings : {0, 1}) {
    BlockMap map;
    const test::FailingCalls failing("mmap", {.error = ENOMEM}, /*spared=*/mappings);
    errno = 0;
    map.record({kHeapStart, 100, {1}, false});
    EXPECT_TRUE(failing.has_struck());
    EXPECT_EQ(errno, 0);
    EXPECT_EQ(map.starting_at(kHeapStart), std::nullopt);
  }
}

TEST(BlockMap, ThreadsWithNeighbouringBlocksNeedNoLock) {
  constexpr size_t kThreads = 4;
  BlockMap map;
  test::Random layout(1);
  const std::vector<Block> blocks = lay_out_blocks(layout, 200);
  test::on_threads(kThreads, [&](size_t thread) {
    for (int round = 0; round < 20; ++round) {
      for (size_t i = thread; i < blocks.size(); i += kThreads) {
        map.record(blocks[i]);
        ASSERT_EQ(map.around(blocks[i].start + (blocks[i].size_bytes / 2), false), blocks[i]);
        map.erase(blocks[i]);
        ASSERT_EQ(map.starting_at(blocks[i].start), std::nullopt);
      }
    }
  });
}

void expect_to_be_found(BlockMap& map, const Block& block) {
  map.record(block);
  const BlockModel model = {{{block.start, block}}};
  for (const uintptr_t address :
       {block.start - 1, block.start, block.start + (block.size_bytes / 2), block.end() - 1,
        block.end(), block.end() + 1}) {
    expect_same_answers(map, model, address);
  }
  map.erase(block);
  expect_same_answers(map, {}, block.start);
}

TEST(BlockMap, FindsBlocksOfTheSizesAtWhichTheirRecordsChange) {
  BlockMap map;
  for (const size_t limit : {1U, 1U << 9, 1U << 14, 1U << 19, 1U << 24, 1U << 27}) {
    for (const size_t size : {limit - 1, limit, limit + 1, (2 * limit) - 1}) {
      for (const uintptr_t offset : {0U, 8U, 16U, 24U, 32U, 56U}) {
        expect_to_be_found(
            map, {(uintptr_t{1} << 40) + offset, size, {StackStore::kCapacity}, offset == 8});
      }
    }
  }
}

TEST(BlockMap, FindsBlocksAtBothEndsOfTheAddressSpace) {
  constexpr uintptr_t kEnd = uintptr_t{1} << internal::arch::kAddressBits;
  BlockMap map;
  for (const size_t size : {40U, 4000U}) {
    expect_to_be_found(map, {16, size, {1}, false});
    expect_to_be_found(map, {kEnd - 4096, size, {1}, false});
  }
}

TEST(BlockMap, ABlockThatCannotBeRecordedIsUnknown) {
  constexpr uintptr_t kTooHigh = uintptr_t{1} << internal::arch::kAddressBits;
  BlockMap map;
  map.erase({kHeapStart, 100, {1}, false});
  for (const Block& block :
       {Block{kHeapStart + 4, 100, {1}, false}, Block{kHeapStart + 1, 100, {1}, false},
        Block{kHeapStart, (size_t{1} << 45) + 4000, {1}, false}, Block{kTooHigh, 100, {1}, false},
        Block{kTooHigh, 4000, {1}, false}}) {
    map.record(block);
    expect_same_answers(map, {}, block.start + 50);
  }
}

TEST(BlockMap, WithoutMemoryALargeBlockIsUnknown) {
  BlockMap map;
  const test::FailingCalls failing("mmap", {.error = ENOMEM});
  map.record({kHeapStart, 4000, {1}, false});
  expect_same_answers(map, {}, kHeapStart);
}

TEST(BlockMap, ASmallBlockEndsAStaleRecordThatRunsPastIt) {
  BlockMap map;
  const Block stale = {kHeapStart, 400, {1}, false};
  const Block fresh = {kHeapStart + 64, 16, {2}, false};
  map.record(stale);
  map.record(fresh);
  EXPECT_EQ(map.around(fresh.start - 1, /*or_just_past=*/false), stale);
  EXPECT_EQ(map.around(fresh.start, /*or_just_past=*/false), fresh);
  EXPECT_EQ(map.around(fresh.end(), /*or_just_past=*/false), std::nullopt);
  EXPECT_EQ(map.longest_around(fresh.start), stale);
}

}  // namespace
}  // namespace tensan::checker
