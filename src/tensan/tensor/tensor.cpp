#include "tensan/tensor/tensor.h"

#include <algorithm>
#include <bitset>
#include <cstring>
#include <utility>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/diag/fail.h"
#include "tensan/engine/engine.h"
#include "tensan/tensor/access.h"
#include "tensan/tensor/convert.h"
#include "tensan/tensor/lineage.h"
#include "tensan/tensor/pool.h"
#include "tensan/tensor/storage.h"
#include "tensan/tensor/walk.h"

namespace tensan {

using internal::fail;

namespace internal {
struct StorageWithHistory : Storage {
  using Storage::Storage;
  History history;
};
}  // namespace internal

struct Tensor::Impl {
  TensorSpec spec;
  Strides strides;
  int64_t offset;  // In elements.
  std::shared_ptr<internal::StorageWithHistory> storage;
  bool is_read_only = false;
};

namespace {

// Hides changes of a reference count from TSan, which would see them as synchronisation between the
// tasks that share a tensor. Only the audit engine's tensors are hidden: those of other engines
// rely on that synchronisation, even while an audit engine exists.
struct CountingScope : internal::HiddenFromTsan {
  explicit CountingScope(const Engine& engine) : TsanVisibility(is_auditing(engine)) {}
  template <class Impl>
  explicit CountingScope(const std::shared_ptr<Impl>& impl)
      : TsanVisibility(internal::TsanAudit::active() && impl &&
                       is_auditing(impl->storage->engine())) {}

  static bool is_auditing(const Engine& engine) {
    return internal::TsanAudit::active() && engine.options().engine == EngineKind::kAudit;
  }
};

std::string label(const TensorSpec& spec, std::string name) {
  return name.empty() ? to_string(spec) : std::move(name);
}

void check_byte_count(const TensorSpec& spec, size_t size_bytes) {
  if (size_bytes != spec.size_bytes()) {
    fail("{} has {} bytes, but the buffer has {}", to_string(spec), spec.size_bytes(), size_bytes);
  }
}

}  // namespace

Tensor::Tensor(const Impl& impl) : impl_(std::make_shared<const Impl>(impl)) {}

Tensor::Tensor(const Tensor& other) noexcept {
  const CountingScope scope(other.impl_);
  impl_ = other.impl_;
}

Tensor::Tensor(Tensor&& other) noexcept = default;

Tensor& Tensor::operator=(Tensor other) noexcept {
  impl_.swap(other.impl_);
  return *this;
}

Tensor::~Tensor() {
  const CountingScope scope(impl_);
  impl_.reset();
}

const Tensor::Impl& Tensor::impl() const {
  if (!impl_) fail("the tensor is undefined");
  return *impl_;
}

Tensor Tensor::empty(DType dtype, const Shape& shape, std::string name) {
  const TensorSpec spec = {dtype, shape};
  internal::check_allocatable(spec.size_bytes());
  const CountingScope scope(current_engine());
  return Tensor({.spec = spec,
                 .strides = shape.dense_strides(),
                 .offset = 0,
                 .storage = std::make_shared<internal::StorageWithHistory>(
                     current_engine(), spec.size_bytes(), label(spec, std::move(name)))});
}

Tensor Tensor::zeros(DType dtype, const Shape& shape, std::string name) {
  Tensor tensor = empty(dtype, shape, std::move(name));
  std::memset(tensor.raw_data(), 0, tensor.spec().size_bytes());
  return tensor;
}

Tensor Tensor::full(DType dtype, const Shape& shape, Scalar value, std::string name) {
  const bool is_whole = kIntegerDTypes.contains(dtype);
  const Scalar element = is_whole ? value.truncated() : value;
  if (is_whole && !element.fits(dtype))
    fail("full: expected a value in the range of {}, got {}", to_string(dtype), to_string(value));
  Tensor tensor = empty(dtype, shape, std::move(name));
  internal::fill(dtype, tensor.raw_data(), shape.element_count(), element);
  return tensor;
}

Tensor Tensor::from_bytes(DType dtype, const Shape& shape, std::span<const std::byte> bytes,
                          std::string name) {
  check_byte_count({dtype, shape}, bytes.size());
  Tensor tensor = empty(dtype, shape, std::move(name));
  if (dtype == DType::kBool) {
    std::ranges::transform(bytes, tensor.data<bool>(),
                           [](std::byte b) { return b != std::byte{}; });
  } else {
    internal::convert(dtype, bytes.data(), dtype, tensor.raw_data(), shape.element_count());
  }
  return tensor;
}

Tensor Tensor::wrap(DType dtype, const Shape& shape, std::span<std::byte> bytes, Function<> release,
                    std::string name) {
  const TensorSpec spec = {dtype, shape};
  check_byte_count(spec, bytes.size());
  if (reinterpret_cast<uintptr_t>(bytes.data()) % element_bytes(real_dtype(dtype)) != 0) {
    fail("the buffer is not aligned for {}", to_string(dtype));
  }
  // An empty buffer may be null, and kernels are promised a pointer.
  alignas(16) static std::byte nothing;
  if (bytes.empty()) bytes = {&nothing, 0};
  const CountingScope scope(current_engine());
  return Tensor({.spec = spec,
                 .strides = shape.dense_strides(),
                 .offset = 0,
                 .storage = std::make_shared<internal::StorageWithHistory>(
                     current_engine(), bytes, label(spec, std::move(name)), std::move(release))});
}

const TensorSpec& Tensor::spec() const { return impl().spec; }
const Strides& Tensor::strides() const { return impl().strides; }
bool Tensor::is_read_only() const { return impl().is_read_only; }
Engine& Tensor::engine() const { return impl().storage->engine(); }
Var Tensor::var() const { return impl().storage->var(); }

bool Tensor::is_contiguous() const {
  if (shape().element_count() == 0) return true;
  int64_t step = 1;
  for (int axis = shape().rank() - 1; axis >= 0; --axis) {
    if (shape()[axis] > 1 && strides()[static_cast<size_t>(axis)] != step) return false;
    step *= shape()[axis];
  }
  return true;
}

Tensor Tensor::slice(Integer axis, Integer start, Integer stop, Integer step) const {
  const auto narrow_axis = static_cast<int>(axis);
  if (narrow_axis != axis)
    fail("axis {} is out of range for shape {}", int64_t{axis}, to_string(shape()));
  if (step == 0) fail("slice: expected a step other than 0");
  const auto [first, count] = internal::clamp_slice(shape()[narrow_axis], start, stop, step);

  const CountingScope scope(impl_);
  Impl view = impl();
  view.spec.shape = shape().with(narrow_axis, count);
  int64_t& stride = view.strides[shape().position(narrow_axis)];
  if (view.spec.shape.element_count() > 0) view.offset += first * stride;
  if (count > 1) stride *= step;  // A larger step than the extent could overflow.
  return Tensor(view);
}

Tensor Tensor::permute(const std::vector<int>& axes) const {
  if (std::cmp_not_equal(axes.size(), shape().rank())) {
    fail("permute: expected {} axes for shape {}, got {}", shape().rank(), to_string(shape()),
         axes.size());
  }
  const CountingScope scope(impl_);
  Impl view = impl();
  std::vector<int64_t> extents;
  std::bitset<kMaxRank> seen;
  for (const int axis : axes) {
    const size_t position = shape().position(axis);
    if (seen[position]) fail("permute: axis {} is repeated", axis);
    seen.set(position);
    view.strides[extents.size()] = strides()[position];
    extents.push_back(shape()[axis]);
  }
  view.spec.shape = Shape(extents);
  return Tensor(view);
}

Tensor Tensor::broadcast_to(const Shape& target) const {
  const CountingScope scope(impl_);
  Impl view = impl();
  view.spec.shape = target;
  view.strides = {};
  for (int axis = -1; axis >= -shape().rank(); --axis) {
    if (-axis > target.rank() || (shape()[axis] != 1 && shape()[axis] != target[axis])) {
      fail("cannot broadcast shape {} to {}", to_string(shape()), to_string(target));
    }
    if (shape()[axis] != 1) view.strides[target.position(axis)] = strides()[shape().position(axis)];
  }
  view.spec.size_bytes();  // Throws if it overflows.
  return Tensor(view);
}

Tensor Tensor::view_as(const Shape& target) const {
  if (target.element_count() != shape().element_count()) {
    fail("cannot view shape {} as {}", to_string(shape()), to_string(target));
  }
  if (!is_contiguous()) fail("view_as: expected a contiguous tensor; call contiguous() first");
  const CountingScope scope(impl_);
  Impl view = impl();
  view.spec.shape = target;
  view.strides = target.dense_strides();
  return Tensor(view);
}

Tensor Tensor::contiguous() const {
  if (is_contiguous()) return *this;
  const EngineScope scope(engine());
  Tensor copy = empty(dtype(), shape());
  internal::note_derived(copy, {this, 1}, internal::Derivation::kOperator);
  engine().push({.name = "contiguous", .reads = {var()}, .writes = {copy.var()}},
                [from = *this, to = copy] {
                  internal::Walk::gathering(from.shape(), from.strides())
                      .copy_in_parallel(from.raw_data(), to.raw_data(), element_bytes(to.dtype()));
                });
  if (internal::copy_observer != nullptr) internal::copy_observer(*this, copy);
  return copy;
}

void Tensor::wait() const { engine().wait(var()); }

void Tensor::copy_to(std::span<std::byte> bytes) const {
  check_byte_count(spec(), bytes.size());
  wait();
  internal::Walk::gathering(shape(), strides())
      .copy(raw_data(), bytes.data(), element_bytes(dtype()));
}

double Tensor::item() const {
  if (shape().element_count() != 1 || kComplexDTypes.contains(dtype())) {
    fail("item: expected one real element, got {}", to_string(spec()));
  }
  wait();
  double value = 0;
  internal::convert(dtype(), raw_data(), DType::kFloat64, &value, 1);
  return value;
}

std::byte* Tensor::raw_data() const {
  return impl().storage->data() + (impl().offset * static_cast<int64_t>(element_bytes(dtype())));
}

namespace internal {

Storage& TensorAccess::storage(const Tensor& tensor) { return *tensor.impl().storage; }

std::weak_ptr<const Storage> TensorAccess::weak_storage(const Tensor& tensor) {
  return tensor.impl().storage;
}

History& TensorAccess::history(const Tensor& tensor) { return tensor.impl().storage->history; }

int64_t TensorAccess::view_count(const Tensor& tensor) { return tensor.impl().storage.use_count(); }

int64_t TensorAccess::offset(const Tensor& tensor) { return tensor.impl().offset; }

Shape TensorAccess::storage_shape(const Tensor& tensor) {
  return {static_cast<int64_t>(storage(tensor).size_bytes() / element_bytes(tensor.dtype()))};
}

Tensor TensorAccess::view(const Tensor& base, const Shape& shape, const Strides& strides,
                          int64_t offset) {
  const CountingScope scope(base.impl_);
  return Tensor({{base.dtype(), shape}, strides, offset, base.impl().storage, base.is_read_only()});
}

Tensor TensorAccess::read_only_view(const Tensor& tensor) {
  const CountingScope scope(tensor.impl_);
  Tensor::Impl view = tensor.impl();
  view.is_read_only = true;
  return Tensor(view);
}

bool covers_storage(const Tensor& tensor) {
  return tensor.is_contiguous() &&
         tensor.spec().size_bytes() == TensorAccess::storage(tensor).size_bytes();
}

bool repeats_elements(const Tensor& tensor) {
  if (tensor.is_contiguous()) return false;
  // No element repeats if each axis's stride exceeds the total reach of the axes
  // with smaller strides.
  const std::span<const int64_t> extents = tensor.shape().extents();
  const auto step = [&](size_t axis) { return std::abs(tensor.strides()[axis]); };
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) continue;
    int64_t reach = 0;
    for (size_t other = 0; other < extents.size(); ++other) {
      if (other == axis || extents[other] == 1 || step(other) > step(axis)) continue;
      reach += step(other) * (extents[other] - 1);
    }
    if (step(axis) <= reach) return true;
  }
  return false;
}

}  // namespace internal
}  // namespace tensan
