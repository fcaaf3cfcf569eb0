// The quick unwinder, on unwind tables that are registered at run time as a JIT compiler's are.

#include <gtest/gtest.h>

#include <cstring>
#include <memory>
#include <vector>

#include "tensan/checker/core/arena.h"
#include "tensan/checker/core/quick_unwinder.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void __register_frame(void* table);
extern "C" void __deregister_frame(void* table);
// NOLINTEND(readability-identifier-naming)

namespace tensan::checker {
namespace {

constexpr uint8_t kSp = internal::arch::kDwarfStackPointer;
constexpr uint8_t kFp = internal::arch::kDwarfFramePointer;
constexpr uint8_t kReturn = internal::arch::kDwarfReturnAddress;

// DWARF call frame instructions.
using Rules = std::vector<uint8_t>;

Rules instruction(uint8_t opcode, uint8_t column, uint64_t operand) {
  Rules bytes = {opcode, column};
  for (; operand >= 0x80; operand >>= 7) bytes.push_back(static_cast<uint8_t>(operand | 0x80));
  bytes.push_back(static_cast<uint8_t>(operand));
  return bytes;
}
Rules top_at(uint8_t base, uint64_t words) { return instruction(0x0c, base, 8 * words); }
Rules saved(uint8_t column, uint64_t words_down) { return instruction(0x05, column, words_down); }
Rules copied(uint8_t column, uint8_t into) { return instruction(0x09, column, into); }

// Gives `code` an .eh_frame table for as long as this object exists.
class UnwindTable {
 public:
  UnwindTable(std::span<const char> code, const std::vector<Rules>& rules) {
    const auto put = [&](size_t offset, auto value) {
      std::memcpy(&bytes_[offset], &value, sizeof value);
    };
    // The CIE: version 1, no augmentation, and offsets in units of -8 bytes.
    put(0, uint32_t{12});
    put(8, std::array<uint8_t, 5>{1, 0, 1, 0x78, kReturn});
    // The FDE: its length, the way back to the CIE, its code, and its rules.
    put(16, std::array<uint32_t, 2>{52, 20});
    put(24, std::array<uint64_t, 2>{address_of(code.data()), code.size()});
    size_t end = 40;
    for (const Rules& rule : rules) {
      for (const uint8_t byte : rule) bytes_[end++] = byte;
    }
    __register_frame(bytes_.data());
  }
  UnwindTable(const UnwindTable&) = delete;
  UnwindTable& operator=(const UnwindTable&) = delete;
  ~UnwindTable() { __deregister_frame(bytes_.data()); }

 private:
  alignas(8) std::array<uint8_t, 80> bytes_ = {};
};

class GeneratedCode : public testing::Test {
 protected:
  static constexpr int kNone = -1;

  // Walks from a call that is the last instruction of the code. Returns the index of the stack word
  // in which the walk found the caller. The frame pointer is given from the stack pointer.
  int find_caller(const std::vector<Rules>& rules, int64_t frame_pointer_words = 4) {
    const UnwindTable table(code_, rules);
    std::array<void*, 128> stack;
    for (size_t i = 0; i < stack.size(); ++i) stack[i] = pointer_to(4096 + i);
    const uintptr_t bottom = address_of(&stack);
    std::array<void*, 2> found = {};
    const CallSite site = {
        code_.data() + code_.size(), bottom,
        static_cast<uintptr_t>(static_cast<int64_t>(bottom) + (8 * frame_pointer_words))};
    if (unwinder_->unwind(site, found) < 2) return kNone;
    return static_cast<int>(address_of(found[1]) - 4096);
  }

  int find_caller_anew(const std::vector<Rules>& rules, int64_t frame_pointer_words = 4) {
    unwinder_->forget_rules();
    return find_caller(rules, frame_pointer_words);
  }

 private:
  const std::unique_ptr<QuickUnwinder> unwinder_ = std::make_unique<QuickUnwinder>();
  alignas(16) std::array<char, 16> code_ = {};
};

TEST_F(GeneratedCode, UsualRulesAreFollowed) {
  EXPECT_EQ(find_caller_anew({top_at(kSp, 1), saved(kReturn, 1)}), 0);
  EXPECT_EQ(find_caller_anew({top_at(kSp, 6), saved(kReturn, 1)}), 5);
  EXPECT_EQ(find_caller_anew({top_at(kSp, 6), saved(kReturn, 1), saved(kFp, 2)}), 5);
  EXPECT_EQ(find_caller_anew({top_at(kFp, 3), saved(kReturn, 1), saved(kFp, 2)}), 6);
}

TEST_F(GeneratedCode, AnUnusualRuleEndsTheWalk) {
  const std::vector<std::vector<Rules>> unusual = {
      {top_at(kSp, 6)},
      {top_at(3, 6), saved(kReturn, 1)},
      {top_at(kSp, 6), copied(kReturn, 3)},
      {top_at(kSp, 6), saved(kReturn, 1), copied(kFp, 3)},
      {top_at(kSp, 6), saved(kReturn, 3), saved(kFp, 2)},
      {top_at(kSp, (1 << 23) + 6), saved(kReturn, 1)},
      {top_at(kSp, 6), saved(kReturn, 1), saved(kFp, 128 + 2)}};
  for (size_t i = 0; i < unusual.size(); ++i) EXPECT_EQ(find_caller_anew(unusual[i]), kNone) << i;
}

TEST_F(GeneratedCode, AWildFramePointerEndsTheWalk) {
  for (const int64_t words : {int64_t{-2}, int64_t{-1000}, int64_t{1} << 24, int64_t{1} << 40})
    EXPECT_EQ(find_caller({top_at(kFp, 2), saved(kReturn, 1), saved(kFp, 2)}, words), kNone);
}

TEST_F(GeneratedCode, RulesAreCachedUntilTheyAreForgotten) {
  EXPECT_EQ(find_caller({top_at(kSp, 4), saved(kReturn, 1)}), 3);
  EXPECT_EQ(find_caller({top_at(kSp, 8), saved(kReturn, 1)}), 3);
  EXPECT_EQ(find_caller_anew({top_at(kSp, 8), saved(kReturn, 1)}), 7);
}

}  // namespace
}  // namespace tensan::checker
