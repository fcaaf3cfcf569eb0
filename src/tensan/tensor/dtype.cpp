#include "tensan/tensor/dtype.h"

#include <vector>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan {
namespace {

struct DTypeInfo {
  std::string_view name;
  size_t size_bytes;
  char kind;
};

constexpr std::array kInfo = {
#define TENSAN_X(enumerator, type, name, kind) DTypeInfo{name, sizeof(type), kind},
    TENSAN_DTYPES(TENSAN_X)
#undef TENSAN_X
};

const DTypeInfo& info(DType dtype) { return kInfo.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string_view to_string(DType dtype) { return info(dtype).name; }

size_t element_bytes(DType dtype) { return info(dtype).size_bytes; }

DType parse_dtype(std::string_view name) {
  std::vector<std::string_view> names;
  for (const DType dtype : kAllDTypes) {
    if (names.emplace_back(to_string(dtype)) == name) return dtype;
  }
  throw Error(internal::unknown_name("dtype", name, names));
}

DType real_dtype(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat32;
  return dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

std::string to_string(DTypeSet dtypes) {
  std::vector<std::string_view> names;
  for (const DType dtype : kAllDTypes) {
    if (dtypes.contains(dtype)) names.push_back(to_string(dtype));
  }
  if (names.size() < 2) return internal::join(names);
  return fmt::format("{} or {}", internal::join(std::span(names).first(names.size() - 1)),
                     names.back());
}

char internal::numpy_kind(DType dtype) { return info(dtype).kind; }

void internal::refuse_dtype(DType dtype) { fail("{} is not supported here", to_string(dtype)); }

}  // namespace tensan
