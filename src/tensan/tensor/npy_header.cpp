#include "tensan/tensor/npy_header.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"

namespace tensan::internal {
namespace {

constexpr bool kLittleEndian = std::endian::native == std::endian::little;

// Reads the few Python literals that a header holds. Nothing in it recurses.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(quote(token));
  }

  void expect_end() {
    if (!trim(rest_).empty()) refuse("nothing more");
  }

  // Calls `read_item` for each item of a list that ends with `closer`.
  template <class ReadItem>
  void items(std::string_view closer, const ReadItem& read_item) {
    while (!accept(closer)) {
      read_item();
      if (!accept(",")) return expect(closer);
    }
  }

  std::string_view string() {
    for (const std::string_view opener : {"'", "\"", "u'"}) {
      if (!accept(opener)) continue;
      const size_t length = rest_.find(opener.back());
      if (length == std::string_view::npos) break;
      const std::string_view text = rest_.substr(0, length);
      rest_.remove_prefix(length + 1);
      return text;
    }
    refuse("a string");
  }

  bool boolean() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    refuse("True or False");
  }

  int64_t integer() {
    rest_ = trim(rest_);
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("-0123456789"));
    if (digits.empty() || digits.back() == '-' || digits.find('-', 1) != std::string_view::npos) {
      refuse("an integer");
    }
    const std::optional<int64_t> value = parse_integer(digits);
    if (!value) fail("the extent {} overflows", quote(digits));
    rest_.remove_prefix(digits.size());
    accept("L");  // Python 2's suffix.
    return *value;
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    fail("malformed header: expected {}, got {}", expected,
         rest_.empty() ? "the end" : quote(rest_.substr(0, 24)));
  }

  std::string_view rest_;
};

std::string type_code(DType dtype) {
  return fmt::format("{}{}", numpy_kind(dtype), element_bytes(dtype));
}

// NumPy's name for a type that we lack.
std::string foreign_type_name(std::string_view code) {
  const std::optional<int64_t> size = parse_integer(code.substr(std::min<size_t>(1, code.size())));
  const bool sized = size && *size > 0 && *size <= 32;
  for (const std::string_view name : {"int", "uint", "float", "complex"}) {
    if (sized && code[0] == name[0]) return fmt::format("{}{}", name, *size * 8);
  }
  return quote(code);
}

DType read_dtype(Scanner& scanner, bool& byte_swapped) {
  if (scanner.accept("[")) fail("structured arrays are not supported");
  std::string_view code = scanner.string();
  byte_swapped = code.starts_with(kLittleEndian ? '>' : '<');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.starts_with('O')) fail("object arrays are not supported: they hold pickled Python");
  for (const DType dtype : kAllDTypes) {
    if (code == type_code(dtype)) return dtype;
  }
  fail("dtype {} is not supported; expected {}", foreign_type_name(code), to_string(kAnyDType));
}

Shape read_shape(Scanner& scanner) {
  std::vector<int64_t> extents;
  scanner.expect("(");
  scanner.items(")", [&] { extents.push_back(scanner.integer()); });
  return Shape(extents);
}

template <class T>
T required(const std::optional<T>& value, std::string_view key) {
  if (!value) fail("malformed header: it has no '{}'", key);
  return *value;
}

}  // namespace

NpyHeader parse_npy_header(std::string_view text) {
  Scanner scanner(text);
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  std::optional<bool> fortran_order;
  bool byte_swapped = false;

  scanner.expect("{");
  scanner.items("}", [&] {
    const std::string_view key = scanner.string();
    scanner.expect(":");
    if (key == "descr") {
      dtype = read_dtype(scanner, byte_swapped);
    } else if (key == "shape") {
      shape = read_shape(scanner);
    } else if (key == "fortran_order") {
      fortran_order = scanner.boolean();
    } else {
      fail("malformed header: unknown key {}", quote(key));
    }
  });
  scanner.expect_end();
  return {.spec = {required(dtype, "descr"), required(shape, "shape")},
          .byte_swapped = byte_swapped,
          .fortran_order = required(fortran_order, "fortran_order")};
}

std::string format_npy_header(const TensorSpec& spec) {
  constexpr char kNative = kLittleEndian ? '<' : '>';
  return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                     element_bytes(spec.dtype) == 1 ? '|' : kNative, type_code(spec.dtype),
                     to_string(spec.shape));
}

}  // namespace tensan::internal
