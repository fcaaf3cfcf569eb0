#include "tensan/tensor/npy.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <numeric>
#include <string_view>

#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/files/atomic_file.h"
#include "tensan/tensor/npy_header.h"

namespace tensan {
namespace {

using internal::fail;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLongestHeaderBytes = size_t{1} << 20;  // NumPy's own headers are under 1 KiB.
constexpr size_t kHeaderAlignment = 64;

class InputFile {
 public:
  explicit InputFile(const std::string& path)
      : file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
    if (!file_) fail("cannot open: {}", internal::errno_text(errno));
  }

  // Returns the number of bytes read.
  size_t read_some(void* buffer, size_t size_bytes) {
    if (std::feof(file_.get()) != 0) return 0;
    const size_t count = std::fread(buffer, 1, size_bytes, file_.get());
    if (std::ferror(file_.get()) != 0) fail("cannot read: {}", internal::errno_text(errno));
    position_ += count;
    return count;
  }

  void read(void* buffer, size_t size_bytes, std::string_view what) {
    check_available(read_some(buffer, size_bytes), size_bytes, what);
  }

  std::string read_text(size_t size_bytes, std::string_view what) {
    std::string text(size_bytes, '\0');
    read(text.data(), size_bytes, what);
    return text;
  }

  // Rejects a truncated file before memory is allocated for its data. A pipe has no known length,
  // so it is not checked.
  void expect(size_t size_bytes, std::string_view what) const {
    struct stat status = {};
    if (internal::sys::fstat(fileno(file_.get()), &status) != 0 || !S_ISREG(status.st_mode)) return;
    const auto length = static_cast<size_t>(status.st_size);
    check_available(length - std::min(length, position_), size_bytes, what);
  }

 private:
  static void check_available(size_t available, size_t needed, std::string_view what) {
    if (available < needed) {
      fail("truncated {}: expected {}, got {}", what, internal::counted(needed, "byte"), available);
    }
  }

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  size_t position_ = 0;
};

void read_magic(InputFile& file) {
  std::string magic(kMagic.size(), '\0');
  magic.resize(file.read_some(magic.data(), magic.size()));
  if (magic.empty()) fail("the file is empty");
  if (magic.starts_with("PK")) fail("this is a .npz archive; unzip it, and name a .npy file in it");
  if (!kMagic.starts_with(magic)) fail("not a .npy file: it does not start with \\x93NUMPY");
}

internal::NpyHeader read_header(InputFile& file) {
  read_magic(file);
  const std::string version = file.read_text(2, "header");
  const auto major = static_cast<unsigned char>(version[0]);
  const auto minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail("format version {}.{} is not supported; expected 1.0, 2.0 or 3.0", major, minor);
  }

  const std::string digits = file.read_text(major == 1 ? 2 : 4, "header");  // Little-endian.
  size_t length = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    length |= size_t{static_cast<unsigned char>(digits[i])} << (8 * i);
  }
  if (length > kLongestHeaderBytes) {
    fail("oversized header: {} bytes, and the limit is {}", length, kLongestHeaderBytes);
  }
  return internal::parse_npy_header(file.read_text(length, "header"));
}

void make_native(const internal::NpyHeader& header, std::span<std::byte> bytes) {
  if (header.spec.dtype == DType::kBool) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  } else if (header.byte_swapped) {
    const size_t width = element_bytes(real_dtype(header.spec.dtype));
    for (size_t i = 0; i < bytes.size(); i += width) std::ranges::reverse(bytes.subspan(i, width));
  }
}

Tensor read_array(InputFile& file) {
  const internal::NpyHeader header = read_header(file);
  const std::string what = "data for " + to_string(header.spec);
  const size_t size_bytes = header.spec.size_bytes();
  file.expect(size_bytes, what);

  // An array in Fortran order is its own transpose in C order.
  std::vector<int64_t> extents(header.spec.shape.extents().begin(),
                               header.spec.shape.extents().end());
  if (header.fortran_order) std::ranges::reverse(extents);
  Tensor tensor = Tensor::empty(header.spec.dtype, Shape(extents));
  file.read(tensor.raw_data(), size_bytes, what);
  make_native(header, {tensor.raw_data(), size_bytes});
  if (!header.fortran_order) return tensor;

  std::vector<int> axes(extents.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return tensor.permute(axes);
}

// Writes format version 1.0, since our headers are far below its limit of 64 KiB.
std::string file_prefix(const TensorSpec& spec) {
  constexpr size_t kFixedBytes = kMagic.size() + 4;
  std::string header = internal::format_npy_header(spec);
  header.append(kHeaderAlignment - 1 - ((kFixedBytes + header.size()) % kHeaderAlignment), ' ');
  header += '\n';
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(header.size() % 256) +
         static_cast<char>(header.size() / 256) + header;
}

}  // namespace

Tensor load_npy(const std::string& path) {
  try {
    InputFile file(path);
    return read_array(file);
  } catch (const Error& error) {
    throw error.in_context(internal::quote(path));
  }
}

void save_npy(const std::string& path, const Tensor& tensor) { save_npy({&path, 1}, {&tensor, 1}); }

void save_npy(std::span<const std::string> paths, std::span<const Tensor> tensors) {
  if (paths.size() != tensors.size()) {
    fail("save_npy: got {} for {}", internal::counted(paths.size(), "path"),
         internal::counted(tensors.size(), "tensor"));
  }
  std::vector<Tensor> dense;
  for (const Tensor& tensor : tensors) dense.push_back(tensor.contiguous());
  for (const Tensor& tensor : dense) tensor.wait();

  std::deque<internal::AtomicFile> files;
  for (const std::string& path : paths) {
    const internal::AtomicFile& added = files.emplace_back(path);
    if (std::ranges::count_if(files, [&](const auto& file) { return file.replaces_same(added); }) >
        1) {
      fail("{} is named as an output twice", internal::quote(path));
    }
  }
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string prefix = file_prefix(dense[i].spec());
    files[i].write(std::as_bytes(std::span(prefix)));
    files[i].write({dense[i].raw_data(), dense[i].spec().size_bytes()});
    files[i].sync();
  }
  for (internal::AtomicFile& file : files) file.close();
  for (internal::AtomicFile& file : files) file.commit();
}

}  // namespace tensan
