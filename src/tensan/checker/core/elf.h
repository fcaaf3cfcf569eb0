// A loaded executable or library, read from memory. Nothing here takes a lock or allocates.
#pragma once

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include "tensan/base/arch/processor.h"
#include "tensan/base/memory.h"

namespace tensan::checker {

// The Bloom filter of a module's exports. It rules a name out with one read.
class ExportFilter {
 public:
  static uint32_t hash(std::string_view name);

  // `table` is the module's GNU hash table. If it is null, no name is ruled out.
  explicit ExportFilter(const uint32_t* table);

  bool may_have(uint32_t hash) const {
    if (words_.empty()) return true;
    const uint64_t word = words_[hash / 64 % words_.size()];
    return ((word >> (hash % 64)) & (word >> ((hash >> shift_) % 64)) & 1) != 0;
  }

 private:
  std::span<const uint64_t> words_;
  uint32_t shift_ = 0;
};

class Module {
 public:
  // The module that contains the address. It converts to false if none does.
  explicit Module(const void* address);

  // The module that contains this code.
  static Module own();

  explicit operator bool() const { return map_ != nullptr; }
  bool operator==(const Module& other) const { return map_ == other.map_; }

  bool contains(const void* address) const { return address >= begin_ && address < end_; }
  const void* begin() const { return begin_; }
  const void* end() const { return end_; }

  // The path under which it was loaded. It is empty for the main program.
  const char* path() const { return map_->l_name; }
  uintptr_t load_offset() const { return map_->l_addr; }  // Added to the addresses in its file.
  bool is_program() const { return path()[0] == '\0'; }
  bool was_loaded_before(const Module& other) const;

  // What it exports under this name, or null.
  void* find(std::string_view name) const;
  size_t size_of(std::string_view name) const;
  bool defines_function(std::string_view name) const;
  ExportFilter export_filter() const { return ExportFilter(read_tables().gnu_hash); }

  // Whether the loader made this address's page read-only once it had filled it in (RELRO).
  bool is_sealed(const void* address) const;

  // Calls `visit(words)` for each segment that holds its initialised variables.
  template <class Visit>
  void for_each_data_segment(const Visit& visit) const {
    for (const Elf64_Phdr& segment : segments()) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
      const uintptr_t start = (map_->l_addr + segment.p_vaddr) / sizeof(void*) * sizeof(void*);
      visit(std::span(internal::pointer_to<const void* const>(start),
                      segment.p_filesz / sizeof(void*)));
    }
  }

  template <class Function>
  bool find(std::string_view name, Function*& function) const {
    function = reinterpret_cast<Function*>(find(name));
    return function != nullptr;
  }

  // The name by which other modules ask for it.
  std::string_view soname() const;

  // Calls `visit(soname)` for each library that it lists among its dependencies.
  template <class Visit>
  void for_each_needed(const Visit& visit) const {
    if (map_ == nullptr || map_->l_ld == nullptr) return;
    const char* const strings = read_tables().strings;
    for (const Elf64_Dyn* entry = map_->l_ld; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_NEEDED) visit(strings + entry->d_un.d_val);
    }
  }
  bool needs(const Module& library) const;

  // A slot, such as a GOT entry, in which the module holds the address of a symbol.
  struct Reference {
    const char* name;
    void** slot;
    // False if the module defines the symbol too, though another module's definition
    // may override that.
    bool is_import;
    bool is_weak;
    bool is_for_calls;  // If so, the program cannot see the address.
    bool is_variable;   // If not, the slot is in the GOT.
  };

  template <class Visit>
  void for_each_reference(const Visit& visit) const {
    const Tables tables = read_tables();
    for (const std::span<const Elf64_Rela> relocations :
         {tables.relocations, tables.call_relocations}) {
      for (const Elf64_Rela& relocation : relocations) {
        const Elf64_Sym& symbol = tables.symbols[ELF64_R_SYM(relocation.r_info)];
        const bool holds_address = std::ranges::count(internal::arch::kAddressRelocations,
                                                      ELF64_R_TYPE(relocation.r_info)) > 0;
        if (!holds_address || symbol.st_name == 0 || relocation.r_addend != 0) continue;
        visit(Reference{
            tables.strings + symbol.st_name,
            internal::pointer_to<void*>(map_->l_addr + relocation.r_offset),
            symbol.st_shndx == SHN_UNDEF, ELF64_ST_BIND(symbol.st_info) == STB_WEAK,
            relocations.data() == tables.call_relocations.data(),
            ELF64_R_TYPE(relocation.r_info) == internal::arch::kAddressRelocations.back()});
      }
    }
  }

  // Calls `visit(name, slot)` for each place where it holds another module's address.
  template <class Visit>
  void for_each_import(const Visit& visit) const {
    for_each_reference([&](const Reference& reference) {
      if (reference.is_import) visit(reference.name, reference.slot);
    });
  }

 private:
  struct Tables {
    const char* strings = nullptr;
    const Elf64_Sym* symbols = nullptr;
    const uint32_t* gnu_hash = nullptr;
    const uint32_t* old_hash = nullptr;
    const char* soname = nullptr;
    std::span<const Elf64_Rela> relocations;  // Without the relative ones, which name no symbol.
    std::span<const Elf64_Rela> call_relocations;
  };

  std::span<const Elf64_Phdr> segments() const;
  Tables read_tables() const;
  const Elf64_Sym* find_symbol(std::string_view name) const;

  const link_map* map_ = nullptr;
  const void* begin_ = nullptr;
  const void* end_ = nullptr;
};

inline bool is_c_library(const Module& module) {
  return module.find("gnu_get_libc_version") != nullptr;
}

}  // namespace tensan::checker
