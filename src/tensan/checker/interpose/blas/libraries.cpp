#include "tensan/checker/interpose/blas/libraries.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "tensan/base/text/writer.h"
#include "tensan/checker/interpose/runtime/loader.h"

namespace tensan::checker {
namespace {

using contracts::Interface;

bool imports_routines(const Module& library) {
  bool found = false;
  library.for_each_import([&](const char* symbol, void** /*slot*/) {
    found = found || stub_named(symbol).value_or(0) >= kFirstBlasStub;
  });
  return found;
}

// Finds a function in the library, or in the BLAS that it uses. Never in an unrelated library of
// the same process, which the program may not have begun to use.
template <class Function>
Function* find_function(const Module& library, const std::string& name) {
  void* found = library.find(name);
  if (found == nullptr && library) {
    found = imports_routines(library) ? find_in_scope(library, name.c_str())
                                      : find_among_dependencies(library, name.c_str());
  }
  return reinterpret_cast<Function*>(found);
}

template <class Function>
Function* find_openblas_function(const Module& library, const Decoration& decoration,
                                 std::string_view name) {
  return find_function<Function>(
      library, std::string(decoration.prefix).append(name).append(decoration.c_suffix));
}

}  // namespace

// Requires a routine in two precisions, since a program's own library may wrap or replace
// a single routine.
bool is_blas_library(const Module& module) {
  constexpr std::array kSigns = {
      std::pair("gemm", Interface::kFortran), std::pair("gemm", Interface::kCblas),
      std::pair("getrf", Interface::kFortran), std::pair("getrf", Interface::kLapacke),
      std::pair("latms", Interface::kFortran)};
  if (!module || module.is_program()) return false;
  for (const Decoration& decoration : decorations()) {
    for (const auto& sign : kSigns) {
      const auto defines = [&](const char* precision) {
        return module.find(decoration.apply(std::string(precision) + sign.first, sign.second)) !=
               nullptr;
      };
      if (defines("d") && defines("z")) return true;
    }
  }
  return false;
}

bool may_be_blas(const Module& module, const BlasStub& stub) {
  const bool is_plain_name =
      stub.entry_point.interface == Interface::kFortran && &stub.decoration == decorations().data();
  if (!is_plain_name || module.find("lsame_") != nullptr || module.find("dgemm_") != nullptr ||
      is_blas_library(module))
    return true;
  const char* const preloaded = std::getenv("LD_PRELOAD");
  return module && preloaded != nullptr &&
         std::string_view(preloaded).find(module.path()) != std::string_view::npos;
}

size_t find_integer_bytes(const Module& library, const Decoration& decoration) {
  if (decoration.has_wide_integers()) return sizeof(int64_t);
  using Version = void(int64_t*, int64_t*, int64_t*);
  using Search = int32_t(const int64_t*, const double*, const int64_t*);
  auto* const version =
      reinterpret_cast<Version*>(library.find(decoration.apply("ilaver", Interface::kFortran)));
  if (version != nullptr) {
    std::array<int64_t, 3> numbers = {-1, -1, -1};
    version(&numbers[0], &numbers[1], &numbers[2]);
    return numbers[0] >= 0 ? sizeof(int64_t) : sizeof(int32_t);
  }
  // Without ilaver, call idamax with a length that reads as 1 in 32 bits, and as negative in 64.
  auto* const search =
      find_function<Search>(library, decoration.apply("idamax", Interface::kFortran));
  const int64_t length = 1 - (int64_t{1} << 32);
  const int64_t increment = 1;
  const double element = 1;
  return search != nullptr && search(&length, &element, &increment) == 0 ? sizeof(int64_t)
                                                                         : sizeof(int32_t);
}

// Calls zdotu with a length of zero, which does nothing under either convention. But if the first
// argument is a hidden pointer to the result, the result gets cleared.
bool returns_complex_through_argument(const Module& library, const Decoration& decoration) {
  using Dot = void(int64_t*, const int64_t*, const int64_t*, const int64_t*, const int64_t*,
                   const int64_t*);
  auto* const dot =
      reinterpret_cast<Dot*>(library.find(decoration.apply("zdotu", Interface::kFortran)));
  std::array<int64_t, 2> first = {0, 1};
  const std::array<int64_t, 2> zero = {};
  if (dot != nullptr)
    dot(first.data(), zero.data(), zero.data(), zero.data(), zero.data(), zero.data());
  return first[1] == 0;
}

ThreadCount find_pool_size(const Module& library, const Decoration& decoration) {
  constexpr int kPosixThreads = 1;
  auto* const kind = find_openblas_function<int()>(library, decoration, "openblas_get_parallel");
  if (kind == nullptr || kind() != kPosixThreads) return nullptr;
  return find_openblas_function<int()>(library, decoration, "openblas_get_num_threads");
}

bool is_openblas_module(const Module& module) {
  return std::ranges::any_of(decorations(), [&](const Decoration& decoration) {
    internal::FixedText<64> name;
    for (const std::string_view part :
         {decoration.prefix, {"openblas_get_parallel"}, decoration.c_suffix})
      name.write(part);
    return module.find(name.view()) != nullptr;
  });
}

bool is_openblas(const Module& library, const Decoration& decoration) {
  return find_openblas_function<int()>(library, decoration, "openblas_get_parallel") != nullptr;
}

}  // namespace tensan::checker
