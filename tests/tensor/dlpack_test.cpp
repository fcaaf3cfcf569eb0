#include <dlpack/dlpack.h>

#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

// Another library's 2 x 3 tensor, with its rows reversed and one element skipped.
struct Foreign {
  std::array<float, 7> values = {0, 1, 2, 3, 4, 5, 6};
  std::array<int64_t, 2> shape = {2, 3};
  std::array<int64_t, 2> strides = {-3, 1};
  int deletions = 0;
  DLManagedTensor managed = {
      {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), strides.data(), 16},
      this,
      [](DLManagedTensor* self) { ++static_cast<Foreign*>(self->manager_ctx)->deletions; }};
};

TEST(DlPack, ImportsWithoutCopyingAndReleasesOnce) {
  Foreign foreign;
  Tensor doubled;
  {
    const Tensor tensor = from_dlpack(&foreign.managed);
    EXPECT_EQ(tensor.data<float>(), &foreign.values[4]);
    doubled = tensor * 2;
    tensor += 10;
    EXPECT_EQ(foreign.deletions, 0);
  }
  default_engine().wait_all();
  EXPECT_HOLDS(doubled, {8, 10, 12, 2, 4, 6});
  EXPECT_EQ(foreign.values, (std::array<float, 7>{0, 11, 12, 13, 14, 15, 16}));
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(DlPack, RefusesWhatItCannotUseAndStillReleasesIt) {
  const auto refusal = [](const auto& spoil) {
    Foreign foreign;
    spoil(foreign.managed.dl_tensor);
    std::string message = message_of([&] { from_dlpack(&foreign.managed); });
    EXPECT_EQ(foreign.deletions, 1) << message;
    return message;
  };
  EXPECT_TRUE(contains(refusal([](DLTensor& t) { t.device.device_type = kDLCUDA; }),
                       "from_dlpack: expected the CPU's memory"));
  EXPECT_TRUE(contains(refusal([](DLTensor& t) { t.dtype = {kDLBfloat, 16, 1}; }),
                       "no dtype has DLPack's code 4"));
  EXPECT_TRUE(contains(refusal([](DLTensor& t) { t.byte_offset = 17; }), "not aligned"));
  EXPECT_TRUE(contains(refusal([](DLTensor& t) { t.shape[0] = -1; }), "negative extent"));
  EXPECT_TRUE(contains(refusal([](DLTensor& t) { t.strides[1] = INT64_MAX; }), "overflows"));
  EXPECT_TRUE(contains(refusal([](DLTensor& t) { t.data = nullptr; }), "null pointer"));
}

TEST(DlPack, ExportsAFinishedViewThatOutlivesItsTensor) {
  DLManagedTensor* managed = to_dlpack(square(tensor_of({2, 2}, {1, 2, 3, 4})).permute({1, 0}));
  const DLTensor& lent = managed->dl_tensor;
  EXPECT_EQ(std::vector<int>({lent.ndim, lent.dtype.code, lent.dtype.bits}),
            std::vector<int>({2, kDLFloat, 64}));
  EXPECT_EQ(static_cast<const double*>(lent.data)[lent.strides[1]], 9);
  managed->deleter(managed);
}

TEST(DlPack, EveryDTypeSurvivesAnotherOwner) {
  for (const DType dtype : kAllDTypes) {
    const Tensor tensor = Tensor::full(dtype, {3}, 1);
    EXPECT_EQ(from_dlpack(to_dlpack(tensor)).var(), tensor.var());
    DLManagedTensor* lent = to_dlpack(tensor);
    DLManagedTensor borrowed = {lent->dl_tensor, nullptr, nullptr};
    EXPECT_EQ(from_dlpack(&borrowed).spec(), tensor.spec());
    default_engine().wait_all();
    lent->deleter(lent);
  }
}

}  // namespace
}  // namespace tensan::test
