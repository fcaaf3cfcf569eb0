#include "tensan/checker/core/symbol_table.h"

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <vector>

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

}  // namespace
}  // namespace tensan::checker
