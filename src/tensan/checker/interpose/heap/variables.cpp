#include "tensan/checker/interpose/heap/variables.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/module.h"
#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/runtime/other_stack.h"
#include "tensan/checker/interpose/runtime/own_memory.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {
namespace {

struct ModuleSymbols {
  const void* module;  // Where it begins.
  SymbolTable table;
  const ModuleSymbols* next;
};
constinit std::atomic<const ModuleSymbols*> known_modules{nullptr};

// Goes by /proc/self/maps, since the name that the module was loaded under may now be another
// file's.
std::span<const std::byte> map_file_of(const Module& module) {
  std::array<char, 2 * PATH_MAX> buffer;
  internal::FixedText<PATH_MAX> path;
  path.write(internal::find_mapped_file(address_of(module.begin()), buffer));
  const internal::Descriptor file(internal::sys::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file || internal::sys::fstat(file.get(), &status) != 0) return {};
  const auto size_bytes = static_cast<size_t>(status.st_size);
  void* const start =
      internal::sys::mmap(nullptr, size_bytes, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) return {};
  return {static_cast<const std::byte*>(start), size_bytes};
}

const SymbolTable& symbols_of(const Module& module) {
  for (const ModuleSymbols* each = known_modules; each != nullptr; each = each->next) {
    if (each->module == module.begin()) return each->table;
  }
  const OwnWork own_work;
  auto& added = make_permanent<ModuleSymbols>(module.begin(), SymbolTable(), known_modules.load());
  on_large_stack([&] { added.table = SymbolTable(map_file_of(module)); });
  while (!known_modules.compare_exchange_weak(added.next, &added)) {
  }
  return added.table;
}

}  // namespace

std::optional<SymbolTable::Variable> global_around(uintptr_t address) {
  const Module module(pointer_to(address));
  if (!module) return std::nullopt;
  std::optional<SymbolTable::Variable> found =
      symbols_of(module).around(address - module.load_offset());
  if (found) found->start += module.load_offset();
  return found;
}

void forget_globals() { known_modules = nullptr; }

[[gnu::noinline]] std::optional<size_t> bytes_left_in_frame(uintptr_t address) {
  CallSite site = TENSAN_CALL_SITE();
  if (address < site.stack_pointer || address >= end_of_stack(site.stack_pointer, pthread_self()))
    return std::nullopt;
  while (site.stack_pointer <= address) {
    if (quick_unwinder.step(site) == 0) return std::nullopt;
  }
  const uintptr_t end =
      site.stack_pointer - (internal::arch::kCallPushesReturnAddress ? sizeof(void*) : 0);
  return end - std::min(end, address);
}

}  // namespace tensan::checker
