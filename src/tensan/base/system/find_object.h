#pragma once

// Declares glibc's _dl_find_object, which finds the module at an address without taking a lock.
//
// It came with glibc 2.35. A portable toolchain, such as conda-forge's, builds against an older
// glibc than the one that its programs run with. There the declaration is weak, so the loader binds
// it if the running glibc has it.

#include <dlfcn.h>
#include <link.h>

#if !__GLIBC_PREREQ(2, 35)
#include <array>
#include <cstdint>

// glibc's layout on x86-64 and aarch64.
struct dl_find_object {
  uint64_t dlfo_flags;
  void* dlfo_map_start;
  void* dlfo_map_end;
  link_map* dlfo_link_map;
  void* dlfo_eh_frame;
  std::array<uint64_t, 7> reserved;
};

extern "C" [[gnu::weak, gnu::visibility("default")]] int _dl_find_object(
    void* address, dl_find_object* result) noexcept;
#endif

namespace tensan::internal {

// Whether the running glibc has _dl_find_object.
inline bool has_dl_find_object() noexcept {
#if __GLIBC_PREREQ(2, 35)
  return true;
#else
  return &_dl_find_object != nullptr;
#endif
}

}  // namespace tensan::internal
