#pragma once

#include <cstdint>
#include <optional>

namespace tensan::internal {

// A place in an executable or a shared library.
struct ModulePlace {
  const char* path;  // Valid while the module is loaded.
  uintptr_t offset;  // The address in the file's own terms, as addr2line takes it.
};

// Async-signal-safe from glibc 2.35; before that it takes the loader's lock.
std::optional<ModulePlace> find_module(uintptr_t address) noexcept;

}  // namespace tensan::internal
