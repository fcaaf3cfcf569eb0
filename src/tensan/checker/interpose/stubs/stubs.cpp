#include "tensan/checker/interpose/stubs/stubs.h"

#include "tensan/checker/core/elf.h"

namespace tensan::checker {
namespace {

constexpr size_t kStubBytes = TENSAN_STUB_BYTES;

#define TENSAN_DECORATION(number, prefix, fortran_suffix, c_suffix, unused) \
  Decoration{#prefix, #fortran_suffix, #c_suffix},
constexpr std::array kDecorations = {TENSAN_DECORATIONS(TENSAN_DECORATION, 0)};
static_assert(kDecorations.size() == TENSAN_DECORATION_COUNT);

#define TENSAN_OPENMP_NAME(number, name) #name,
constexpr std::array kOpenMpNames = {TENSAN_OPENMP_ENTRIES(TENSAN_OPENMP_NAME)};

}  // namespace

std::string Decoration::apply(std::string_view routine, contracts::Interface interface) const {
  std::string name(prefix);
  if (interface == contracts::Interface::kFortran)
    return name.append(routine).append(fortran_suffix);
  return name.append(symbol_name(routine, interface)).append(c_suffix);
}

std::span<const Decoration> decorations() { return kDecorations; }

BlasStub blas_stub(uint32_t stub) {
  const uint32_t number = stub - kFirstBlasStub;
  return {contracts::entry_points()[number / kDecorations.size()],
          kDecorations[number % kDecorations.size()]};
}

std::string stub_name(uint32_t stub) {
  if (stub == kPoolStub) return "exec_blas";
  if (stub < kPoolStub) return kOpenMpNames[stub - kFirstOpenMpStub];
  const auto [point, decoration] = blas_stub(stub);
  return decoration.apply(contracts::routines()[point.routine].name.view(), point.interface);
}

bool is_stub(const void* address) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(tensan_stubs);
  const size_t count = kFirstBlasStub + (kDecorations.size() * contracts::entry_points().size());
  return offset != 0 && offset < count * kStubBytes;
}

std::optional<uint32_t> stub_named(std::string_view name) {
  const auto* const address = static_cast<const char*>(Module::own().find(name));
  if (!is_stub(address)) return std::nullopt;
  return static_cast<uint32_t>(static_cast<size_t>(address - tensan_stubs) / kStubBytes);
}

void* stub_address(uint32_t stub) { return tensan_stubs + (stub * kStubBytes); }

}  // namespace tensan::checker
