// The BLAS, LAPACK and OpenMP symbols that this library exports. Each is a numbered stub that leads
// to dispatch(), with the caller's arguments untouched. x86-64 only.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "tensan/contracts/signature.h"
#include "tensan/preload/core/saved_call.h"
#include "tensan/preload/support/interpose.h"

namespace tensan::preload {

// Returns a function for the stub to jump to, or null if the call has been made.
extern "C" void* tensan_dispatch(uint32_t stub, SavedCall& call);

// Calls `target` with the saved arguments, and stores its results.
extern "C" void tensan_forward(void* target, SavedCall& call, size_t stack_words);

// The ways in which builds of a library rename its symbols.
struct Decoration {
  std::string_view prefix;
  std::string_view fortran_suffix;
  std::string_view c_suffix;

  bool has_wide_integers() const { return !c_suffix.empty(); }
  std::string apply(std::string_view routine, contracts::Interface interface) const;
};
std::span<const Decoration> decorations();

// Stubs are numbered in this order: dlsym, OpenMP's, the pinned ones, and then each entry point in
// each decoration. A pinned stub has no name, and leads to one definition whoever calls it.
inline constexpr uint32_t kDlsymStub = 0;
inline constexpr uint32_t kFirstOpenMpStub = 1;
inline constexpr uint32_t kUncheckedStub = 29;  // These two are only ever pinned.
inline constexpr uint32_t kXerblaStub = 30;
inline constexpr uint32_t kPoolStub = 31;  // exec_blas, by which OpenBLAS gives its threads work.
inline constexpr uint32_t kFirstPinnedStub = 32;
inline constexpr uint32_t kFirstBlasStub = 8192;
inline constexpr uint32_t kMostStubs = 40960;

struct BlasStub {
  const contracts::EntryPoint& entry_point;
  const Decoration& decoration;
};
BlasStub blas_stub(uint32_t stub);

// For any but dlsym's and the pinned ones.
std::string stub_name(uint32_t stub);
std::optional<uint32_t> stub_named(std::string_view name);

void* stub_address(uint32_t stub);
bool is_stub(const void* address);  // Other than dlsym's.

}  // namespace tensan::preload
