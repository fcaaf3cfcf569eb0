#include "fuzz/npy_harness.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "fuzz/parsers/words.h"
#include "fuzz/verdict.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/fuzzing.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/sampler.h"
#include "tensan/tensor/npy.h"

namespace tensan::fuzz {
namespace {

using Loader = Tensor (*)(const std::string&);

int memory_file() {
  static const int kFile = memfd_create("npy", MFD_CLOEXEC);
  return kFile;
}

std::string memory_path() { return fmt::format("/proc/self/fd/{}", memory_file()); }

std::string with_preamble(const std::string& header, int64_t version) {
  std::string file = std::string("\x93NUMPY") + static_cast<char>(version) + '\0';
  for (size_t i = 0; i < (version == 1 ? 2U : 4U); ++i)
    file += static_cast<char>((header.size() >> (8 * i)) & 0xff);
  return file + header;
}

std::string bytes_of(const Tensor& tensor) {
  std::string bytes(tensor.spec().size_bytes(), '\0');
  tensor.copy_to(std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

struct Description {
  std::string_view code;
  DType dtype;
};
constexpr auto kDescriptions = std::to_array<Description>({{"f4", DType::kFloat32},
                                                           {"f8", DType::kFloat64},
                                                           {"f2", DType::kFloat16},
                                                           {"i1", DType::kInt8},
                                                           {"u1", DType::kUint8},
                                                           {"i4", DType::kInt32},
                                                           {"i8", DType::kInt64},
                                                           {"b1", DType::kBool},
                                                           {"c8", DType::kComplex64},
                                                           {"c16", DType::kComplex128}});

// Where the element that is at `index` in C order is in Fortran order.
size_t fortran_index(size_t index, std::span<const int64_t> extents) {
  size_t result = 0;
  for (size_t axes = extents.size(); axes > 0; --axes) {
    const auto extent = static_cast<size_t>(extents[axes - 1]);
    result = (result * extent) + (index % extent);
    index /= extent;
  }
  return result;
}

void check_valid_file(Sampler& sampler, Loader load) {
  const auto [code, dtype] =
      kDescriptions[static_cast<size_t>(sampler.between(0, std::ssize(kDescriptions) - 1))];
  const TensorSpec spec = {dtype, sampler.small_shape(4, 4)};
  const bool is_big_endian = sampler.coin();
  const bool is_fortran = sampler.coin();
  std::string extents;
  for (const int64_t extent : spec.shape.extents()) extents += fmt::format("{},", extent);
  std::array entries = {fmt::format("'descr': '{}{}'", is_big_endian ? '>' : '<', code),
                        fmt::format("'fortran_order': {}", is_fortran ? "True" : "False"),
                        fmt::format("'shape': ({})", extents)};
  std::ranges::rotate(entries, entries.begin() + sampler.between(0, 2));
  const std::string header = fmt::format("{{{}, {},{}{}}}\n", entries[0], entries[1], entries[2],
                                         sampler.coin() ? ", " : "");
  if (internal::is_replaying()) internal::show_input("a valid file with the header " + header);

  std::string values(spec.size_bytes(), '\0');
  for (char& byte : values)
    byte = static_cast<char>(sampler.between(0, dtype == DType::kBool ? 1 : 255));
  std::string stored = values;
  const size_t size = element_bytes(dtype);
  for (size_t i = 0; is_fortran && i < values.size() / size; ++i)
    stored.replace(fortran_index(i, spec.shape.extents()) * size, size, values, i * size, size);
  const size_t width = element_bytes(real_dtype(dtype));
  for (size_t i = 0; is_big_endian && i < stored.size(); i += width)
    std::ranges::reverse(std::span(stored).subspan(i, width));

  const Tensor tensor = load(with_preamble(header, sampler.between(1, 3)) + stored);
  if (tensor.spec() != spec || bytes_of(tensor) != values)
    report_wrong("a valid file loads with other values");
}

void check_any_file(const std::string& file, Loader load) {
  if (internal::is_replaying()) internal::show_input("the file " + internal::quote(file));
  Tensor tensor;
  try {
    tensor = load(file);
  } catch (const Error&) {
    return;
  }
  if (ftruncate(memory_file(), 0) != 0) internal::fail("cannot empty a file in memory");
  save_npy(memory_path(), tensor);
  const Tensor again = load_npy(memory_path());
  if (again.spec() != tensor.spec() || bytes_of(again) != bytes_of(tensor))
    report_wrong("a tensor changes when it is saved and loaded");
}

}  // namespace

Tensor load_from_memory(const std::string& file) {
  if (ftruncate(memory_file(), 0) != 0 ||
      pwrite(memory_file(), file.data(), file.size(), 0) != std::ssize(file))
    internal::fail("cannot write a file in memory");
  return load_npy(memory_path());
}

void fuzz_npy(std::span<const uint8_t> input, Loader load) {
  static Engine engine(parse_options("engine=naive"));
  const EngineScope scope(engine);
  if (input.empty()) return;
  const std::span<const uint8_t> rest = input.subspan(1);
  if (input[0] % 3 == 0) {
    Sampler sampler(rest);
    check_valid_file(sampler, load);
  } else if (input[0] % 3 == 1) {
    check_any_file(std::string(rest.begin(), rest.end()), load);
  } else {
    constexpr auto kWords = std::to_array<std::string_view>(
        {"{'descr': '<f4', ", "'descr': '", "'fortran_order': False, ", "'fortran_order': True, ",
         "'shape': (", "), }", "|b1', ", ">c16', ", "4294967296,", "9223372036854775807,", "0,"});
    check_any_file(with_preamble(spell_out(rest, kWords), 1) + std::string(input[0], '\1'), load);
  }
}

}  // namespace tensan::fuzz
