#include "tensan/checker/core/arguments.h"

#include <gtest/gtest.h>

#include <bit>

#include "tensan/checker/core/cached_verdict.h"
#include "tensan/checker/core/routine_names.h"
#include "tensan/contracts/contract.h"

namespace tensan::checker {
namespace {

using contracts::Interface;
using contracts::Room;

// A saved call, with room for the arguments that follow it on the stack.
struct CallOnStack {
  void pass(std::initializer_list<uint64_t> integers) {
    for (size_t i = 0; const uint64_t value : integers) {
      (i < saved.integers.size() ? saved.integers[i] : stack[i - saved.integers.size()]) = value;
      ++i;
    }
  }

  SavedCall saved = {};
  std::array<uint64_t, 16> stack = {};
};

contracts::Signature signature_of(std::string_view name, Interface interface) {
  const contracts::Routine& routine = *std::ranges::find(
      contracts::routines(), name, [](const contracts::Routine& each) { return each.name.view(); });
  return {routine, routine.contract(), interface, sizeof(int32_t)};
}

TEST(ArgumentReader, FindsArgumentsInRegistersAndOnTheStack) {
  const contracts::Signature signature = signature_of("dgemm", Interface::kCblas);
  const ArgumentReader reader(signature, /*can_conjugate=*/false);
  EXPECT_EQ(reader.stack_words(), 12 - SavedCall::kIntegerRegisters);

  constexpr uint64_t kJunk = uint64_t{0xdead} << 32;  // The high half of an int's register.
  CallOnStack raw;
  raw.pass({101, 111, 112, kJunk | 3, 4, 5, 0xa000, 6, 0xb000, 7, 0xc000, kJunk | 8});
  raw.saved.floats = {std::bit_cast<uint64_t>(1.0), std::bit_cast<uint64_t>(-0.0)};
  contracts::Call call(signature);
  ASSERT_TRUE(reader.read(raw.saved, reader.read_scalars(raw.saved), call));
  const std::initializer_list<std::pair<const char*, int64_t>> expected = {
      {"transa", 'N'}, {"transb", 'T'}, {"m", 3},   {"n", 4},   {"k", 5},
      {"alpha", 1},    {"beta", 0},     {"lda", 6}, {"ldb", 7}, {"ldc", 8}};
  for (const auto& [name, value] : expected)
    EXPECT_EQ(call.value(call.index_of(name)), value) << name;
  EXPECT_EQ(call.address(call.index_of("c")), pointer_to(0xc000));

  raw.saved.integers[0] = 99;
  EXPECT_FALSE(reader.read(raw.saved, reader.read_scalars(raw.saved), call));
}

TEST(ArgumentReader, FindsBothPartsOfAComplexNumberThatIsPassedByValue) {
  const contracts::Signature signature = signature_of("claset", Interface::kLapacke);
  const ArgumentReader reader(signature, /*can_conjugate=*/false);
  constexpr uint64_t kOne = std::bit_cast<uint32_t>(1.0F);
  CallOnStack raw;
  raw.pass({102, 'a', 2, 2, 0xa000, 2});
  if (internal::arch::kPacksComplexFloat) {  // alpha is i, and beta is 1.
    raw.saved.floats = {kOne << 32, kOne};
  } else {
    raw.saved.floats = {0, kOne, kOne, 0};
  }
  contracts::Call call(signature);
  ASSERT_TRUE(reader.read(raw.saved, reader.read_scalars(raw.saved), call));
  EXPECT_EQ(call.value(call.index_of("alpha")), 2);
  EXPECT_EQ(call.value(call.index_of("beta")), 1);
}

TEST(CachedVerdict, PassesOnlyACallWhoseArraysAreWholeAndApart) {
  CachedVerdict cached_verdict;
  cached_verdict.add_argument(0, /*size_bytes=*/100, /*is_array=*/true, /*is_written=*/false);
  cached_verdict.add_argument(1, /*size_bytes=*/100, /*is_array=*/true, /*is_written=*/true);
  const auto try_with = [&](uint64_t input, uint64_t output, Room room) {
    CallOnStack raw;
    raw.pass({input, output});
    return cached_verdict.try_to_pass(raw.saved, [&](const void*, int64_t) { return room; });
  };
  EXPECT_EQ(try_with(1000, 1100, {Room::State::kLive, 100}), 0);
  EXPECT_EQ(try_with(1000, 1100, {}), 2);
  EXPECT_EQ(try_with(1000, 1100, {Room::State::kLive, 99}), std::nullopt);
  EXPECT_EQ(try_with(1000, 1100, {Room::State::kFreed, 0}), std::nullopt);
  EXPECT_EQ(try_with(1000, 1099, {Room::State::kLive, 100}), std::nullopt);
  EXPECT_EQ(try_with(0, 1100, {}), std::nullopt);
}

TEST(RoutineNames, DropEveryDecoration) {
  for (const char* symbol :
       {"dgemm_", "dgemm_64_", "cblas_dgemm", "scipy_cblas_dgemm64_", "lapacke_dgemm_work"}) {
    EXPECT_EQ(routine_of(symbol).routine, "dgemm") << symbol;
    EXPECT_FALSE(routine_of(symbol).is_bare) << symbol;
  }
  EXPECT_TRUE(routine_of("dgemm").is_bare);
  for (const char* symbol : {"malloc", "xerbla_", "ilaenv_", "s_", ""})
    EXPECT_EQ(routine_of(symbol).routine, "") << symbol;
}

}  // namespace
}  // namespace tensan::checker
