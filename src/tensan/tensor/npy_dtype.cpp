#include "tensan/tensor/npy_dtype.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::internal {
namespace {

constexpr std::string_view kByteOrders = "<>|=";
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
constexpr char kSwappedOrder = kNativeOrder == '<' ? '>' : '<';

// One of NumPy's types of number, with the sizes of 64-bit Linux.
struct NumPyType {
  char kind;
  int64_t size_bytes;
  std::string_view name;
  std::string_view letters;
  std::string_view other_names;
};

// The types that we lack are here so that an error can name them.
constexpr auto kNumPyTypes = std::to_array<NumPyType>({
    {'b', 1, "bool", "?", "bool_ bool8"},
    {'i', 1, "int8", "b", "byte"},
    {'u', 1, "uint8", "B", "ubyte"},
    {'i', 2, "int16", "h", "short"},
    {'u', 2, "uint16", "H", "ushort"},
    {'i', 4, "int32", "i", "intc"},
    {'u', 4, "uint32", "I", "uintc"},
    {'i', 8, "int64", "lqpn", "int int_ intp int0 long longlong"},
    {'u', 8, "uint64", "LQPN", "uint uintp uint0 ulong ulonglong"},
    {'f', 2, "float16", "e", "half"},
    {'f', 4, "float32", "f", "single"},
    {'f', 8, "float64", "d", "float float_ double"},
    {'f', 16, "float128", "g", "longdouble longfloat"},
    {'c', 8, "complex64", "F", "csingle singlecomplex"},
    {'c', 16, "complex128", "D", "complex complex_ cdouble cfloat"},
    {'c', 32, "complex256", "G", "clongdouble clongfloat longcomplex"},
});

// A character below 24 is a type's number in NumPy's C interface. These are their letters.
constexpr std::string_view kLettersByNumber = "?bBhHiIlLqQfdgFDGOSUVMme";

struct Described {
  const NumPyType* type;
  bool byte_swapped;
};

[[noreturn]] void refuse_type(std::string_view name) {
  fail("dtype {} is not supported; expected {}", name, to_string(kAnyDType));
}

[[noreturn]] void refuse_fields() { fail("structured arrays are not supported"); }

// Removes and returns a leading byte-order character. Returns 0 if there is none.
char take_byte_order(std::string_view& code) {
  if (code.find_first_of(kByteOrders) != 0) return 0;
  const char order = code[0] == '=' ? kNativeOrder : code[0];
  code.remove_prefix(1);
  return order;
}

// Parses a type letter ("d") or a kind and a size ("f8"), either of which may follow a byte order;
// or else a name ("float64").
Described describe_simple(std::string_view text) {
  std::string_view code = text;
  const char order = take_byte_order(code);
  if (code.starts_with('O') || code.starts_with("object"))
    fail("object arrays are not supported: they hold pickled Python");
  if (code.empty()) refuse_type(quote(text));
  if (const auto number = static_cast<unsigned char>(code[0]);
      code.size() == 1 && number < kLettersByNumber.size()) {
    code = kLettersByNumber.substr(number, 1);
  }
  // NumPy reads the size with strtol, which skips space.
  const std::optional<int64_t> size_bytes =
      parse_integer(code.substr(std::min(code.size(), code.find_first_not_of(" \t\n\v\f\r", 1))));
  for (const NumPyType& type : kNumPyTypes) {
    if ((code.size() == 1 && type.letters.find(code) != std::string_view::npos) ||
        (code[0] == type.kind && size_bytes == type.size_bytes) || text == type.name ||
        std::ranges::count(split(type.other_names, ' '), text) > 0) {
      return {&type, order == kSwappedOrder};
    }
  }
  refuse_type(quote(text));
}

// A dtype may have a shape (a subarray dtype). NumPy loads that only if it holds one number.
void expect_one_number(const Literal& shape) {
  const auto is_one = [](const Literal& extent) {
    return extent.type == Literal::Type::kInteger && extent.integer == 1;
  };
  const bool is_sequence = shape.type == Literal::Type::kTuple ||
                           (shape.type == Literal::Type::kList && !shape.items.empty());
  if (is_sequence ? std::ranges::all_of(shape.items, is_one) : is_one(shape)) return;
  fail("expected one number in each element, got a dtype with the shape {}", quote(shape.source));
}

// A list of fields with commas between them, each a shape and a type: "(2,3)f8, i4". A list of one
// field is that field's type.
Described describe_field_list(std::string_view text) {
  std::string_view rest = text;
  const char outer_order = take_byte_order(rest);
  const std::string_view shape = rest.substr(0, rest.find_first_not_of("() ,0123456789"));
  rest.remove_prefix(shape.size());
  const char inner_order = take_byte_order(rest);
  const std::string_view code = trim(take_field(rest, ','));
  if (!trim(rest).empty()) refuse_fields();
  if (outer_order != 0 && inner_order != 0 && outer_order != inner_order) refuse_type(quote(text));
  if (!trim(shape).empty()) expect_one_number(parse_literal(fmt::format("({})", shape)));
  const bool byte_swapped = outer_order == kSwappedOrder || inner_order == kSwappedOrder;
  return describe_simple(std::string(byte_swapped ? 1 : 0, kSwappedOrder).append(code));
}

Described describe_string(std::string_view text) {
  std::string_view code = text;
  take_byte_order(code);
  const bool lists_fields = code.find_first_of("0123456789") == 0 || code.starts_with("()") ||
                            code.find(',') != std::string_view::npos;
  return lists_fields ? describe_field_list(text) : describe_simple(text);
}

Described describe_literal(const Literal& descriptor) {
  if (descriptor.type == Literal::Type::kString) return describe_string(descriptor.text);
  if (descriptor.type == Literal::Type::kList) refuse_fields();
  if (descriptor.type != Literal::Type::kTuple || descriptor.items.size() < 2)
    fail("malformed header: expected 'descr' to be a string, got {}", quote(descriptor.source));

  // A tuple is (type, shape), or (type, another type of the same size), where the second
  // type changes nothing.
  const Described base = describe_literal(descriptor.items[0]);
  const Literal& second = descriptor.items[1];
  if (second.type != Literal::Type::kString && second.type != Literal::Type::kNone) {
    expect_one_number(second);
  } else if (describe_string(second.type == Literal::Type::kNone ? "float" : second.text)
                 .type->size_bytes != base.type->size_bytes) {
    refuse_type(quote(descriptor.source));
  }
  return base;
}

}  // namespace

StoredDType parse_descriptor(const Literal& descriptor) {
  const Described described = describe_literal(descriptor);
  for (const DType dtype : kAllDTypes) {
    if (to_string(dtype) == described.type->name) return {dtype, described.byte_swapped};
  }
  refuse_type(described.type->name);
}

std::string format_descriptor(DType dtype) {
  return fmt::format("{}{}{}", element_bytes(dtype) == 1 ? '|' : kNativeOrder, numpy_kind(dtype),
                     element_bytes(dtype));
}

}  // namespace tensan::internal
