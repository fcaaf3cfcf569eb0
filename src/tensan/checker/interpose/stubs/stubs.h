// The BLAS, LAPACK and OpenMP symbols that this library exports. Each is a numbered stub that leads
// to tensan_dispatch, with the caller's arguments untouched.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "tensan/checker/interpose/arch/stub_table.h"
#include "tensan/checker/interpose/arch/trampolines.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/contracts/signature.h"

namespace tensan::checker {

// The ways in which builds of a library rename its symbols.
struct Decoration {
  std::string_view prefix;
  std::string_view fortran_suffix;
  std::string_view c_suffix;

  bool has_wide_integers() const { return !c_suffix.empty(); }
  std::string apply(std::string_view routine, contracts::Interface interface) const;
};
std::span<const Decoration> decorations();

// arch/stub_table.h gives their order. A pinned stub has no name, and leads to one definition
// whoever calls it.
inline constexpr uint32_t kDlsymStub = TENSAN_DLSYM_STUB;
inline constexpr uint32_t kFirstOpenMpStub = 1;
inline constexpr uint32_t kUncheckedStub = 29;  // These two are only ever pinned.
inline constexpr uint32_t kXerblaStub = 30;
// exec_blas, by which OpenBLAS gives its threads work.
inline constexpr uint32_t kPoolStub = TENSAN_POOL_STUB;
inline constexpr uint32_t kFirstPinnedStub = 32;
inline constexpr uint32_t kFirstBlasStub = TENSAN_FIRST_BLAS_STUB;
inline constexpr uint32_t kMostStubs = TENSAN_MOST_STUBS;

struct BlasStub {
  const contracts::EntryPoint& entry_point;
  const Decoration& decoration;
};
BlasStub blas_stub(uint32_t stub);

// Not for dlsym's stub, or for the pinned ones.
std::string stub_name(uint32_t stub);
std::optional<uint32_t> stub_named(std::string_view name);

void* stub_address(uint32_t stub);
bool is_stub(const void* address);  // False for dlsym's stub.

}  // namespace tensan::checker
