// Finds the executable or shared library that contains an address.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace tensan::internal {

// A place in an executable or a shared library.
struct ModulePlace {
  const char* path;  // Valid while the module is loaded.
  uintptr_t offset;  // The address in the file's own terms, as addr2line takes it.
  bool is_program;
};

// Async-signal-safe from glibc 2.35; before that it takes the loader's lock.
std::optional<ModulePlace> find_module(uintptr_t address) noexcept;

// The path that the file mapped at `address` has now, followed by " (deleted)" if it has none.
// It is empty if unknown, and lies in `buffer`. Async-signal-safe.
std::string_view find_mapped_file(uintptr_t address, std::span<char> buffer) noexcept;

}  // namespace tensan::internal
