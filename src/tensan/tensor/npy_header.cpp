#include "tensan/tensor/npy_header.h"

#include <optional>
#include <vector>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/tensor/npy_dtype.h"
#include "tensan/tensor/npy_literal.h"

namespace tensan::internal {
namespace {

void expect_type(const Literal& literal, Literal::Type type, std::string_view expected) {
  if (literal.type != type)
    fail("malformed header: expected {}, got {}", expected, quote(literal.source));
}

Shape read_shape(const Literal& shape) {
  expect_type(shape, Literal::Type::kTuple, "a tuple for 'shape'");
  std::vector<int64_t> extents;
  for (const Literal& extent : shape.items) {
    expect_type(extent, Literal::Type::kInteger, "an integer in 'shape'");
    extents.push_back(extent.integer);
  }
  return Shape(extents);
}

bool read_order(const Literal& flag) {
  expect_type(flag, Literal::Type::kBool, "True or False for 'fortran_order'");
  return flag.integer != 0;
}

template <class T>
T required(const std::optional<T>& value, std::string_view key) {
  if (!value) fail("malformed header: it has no '{}'", key);
  return *value;
}

}  // namespace

NpyHeader parse_npy_header(std::string_view text) {
  const Literal header = parse_literal(text);
  expect_type(header, Literal::Type::kDictionary, "a dictionary");
  std::optional<StoredDType> stored;
  std::optional<Shape> shape;
  std::optional<bool> fortran_order;

  // Iterates backwards, since the last value of a repeated key wins.
  for (size_t i = header.items.size(); i > 0; i -= 2) {
    const Literal& key = header.items[i - 2];
    const Literal& value = header.items[i - 1];
    expect_type(key, Literal::Type::kString, "a string for a key");
    if (key.text == "descr") {
      if (!stored) stored = parse_descriptor(value);
    } else if (key.text == "shape") {
      if (!shape) shape = read_shape(value);
    } else if (key.text == "fortran_order") {
      if (!fortran_order) fortran_order = read_order(value);
    } else {
      fail("malformed header: unknown key {}", quote(key.text));
    }
  }
  const auto [dtype, byte_swapped] = required(stored, "descr");
  return {.spec = {dtype, required(shape, "shape")},
          .byte_swapped = byte_swapped,
          .fortran_order = required(fortran_order, "fortran_order")};
}

std::string format_npy_header(const TensorSpec& spec) {
  return fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}",
                     format_descriptor(spec.dtype), to_string(spec.shape));
}

}  // namespace tensan::internal
