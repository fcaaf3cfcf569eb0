#include "tensan/tensor/tensor.h"

#include <numeric>

#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

using Ints = std::vector<int32_t>;

Tensor iota(const Shape& shape) {
  Ints values(static_cast<size_t>(shape.element_count()));
  std::iota(values.begin(), values.end(), 0);
  return Tensor::from(shape, values);
}

Ints values(const Tensor& tensor) { return tensor.to_vector<int32_t>(); }

TEST(Shape, CountsAndPrints) {
  EXPECT_EQ(Shape().element_count(), 1);
  EXPECT_EQ(Shape({2, 0, 3}).element_count(), 0);
  EXPECT_EQ(Shape({2, 3})[-1], 3);
  EXPECT_EQ(to_string(Shape()) + to_string(Shape{4}) + to_string(Shape{2, 3}), "()(4,)(2, 3)");
}

TEST(Shape, RefusesWhatItCannotHold) {
  constexpr int64_t kBig = int64_t{1} << 32;
  EXPECT_ERROR(Shape({2, -1}), "negative extent");
  EXPECT_ERROR(Shape({kBig, kBig}), "overflows");
  EXPECT_ERROR(Shape({0, kBig, kBig}), "overflows");
  EXPECT_ERROR(Shape(std::vector<int64_t>(33, 1)).rank(), "rank 33 is above the limit of 32");
  EXPECT_ERROR(Shape({2, 3})[2], "axis 2 is out of range for shape (2, 3)");
  EXPECT_ERROR(Tensor::empty(DType::kComplex128, {kBig, kBig / 16}), "size in bytes");
  EXPECT_ERROR(checked_add(INT64_MAX, 1), "overflows");
  EXPECT_ERROR(checked_multiply(kBig, kBig), "overflows");
}

TEST(Tensor, HoldsEveryDType) {
  for (const DType dtype : kAllDTypes) {
    visit(dtype, [&]<class T> {
      const std::vector<T> elements = {static_cast<T>(1.0F), static_cast<T>(0.0F)};
      const Tensor tensor = Tensor::from({2}, elements);
      EXPECT_EQ(tensor.dtype(), dtype);
      EXPECT_TRUE(tensor.to_vector<T>() == elements);
    });
  }
}

TEST(Tensor, RefusesMisuse) {
  EXPECT_ERROR(iota({2}).data<float>(), "the elements are int32, but were accessed as float32");
  EXPECT_ERROR(Tensor::from({3}, Ints{1, 2}), "int32(3,) has 12 bytes, but the buffer has 8");
  EXPECT_ERROR(Tensor().shape(), "undefined");
  EXPECT_ERROR(iota({2}).slice(0, 0, 1, 0), "step");
  EXPECT_ERROR(iota({2, 2}).permute({0, -2}), "repeated");
  EXPECT_ERROR(iota({2, 2}).permute({0}), "expected 2 axes");
  EXPECT_ERROR(iota({2}).broadcast_to({3}), "cannot broadcast shape (2,) to (3,)");
  EXPECT_ERROR(iota({1, 2}).broadcast_to({2}), "cannot broadcast");
  EXPECT_ERROR(iota({2, 2}).view_as({3}), "cannot view");
  EXPECT_ERROR(iota({2, 2}).permute({1, 0}).view_as({4}), "contiguous");
}

TEST(Tensor, SlicesAsPythonDoes) {
  const Tensor five = iota({5});
  EXPECT_EQ(values(five.slice(0, 1, 4)), (Ints{1, 2, 3}));
  EXPECT_EQ(values(five.slice(0, -2, 99)), (Ints{3, 4}));
  EXPECT_EQ(values(five.slice(0, 0, 5, 2)), (Ints{0, 2, 4}));
  EXPECT_EQ(values(five.slice(0, 99, -99, -2)), (Ints{4, 2, 0}));
  EXPECT_EQ(values(five.slice(0, 3, 0, -1)), (Ints{3, 2, 1}));
  EXPECT_EQ(values(five.slice(0, 3, 1)), Ints{});
  EXPECT_EQ(values(five.slice(0, 1, INT64_MAX, INT64_MAX)), Ints{1});
  EXPECT_EQ(values(five.slice(0, 2, INT64_MIN, INT64_MIN)), Ints{2});
  EXPECT_EQ(values(iota({0}).slice(0, -1, -9, -1)), Ints{});
}

TEST(Tensor, ViewsComposeAndShareStorage) {
  const Tensor base = iota({2, 3});
  const Tensor view = base.permute({1, 0}).slice(0, -1, INT64_MIN, -2);
  EXPECT_EQ(values(view), (Ints{2, 5, 0, 3}));
  EXPECT_FALSE(view.is_contiguous());
  EXPECT_TRUE(view.contiguous().is_contiguous());
  EXPECT_EQ(values(view.contiguous().view_as({4})), (Ints{2, 5, 0, 3}));
  EXPECT_EQ(values(base.slice(1, 1, 2).broadcast_to({1, 2, 2})), (Ints{1, 1, 4, 4}));

  EXPECT_EQ(view.var(), base.var());
  base.wait();
  *view.data<int32_t>() = 9;
  EXPECT_EQ(values(base), (Ints{0, 1, 9, 3, 4, 5}));
}

using TensorOnEngine = EngineTest;
TENSAN_TEST_ON(TensorOnEngine, schedulers());

TEST_P(TensorOnEngine, StorageOutlivesTheTasksThatDeclaredIt) {
  const Var gate = engine.new_var();
  Completion opener = push_held(engine, {.writes = {gate}});
  int32_t seen = 0;
  {
    const Tensor tensor = iota({8});
    engine.push({.reads = {gate, tensor.var()}},
                [&, data = tensor.data<int32_t>()] { seen = data[7]; });
  }
  const Tensor would_reuse_the_block = Tensor::zeros(DType::kInt32, {8});
  opener.done();
  engine.wait_all();
  EXPECT_EQ(seen, 7);
}

TEST_P(TensorOnEngine, ImportedMemoryIsSharedAndReleasedAfterItsLastUser) {
  Ints memory = {1, 2};
  int32_t at_release = 0;
  const auto bytes = std::as_writable_bytes(std::span(memory));
  {
    const Tensor tensor = Tensor::wrap(DType::kInt32, {2}, bytes, [&] { at_release = memory[1]; });
    engine.push({.writes = {tensor.var()}}, [data = tensor.data<int32_t>()] { data[1] = 7; });
  }
  engine.wait_all();
  EXPECT_EQ(at_release, 7);
  EXPECT_ERROR(Tensor::wrap(DType::kInt32, {1}, bytes.subspan(1, 4)), "not aligned for int32");
}

TEST_P(TensorOnEngine, AFailedTensorNeverReadsAsData) {
  const Tensor tensor = iota({2, 2});
  engine.push({.writes = {tensor.var()}}, [] { throw Error("half written"); });
  EXPECT_ERROR(values(tensor), "half written");
  EXPECT_ERROR(values(tensor), "half written");
  EXPECT_ERROR(values(tensor.permute({1, 0}).contiguous()), "half written");
}

}  // namespace
}  // namespace tensan::test
