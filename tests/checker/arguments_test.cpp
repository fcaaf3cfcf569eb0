#include "tensan/checker/core/arguments.h"

#include <gtest/gtest.h>

#include <bit>
#include <cctype>
#include <deque>
#include <set>
#include <vector>

#include "tensan/checker/core/cached_verdict.h"
#include "tensan/checker/core/call_traits.h"
#include "tensan/contracts/contract.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

using contracts::Interface;
using contracts::Parameter;
using contracts::Role;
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
  std::array<uint64_t, 2 * contracts::kMostArguments> stack = {};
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

  for (const uint64_t illegal_layout : {100U, 103U, 0x10000U + 102}) {
    raw.saved.integers[0] = illegal_layout;
    EXPECT_FALSE(reader.read(raw.saved, reader.read_scalars(raw.saved), call));
  }
}

void add_gemm(CallTraits& set, const char* routine, uint64_t transa, uint64_t m, uint64_t n) {
  const contracts::Signature signature = signature_of(routine, Interface::kCblas);
  const ArgumentReader reader(signature, /*can_conjugate=*/false);
  CallOnStack raw;
  raw.pass({102, transa, 111, m, n, 5, 0xa000, 9, 0xb000, 9, 0xc000, 9});
  contracts::Call call(signature);
  EXPECT_TRUE(reader.read(raw.saved, reader.read_scalars(raw.saved), call));
  set.add(call);
}

std::set<uint32_t> traits_of(const char* routine, uint64_t transa, uint64_t m, uint64_t n) {
  CallTraits set;
  add_gemm(set, routine, transa, m, n);
  std::array<uint32_t, CallTraits::kCapacity> traits = {};
  const std::span taken = std::span(traits).first(set.take(traits));
  EXPECT_EQ(set.take(traits), 0);
  return {taken.begin(), taken.end()};
}

TEST(CallTraits, TellCallsApartByRoutineOptionsShapeAndClassOfSize) {
  const std::set<uint32_t> usual = traits_of("dgemm", 111, 3, 4);
  EXPECT_EQ(traits_of("dgemm", 111, 2, 8), usual);
  const std::set all = {usual,
                        traits_of("sgemm", 111, 3, 4),
                        traits_of("dgemm", 112, 3, 4),
                        traits_of("dgemm", 111, 4, 4),
                        traits_of("dgemm", 111, 5, 4),
                        traits_of("dgemm", 111, 1, 4),
                        traits_of("dgemm", 111, 0, 4)};
  EXPECT_EQ(all.size(), 7);
  EXPECT_EQ(traits_of("dgemm", 111, 9, 2), traits_of("dgemm", 111, 3, 2));
  const auto with_rows = [](int64_t m) {
    return traits_of("dgemm", 111, static_cast<uint64_t>(m), 4);
  };
  EXPECT_EQ(with_rows(-1), with_rows(-9));
  EXPECT_NE(with_rows(-1), with_rows(0));
}

TEST(CallTraits, TellAllRoutinesApart) {
  CallTraits set;
  std::set<std::vector<uint32_t>> all;
  for (const contracts::Routine& routine : contracts::routines()) {
    const contracts::Signature signature = signature_of(routine.name.view(), Interface::kFortran);
    set.add(contracts::Call(signature));
    std::vector<uint32_t> traits(CallTraits::kCapacity);
    traits.resize(set.take(traits));
    EXPECT_TRUE(all.insert(traits).second) << routine.name.view();
  }
}

TEST(CallTraits, AreASetThatTakingEmpties) {
  CallTraits set;
  std::set<uint32_t> expected;
  for (const char* routine : {"sgemm", "dgemm", "dgemm"}) {
    for (const uint64_t transa : {111U, 112U, 113U}) {
      for (uint64_t sizes = 0; sizes < 16; ++sizes) {
        add_gemm(set, routine, transa, sizes / 4, sizes % 4);
        expected.merge(traits_of(routine, transa, sizes / 4, sizes % 4));
      }
    }
  }
  // For each routine: three classes of each of m and n, one of k, and three shapes for each option.
  EXPECT_EQ(expected.size(), 2 * (3 + 3 + 1 + 9));
  EXPECT_FALSE(set.is_wanted());
  std::array<uint32_t, CallTraits::kCapacity> traits = {};
  EXPECT_EQ(std::multiset(traits.begin(), traits.begin() + set.take(traits)),
            std::multiset(expected.begin(), expected.end()));
  EXPECT_TRUE(set.is_wanted());

  add_gemm(set, "dgemm", 111, 3, 4);
  EXPECT_EQ(set.take(std::span(traits).first(2)), 2);
  EXPECT_EQ(set.take(traits), 0);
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

// A scalar as the program has it, and what the reader should make of it.
struct Value {
  uint64_t bits;
  int64_t meaning;
};

// The meaning of a number is 0, 1, or 2 for any other.
Value any_real(size_t bytes, test::Random& random) {
  const uint64_t one = bytes == 8 ? std::bit_cast<uint64_t>(1.0)
                                  : std::bit_cast<uint32_t>(1.0F) >> (bytes == 2 ? 16 : 0);
  const uint64_t sign = uint64_t{1} << ((8 * bytes) - 1);
  const std::array<Value, 10> values = {{{0, 0},
                                         {0, 0},
                                         {sign, 0},
                                         {one, 1},
                                         {one, 1},
                                         {one | sign, 2},
                                         {one + 1, 2},
                                         {1, 2},
                                         {sign / 2, 2},
                                         {sign - 1, 2}}};
  return values[random.below(values.size())];
}

// Passes random arguments to a routine as compiled code would, and remembers them.
class Caller {
 public:
  Caller(const contracts::Signature& signature, size_t group, test::Random& random)
      : signature_(signature), group_(group), random_(random) {
    for (const Parameter& parameter : signature.parameters()) {
      const bool is_argument = parameter.kind == Parameter::Kind::kArgument;
      const bool is_layout = parameter.kind == Parameter::Kind::kLayout;
      if (is_layout) is_row_major = random.below(2) == 0;
      const uint64_t layout = is_row_major ? contracts::kRowMajor : contracts::kColumnMajor;
      passed.push_back(is_argument ? pass_argument(parameter)
                                   : Passed{pass_word(is_layout ? layout : random.next()), 0});
    }
    for (size_t i = 0; i < signature.hidden_parameters(); ++i) pass_word(1);
  }

  size_t stack_words() const { return words_ - std::min(words_, SavedCall::kIntegerRegisters); }

  struct Passed {
    size_t place;
    int64_t meaning;
  };
  std::vector<Passed> passed;  // One for each parameter.
  bool is_row_major = false;
  CallOnStack raw;

 private:
  Passed pass_argument(const Parameter& parameter) {
    const contracts::Argument& argument = signature_.contract().arguments[parameter.argument];
    const size_t bytes = signature_.element_bytes(parameter.argument);
    if (argument.role >= Role::kResult) {
      const uint64_t address = random_.below(uint64_t{1} << 47);
      return {pass_word(address), static_cast<int64_t>(address)};
    }
    if (argument.role == Role::kNumber) return pass_number(argument, bytes, parameter.by_value);
    if (argument.role == Role::kLetter) {
      const std::string_view letters = argument.letters.view();
      const char letter = letters[random_.below(letters.size())];
      if (signature_.interface() != Interface::kCblas)
        return {pass({static_cast<uint64_t>(letter)}, 1, parameter.by_value), letter};
      const int enumerator = contracts::cblas_from_letter(argument.name.letters[0], letter);
      return {pass({static_cast<uint64_t>(enumerator)}, sizeof(int), parameter.by_value),
              enumerator != 0 ? letter : 0};
    }
    const size_t width = argument.role == Role::kCallback ? 8 : signature_.integer_bytes();
    const int64_t value = static_cast<int64_t>(random_.next()) >> (width == 8 ? 16 : 32);
    return {pass({static_cast<uint64_t>(value)}, width, parameter.by_value), value};
  }

  Passed pass_number(const contracts::Argument& argument, size_t bytes, bool by_value) {
    const bool is_complex = argument.element == contracts::Element::kScalar &&
                            contracts::is_complex(signature_.routine().precision);
    const size_t part_bytes = is_complex ? bytes / 2 : bytes;
    const Value real = any_real(part_bytes, random_);
    const Value imaginary = is_complex ? any_real(part_bytes, random_) : Value{0, 0};
    const int64_t meaning = imaginary.meaning == 0 ? real.meaning : 2;
    std::vector<uint64_t> parts = {real.bits};
    if (is_complex) parts.push_back(imaginary.bits);
    // In C, a bfloat16 is an integer.
    if (!by_value || part_bytes == 2) return {pass(parts, part_bytes, by_value), meaning};

    if (is_complex && part_bytes == 4 && internal::arch::kPacksComplexFloat)
      parts = {real.bits | (imaginary.bits << 32)};
    const size_t place = SavedCall::kIntegerRegisters + floats_;
    for (const uint64_t part : parts) raw.saved.floats.at(floats_++) = part;
    return {place, meaning};
  }

  // Junk fills the rest of a register, and the entries of a list for other groups.
  size_t pass(const std::vector<uint64_t>& parts, size_t part_bytes, bool by_value) {
    const size_t entry_bytes = parts.size() * part_bytes;
    std::vector<char>& list = lists_.emplace_back((group_ * entry_bytes) + entry_bytes + 8, 'j');
    char* const entry = list.data() + (by_value ? 0 : group_ * entry_bytes);
    for (size_t i = 0; i < parts.size(); ++i)
      std::memcpy(entry + (i * part_bytes), &parts[i], part_bytes);
    return pass_word(by_value ? load<uint64_t>(entry) : address_of(list.data()));
  }

  size_t pass_word(uint64_t word) {
    if (words_ < SavedCall::kIntegerRegisters) {
      raw.saved.integers[words_] = word;
      return words_++;
    }
    const size_t on_stack = words_++ - SavedCall::kIntegerRegisters;
    raw.stack.at(on_stack) = word;
    return SavedCall::kFirstOnStack + on_stack;
  }

  const contracts::Signature& signature_;
  const size_t group_;
  test::Random& random_;
  size_t words_ = 0;
  size_t floats_ = 0;
  std::deque<std::vector<char>> lists_;
};

void expect_to_read_back(const contracts::Signature& signature, test::Random& random) {
  const bool has_groups = signature.routine().batching == contracts::Batching::kGroups;
  const size_t group = has_groups ? 1 + random.below(2) : 0;
  const Caller caller(signature, group, random);
  const ArgumentReader reader(signature, /*can_conjugate=*/false);
  contracts::Call call(signature);
  ASSERT_TRUE(reader.read(caller.raw.saved, reader.read_scalars(caller.raw.saved, group), call));
  EXPECT_EQ(call.is_row_major(), caller.is_row_major);
  EXPECT_EQ(reader.stack_words(), caller.stack_words());
  for (size_t number = 0; number < caller.passed.size(); ++number) {
    const auto [place, meaning] = caller.passed[number];
    const auto [argument, by_value, kind] = signature.parameters()[number];
    EXPECT_EQ(reader.place_of_parameter(number), place);
    if (kind != Parameter::Kind::kArgument) continue;
    const bool is_address = call.argument(argument).role >= Role::kResult;
    const auto address = static_cast<int64_t>(address_of(call.address(argument)));
    EXPECT_EQ(reader.place_of_argument(argument), place);
    EXPECT_EQ(is_address ? address : call.value(argument), meaning) << "parameter " << number;
    if (is_address) {
      EXPECT_EQ(reader.entry_bytes(argument), sizeof(void*));
    }
  }
}

TEST(ArgumentReader, ReadsBackWhatACallerPassesToAnyRoutine) {
  test::for_each_seed(4, [](test::Random& random) {
    for (const auto [index, interface] : contracts::entry_points()) {
      const contracts::Routine& routine = contracts::routines()[index];
      SCOPED_TRACE(contracts::symbol_name(routine.name.view(), interface));
      const size_t integer_bytes = random.below(2) == 0 ? 4 : 8;
      expect_to_read_back({routine, routine.contract(), interface, integer_bytes}, random);
      if (HasFailure()) return;
    }
  });
}

// What the reader makes of a letter that is given for a Fortran routine's argument.
int64_t read_letter(std::string_view routine, std::string_view name, char given,
                    bool can_conjugate = false) {
  const contracts::Signature signature = signature_of(routine, Interface::kFortran);
  const ArgumentReader reader(signature, can_conjugate);
  contracts::Call call(signature);
  CallOnStack raw;
  raw.saved.set_pointer(reader.place_of_argument(call.index_of(name)), &given);
  reader.read(raw.saved, reader.read_scalars(raw.saved), call);
  return call.value(call.index_of(name));
}

TEST(ArgumentReader, IgnoresTheCaseOfLettersAndChangesNothingElse) {
  for (int code = 0; code < 256; ++code)
    EXPECT_EQ(read_letter("dgemm", "transa", static_cast<char>(code)), std::toupper(code));
}

TEST(ArgumentReader, TakesConjugationAloneAsNoTranspositionInOpenBlas) {
  EXPECT_EQ(read_letter("zgemm", "transa", 'r', /*can_conjugate=*/true), 'N');
  EXPECT_EQ(read_letter("zgemm", "transa", 'T', /*can_conjugate=*/true), 'T');
  EXPECT_EQ(read_letter("ztrmm", "side", 'R', /*can_conjugate=*/true), 'R');
  EXPECT_EQ(read_letter("zgetrs", "trans", 'R', /*can_conjugate=*/true), 'R');

  const contracts::Signature signature = signature_of("zgemv", Interface::kCblas);
  const ArgumentReader reader(signature, /*can_conjugate=*/true);
  CallOnStack raw;
  raw.pass({102, /*CblasConjNoTrans=*/114});
  contracts::Call call(signature);
  ASSERT_TRUE(reader.read(raw.saved, reader.read_scalars(raw.saved), call));
  EXPECT_EQ(call.value(call.index_of("trans")), 'N');
}

TEST(CachedVerdict, PassesOnlyACallWhoseArraysAreWholeAndApart) {
  CachedVerdict cached_verdict;
  cached_verdict.add_argument(0, /*size_bytes=*/100, /*is_array=*/true, /*is_written=*/false);
  cached_verdict.add_argument(1, /*size_bytes=*/100, /*is_array=*/true, /*is_written=*/true);
  const auto try_with = [&](uint64_t input, uint64_t output, Room room) {
    CallOnStack raw;
    raw.pass({input, output});
    return cached_verdict.try_to_pass(raw.saved, [&](const void*, int64_t, bool) { return room; });
  };
  EXPECT_EQ(try_with(1000, 1100, {Room::State::kLive, 100}), 0);
  EXPECT_EQ(try_with(1000, 1100, {}), 2);
  EXPECT_EQ(try_with(1000, 1100, {Room::State::kLive, 99}), std::nullopt);
  EXPECT_EQ(try_with(1000, 1100, {Room::State::kFreed, 0}), std::nullopt);
  EXPECT_EQ(try_with(1000, 1099, {Room::State::kLive, 100}), std::nullopt);
  EXPECT_EQ(try_with(0, 1100, {}), std::nullopt);
}

}  // namespace
}  // namespace tensan::checker
