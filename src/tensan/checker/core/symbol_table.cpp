#include "tensan/checker/core/symbol_table.h"

#include <elf.h>

#include <algorithm>

#include "tensan/base/memory.h"

namespace tensan::checker {
namespace {

// Empty if the range is not within the file.
template <class T>
std::span<const T> array_in(std::span<const std::byte> file, uint64_t offset, uint64_t size_bytes) {
  if (offset > file.size() || size_bytes > file.size() - offset || offset % alignof(T) != 0)
    return {};
  return {reinterpret_cast<const T*>(file.data() + offset), size_bytes / sizeof(T)};
}

uintptr_t end_of(const SymbolTable::Variable& variable) {
  return variable.start + variable.size_bytes;
}

}  // namespace

SymbolTable::SymbolTable(std::span<const std::byte> file) {
  const auto header = array_in<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  if (header.empty()) return;
  const auto sections =
      array_in<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  auto table = std::ranges::find(sections, uint32_t{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  if (table == sections.end())
    table = std::ranges::find(sections, uint32_t{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return;
  const auto symbols = array_in<Elf64_Sym>(file, table->sh_offset, table->sh_size);
  const Elf64_Shdr& name_section = sections[table->sh_link];
  const auto names = array_in<char>(file, name_section.sh_offset, name_section.sh_size);
  if (names.empty() || names.back() != '\0') return;

  const auto is_variable = [&](const Elf64_Sym& symbol) {
    return ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
           symbol.st_shndx < SHN_LORESERVE && symbol.st_size > 0 &&
           symbol.st_size <= UINTPTR_MAX - symbol.st_value && symbol.st_name < names.size();
  };
  const auto most = static_cast<size_t>(std::ranges::count_if(symbols, is_variable));
  auto* const all = static_cast<Variable*>(internal::map_zeros(most * sizeof(Variable)));
  if (all == nullptr) return;
  size_t count = 0;
  for (const Elf64_Sym& symbol : symbols) {
    if (is_variable(symbol))
      all[count++] = {symbol.st_value, symbol.st_size, &names[symbol.st_name]};
  }
  std::sort(all, all + count, [](const Variable& a, const Variable& b) {
    return a.start != b.start ? a.start < b.start : a.size_bytes > b.size_bytes;
  });
  size_t kept = 0;
  for (const Variable& variable : std::span(all, count)) {
    if (kept == 0 || end_of(variable) > end_of(all[kept - 1])) all[kept++] = variable;
  }
  variables_ = {all, kept};
}

std::optional<SymbolTable::Variable> SymbolTable::around(uintptr_t address) const {
  const auto next = std::ranges::upper_bound(variables_, address, {}, &Variable::start);
  if (next == variables_.begin() || address >= end_of(next[-1])) return std::nullopt;
  return next[-1];
}

}  // namespace tensan::checker
