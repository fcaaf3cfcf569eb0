#include "tensan/checker/core/symbol_table.h"

#include <elf.h>
#include <gtest/gtest.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <functional>
#include <iterator>
#include <vector>

#include "tests/support/failing_calls.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

std::vector<char> bytes_of_library() {
  std::ifstream file(GNU_SYMBOLS, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::optional<SymbolTable::Variable> find_table_of_ten(const SymbolTable& table) {
  for (uintptr_t address = 0; address < (1 << 20); address += 8) {
    const auto variable = table.around(address);
    if (variable && std::string_view(variable->name) == "table_of_ten") return variable;
  }
  return std::nullopt;
}

TEST(SymbolTable, GivesAVariablesBounds) {
  const std::vector<char> file = bytes_of_library();
  const SymbolTable table(std::as_bytes(std::span(file)));
  const auto variable = find_table_of_ten(table).value_or(SymbolTable::Variable{});
  ASSERT_EQ(variable.size_bytes, 80);
  const auto start_around = [&](uintptr_t address) {
    return table.around(address).value_or(SymbolTable::Variable{}).start;
  };
  EXPECT_EQ(start_around(variable.start + 79), variable.start);
  EXPECT_NE(start_around(variable.start + 80), variable.start);
  EXPECT_NE(start_around(variable.start - 1), variable.start);
}

TEST(SymbolTable, IsEmptyIfTheFileIsCutShort) {
  const std::vector<char> file = bytes_of_library();
  for (const size_t size : {size_t{0}, size_t{10}, size_t{64}, file.size() / 2, file.size() - 1}) {
    const std::vector<char> part(file.data(), file.data() + size);
    EXPECT_FALSE(find_table_of_ten(SymbolTable(std::as_bytes(std::span(part))))) << size;
  }
}

// The smallest file that has symbols. Its names are its last bytes.
struct SmallFile {
  static constexpr size_t kSymbols = 300;

  SmallFile() {
    header.e_shoff = offsetof(SmallFile, sections);
    header.e_shnum = std::tuple_size_v<decltype(sections)>;
    table().sh_type = SHT_SYMTAB;
    table().sh_offset = offsetof(SmallFile, symbols);
    table().sh_size = sizeof symbols;
    table().sh_link = 2;
    sections[2].sh_offset = offsetof(SmallFile, names);
    sections[2].sh_size = sizeof names;
  }

  static Elf64_Sym variable(uint64_t start, uint64_t size_bytes) {
    return {1, ELF64_ST_INFO(STB_LOCAL, STT_OBJECT), 0, 1, start, size_bytes};
  }

  Elf64_Shdr& table() { return sections[1]; }
  SymbolTable read() const { return SymbolTable(std::as_bytes(std::span(this, 1))); }

  Elf64_Ehdr header = {};
  std::array<Elf64_Shdr, 3> sections = {};
  std::array<Elf64_Sym, kSymbols> symbols = {};
  std::array<char, 8> names = {"\0name"};
};

TEST(SymbolTable, OfTheVariablesAtAnAddressGivesTheOneThatEndsLast) {
  test::for_each_seed(20, [](test::Random& random) {
    constexpr uint64_t kAddresses = 2000;
    SmallFile file;
    const std::span used = std::span(file.symbols).last(SmallFile::kSymbols >> random.below(6));
    for (Elf64_Sym& symbol : used)
      symbol = SmallFile::variable(random.below(kAddresses / 4) * 4, 1 + random.below(12));
    const SymbolTable table = file.read();
    for (uint64_t address = 0; address < kAddresses + 20; ++address) {
      uint64_t end = 0;
      for (const Elf64_Sym& symbol : used) {
        if (address - symbol.st_value < symbol.st_size)
          end = std::max(end, symbol.st_value + symbol.st_size);
      }
      const auto found = table.around(address).value_or(SymbolTable::Variable{});
      ASSERT_EQ(found.start + found.size_bytes, end) << address;
    }
  });
}

TEST(SymbolTable, PassesOverWhatIsMalformedOrIsNoVariable) {
  using Change = std::function<void(SmallFile&)>;
  const auto is_found_after = [](const Change& change) {
    SmallFile file;
    file.symbols[0] = SmallFile::variable(100, 1);
    change(file);
    return file.read().around(100).has_value();
  };
  for (size_t i = 0;
       const Change& harmless : std::initializer_list<Change>{
           [](SmallFile& /*file*/) {}, [](SmallFile& file) { file.table().sh_type = SHT_DYNSYM; },
           [](SmallFile& file) { file.sections[0].sh_type = SHT_DYNSYM; },
           [](SmallFile& file) { file.symbols[0].st_name = 7; },
           [](SmallFile& file) { file.symbols[0].st_size = UINT64_MAX - 100; }}) {
    EXPECT_TRUE(is_found_after(harmless)) << i++;
  }
  for (size_t i = 0;
       const Change& harmful : std::initializer_list<Change>{
           [](SmallFile& file) { file.header.e_shoff = sizeof file + 8; },
           [](SmallFile& file) { file.header.e_shnum = 2; },
           [](SmallFile& file) { file.table().sh_type = SHT_PROGBITS; },
           [](SmallFile& file) { file.table().sh_offset += 1; },
           [](SmallFile& file) { file.sections[2].sh_size = 0; },
           [](SmallFile& file) { file.sections[2].sh_size += 1; },
           [](SmallFile& file) { file.names.back() = 'x'; },
           [](SmallFile& file) { file.symbols[0].st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC); },
           [](SmallFile& file) { file.symbols[0].st_shndx = SHN_UNDEF; },
           [](SmallFile& file) { file.symbols[0].st_shndx = SHN_LORESERVE; },
           [](SmallFile& file) { file.symbols[0].st_name = 8; },
           [](SmallFile& file) { file.symbols[0].st_size = UINT64_MAX - 99; }}) {
    EXPECT_FALSE(is_found_after(harmful)) << i++;
  }
  const test::FailingCalls failing("mmap", {.error = ENOMEM});
  EXPECT_FALSE(is_found_after([](SmallFile& /*file*/) {}));
}

}  // namespace
}  // namespace tensan::checker
