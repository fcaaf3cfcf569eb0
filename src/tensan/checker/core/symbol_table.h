#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace tensan::checker {

// The global and static variables of an ELF file, by address. It does not call malloc, and its
// memory is never freed.
class SymbolTable {
 public:
  struct Variable {
    uintptr_t start;  // As the file has it, before the loader's offset is added.
    size_t size_bytes;
    const char* name;
  };

  SymbolTable() = default;

  // `file` is the whole file, and must stay mapped. The table is empty if the file is malformed.
  // A stripped file still names the variables that it exports.
  explicit SymbolTable(std::span<const std::byte> file);

  // Of variables that overlap, such as aliases, this gives the one that ends last.
  std::optional<Variable> around(uintptr_t address) const;

 private:
  std::span<Variable> variables_;  // Each starts and ends after the one before.
};

}  // namespace tensan::checker
