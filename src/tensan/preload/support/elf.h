// A loaded executable or library, read from memory. Nothing here takes a lock or allocates.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace tensan::preload {

class Module {
 public:
  // The one that holds the address. It converts to false if none does.
  explicit Module(const void* address);

  static Module own();

  explicit operator bool() const { return map_ != nullptr; }
  bool operator==(const Module& other) const { return map_ == other.map_; }

  bool contains(const void* address) const { return address >= begin_ && address < end_; }
  const void* begin() const { return begin_; }
  const void* end() const { return end_; }

  // As it was loaded. The program's is empty.
  const char* path() const { return map_->l_name; }
  bool is_program() const { return path()[0] == '\0'; }
  bool was_loaded_before(const Module& other) const;

  // The function that it exports under this name, or null.
  void* find(std::string_view name) const;

  template <class Function>
  bool find(std::string_view name, Function*& function) const {
    function = reinterpret_cast<Function*>(find(name));
    return function != nullptr;
  }

  // Whether it lists the library among its dependencies.
  bool needs(const Module& library) const;

  // Calls `visit(name, slot)` for each place where it holds another module's address.
  template <class Visit>
  void for_each_import(const Visit& visit) const {
    const Tables tables = read_tables();
    for (const std::span<const Elf64_Rela> relocations :
         {tables.relocations, tables.call_relocations}) {
      for (const Elf64_Rela& relocation : relocations) {
        const Elf64_Sym& symbol = tables.symbols[ELF64_R_SYM(relocation.r_info)];
        if (symbol.st_name == 0 || symbol.st_shndx != SHN_UNDEF || relocation.r_addend != 0)
          continue;
        visit(tables.strings + symbol.st_name, at<void*>(map_->l_addr + relocation.r_offset));
      }
    }
  }

 private:
  struct Tables {
    const char* strings = nullptr;
    const Elf64_Sym* symbols = nullptr;
    const uint32_t* gnu_hash = nullptr;
    const uint32_t* old_hash = nullptr;
    const char* soname = nullptr;
    std::span<const Elf64_Rela> relocations;  // Without those that name no symbol.
    std::span<const Elf64_Rela> call_relocations;
  };

  template <class T>
  static T* at(uintptr_t address) {
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  Tables read_tables() const;

  const link_map* map_ = nullptr;
  const void* begin_ = nullptr;
  const void* end_ = nullptr;
};

}  // namespace tensan::preload
