#include "tensan/checker/core/elf.h"

#include <unistd.h>

#include <array>

#include "tensan/base/system/find_object.h"
#include "tensan/base/text/scan.h"
#include "tensan/base/text/writer.h"

namespace tensan::checker {
namespace {

// A plain loop: strcmp may be a sanitizer's interceptor, and this runs before the
// sanitizer is ready.
bool equal(const char* text, std::string_view name) {
  for (const char letter : name) {
    if (*text++ != letter) return false;
  }
  return *text == '\0';
}

// Not inlined, since the writer's buffer would enlarge a frame on the program's own stack.
[[noreturn, gnu::noinline]] void refuse_old_glibc() {
  internal::FileWriter(STDERR_FILENO).write("tensan: the checker needs glibc 2.35 or later\n");
  _exit(2);
}

}  // namespace

uint32_t ExportFilter::hash(std::string_view name) {
  uint32_t hash = 5381;
  for (const char letter : name)
    hash = static_cast<uint32_t>((uint64_t{hash} * 33) + static_cast<unsigned char>(letter));
  return hash;
}

ExportFilter::ExportFilter(const uint32_t* table) {
  if (table == nullptr) return;
  words_ = {reinterpret_cast<const uint64_t*>(table + 4), table[2]};
  shift_ = table[3];
}

Module::Module(const void* address) {
  if (!internal::has_dl_find_object()) refuse_old_glibc();
  dl_find_object found;
  if (_dl_find_object(const_cast<void*>(address), &found) != 0) return;
  map_ = found.dlfo_link_map;
  begin_ = found.dlfo_map_start;
  end_ = found.dlfo_map_end;
}

Module Module::own() { return Module(reinterpret_cast<const void*>(&ExportFilter::hash)); }

bool Module::was_loaded_before(const Module& other) const {
  for (const link_map* map = other.map_->l_prev; map != nullptr; map = map->l_prev) {
    if (map == map_) return true;
  }
  return false;
}

std::span<const Elf64_Phdr> Module::segments() const {
  const auto* const file = static_cast<const Elf64_Ehdr*>(begin_);
  return {internal::pointer_to<const Elf64_Phdr>(internal::address_of(file) + file->e_phoff),
          file->e_phnum};
}

bool Module::is_sealed(const void* address) const {
  const auto page_of = [&](uintptr_t place) { return place / internal::page_bytes(); };
  const uintptr_t page = page_of(internal::address_of(address));
  return std::ranges::any_of(segments(), [&](const Elf64_Phdr& segment) {
    const uintptr_t start = map_->l_addr + segment.p_vaddr;
    return segment.p_type == PT_GNU_RELRO && page >= page_of(start) &&
           page < page_of(start + segment.p_memsz);
  });
}

Module::Tables Module::read_tables() const {
  std::array<uintptr_t, DT_JMPREL + 1> values = {};
  uintptr_t hash = 0;
  size_t relative_count = 0;
  for (const Elf64_Dyn* entry = map_->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag < std::ssize(values))
      values[static_cast<size_t>(entry->d_tag)] = entry->d_un.d_val;
    if (entry->d_tag == DT_GNU_HASH) hash = entry->d_un.d_ptr;
    if (entry->d_tag == DT_RELACOUNT) relative_count = entry->d_un.d_val;
  }
  // The loader has added the base address to these values, unless the dynamic section is read-only.
  const auto loaded = [&](uintptr_t value) {
    return value != 0 && value < map_->l_addr ? value + map_->l_addr : value;
  };
  const auto relocations = [&](size_t start, size_t size) {
    return std::span(internal::pointer_to<const Elf64_Rela>(loaded(values[start])),
                     values[size] / sizeof(Elf64_Rela));
  };
  const auto* const strings = internal::pointer_to<const char>(loaded(values[DT_STRTAB]));
  return {.strings = strings,
          .symbols = internal::pointer_to<const Elf64_Sym>(loaded(values[DT_SYMTAB])),
          .gnu_hash = internal::pointer_to<const uint32_t>(loaded(hash)),
          .old_hash = internal::pointer_to<const uint32_t>(loaded(values[DT_HASH])),
          .soname = strings + values[DT_SONAME],
          .relocations = relocations(DT_RELA, DT_RELASZ).subspan(relative_count),
          .call_relocations = relocations(DT_JMPREL, DT_PLTRELSZ)};
}

void* Module::find(std::string_view name) const {
  const Elf64_Sym* const symbol = find_symbol(name);
  return symbol != nullptr ? internal::pointer_to<void>(map_->l_addr + symbol->st_value) : nullptr;
}

size_t Module::size_of(std::string_view name) const {
  const Elf64_Sym* const symbol = find_symbol(name);
  return symbol != nullptr ? symbol->st_size : 0;
}

bool Module::defines_function(std::string_view name) const {
  const Elf64_Sym* const symbol = find_symbol(name);
  return symbol != nullptr && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

const Elf64_Sym* Module::find_symbol(std::string_view name) const {
  if (map_ == nullptr) return nullptr;
  const Tables tables = read_tables();
  const auto symbol_if_match = [&](uint32_t index) {
    const Elf64_Sym& symbol = tables.symbols[index];
    const bool matches = symbol.st_shndx != SHN_UNDEF &&
                         ELF64_ST_BIND(symbol.st_info) != STB_LOCAL &&
                         equal(tables.strings + symbol.st_name, name);
    return matches ? &symbol : nullptr;
  };
  if (tables.gnu_hash == nullptr) {
    for (uint32_t index = 0; tables.old_hash != nullptr && index < tables.old_hash[1]; ++index) {
      if (const Elf64_Sym* symbol = symbol_if_match(index)) return symbol;
    }
    return nullptr;
  }
  // The header has the number of buckets, the first hashed symbol, and the size and shift of the
  // Bloom filter that follows it.
  const uint32_t* const header = tables.gnu_hash;
  const uint32_t* const buckets = header + 4 + (2 * header[2]);
  const uint32_t hash = ExportFilter::hash(name);
  if (!ExportFilter(header).may_have(hash)) return nullptr;
  for (uint32_t index = buckets[hash % header[0]]; index != 0; ++index) {
    const uint32_t link = buckets[header[0] + index - header[1]];
    if (const Elf64_Sym* symbol = (link | 1) == (hash | 1) ? symbol_if_match(index) : nullptr)
      return symbol;
    if ((link & 1) != 0) break;
  }
  return nullptr;
}

std::string_view Module::soname() const {
  const std::string_view own = read_tables().soname;
  const std::string_view file = path();
  return !own.empty() ? own : internal::file_name(file);
}

bool Module::needs(const Module& library) const {
  const std::string_view wanted = library.soname();
  bool found = false;
  for_each_needed([&](const char* name) { found = found || internal::file_name(name) == wanted; });
  return found;
}

}  // namespace tensan::checker
