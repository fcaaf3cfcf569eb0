#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "tensan/ops/registry.h"
#include "tensan/tensor/dlpack_abi.h"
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
  DLManagedTensorVersioned versioned = {
      {1, 0},
      this,
      [](DLManagedTensorVersioned* self) { ++static_cast<Foreign*>(self->manager_ctx)->deletions; },
      0,
      managed.dl_tensor};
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

TEST(DlPack, ImportsAnyMinorVersion) {
  for (const uint32_t minor_version : {0U, 3U, 99U}) {
    Foreign foreign;
    foreign.versioned.version.minor = minor_version;
    foreign.versioned.flags = 2;  // The producer made a copy, which the consumer may write to.
    {
      const Tensor tensor = from_dlpack(&foreign.versioned);
      tensor += 10;
      EXPECT_HOLDS(tensor, {14, 15, 16, 11, 12, 13});
      EXPECT_EQ(foreign.deletions, 0);
    }
    default_engine().wait_all();
    EXPECT_EQ(foreign.values[1], 11);
    EXPECT_EQ(foreign.deletions, 1);
  }
}

TEST(DlPack, NullStridesMeanRowMajorOrder) {
  Foreign foreign;
  foreign.versioned.dl_tensor.strides = nullptr;
  foreign.versioned.dl_tensor.byte_offset = 0;
  foreign.versioned.deleter = nullptr;
  EXPECT_HOLDS(from_dlpack(&foreign.versioned), {0, 1, 2, 3, 4, 5});
  default_engine().wait_all();
}

// Every field after the deleter lies in a page that cannot be read.
TEST(DlPack, AnotherMajorVersionIsOnlyDeleted) {
  constexpr size_t kStableBytes = offsetof(DLManagedTensorVersioned, flags);
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* pages = mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  std::byte* guard = static_cast<std::byte*>(pages) + page;
  ASSERT_EQ(mprotect(guard, page, PROT_NONE), 0);
  for (const uint32_t major_version : {0U, 2U}) {
    Foreign foreign;
    foreign.versioned.version = {major_version, 7};
    void* head = std::memcpy(guard - kStableBytes, &foreign.versioned, kStableBytes);
    EXPECT_ERROR(from_dlpack(static_cast<DLManagedTensorVersioned*>(head)),
                 "expected DLPack 1.x, got " + std::to_string(major_version) + ".7");
    EXPECT_EQ(foreign.deletions, 1);
  }
  munmap(pages, 2 * page);
}

TEST(DlPack, NothingWritesToAReadOnlyImport) {
  Foreign foreign;
  foreign.versioned.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  {
    const Tensor tensor = from_dlpack(&foreign.versioned);
    const Tensor ones = Tensor::full(DType::kFloat32, {2, 3}, 1);
    EXPECT_EQ(tensor.data<float>(), &foreign.values[4]);
    EXPECT_ERROR(tensor += 1, "is read-only");
    EXPECT_ERROR(tensor.slice(0, 0, 1).view_as({3, 1}).permute({1, 0}) *= 2, "is read-only");
    const OpCall call(find_op("square"), {ones});
    EXPECT_ERROR(call.run_into({tensor}), "is read-only");
    EXPECT_ERROR(call.run_gradient(call.run(), {ones}, {{GradRequest::kWrite, tensor}}),
                 "is read-only");
    EXPECT_ERROR(to_dlpack(tensor), "only to_dlpack_versioned");
    EXPECT_FALSE(tensor.contiguous().is_read_only());  // That is a copy.

    Tape tape;
    const Tensor loss = sum(tensor * ones);
    EXPECT_ERROR(tape.backward(loss, {{ones, {GradRequest::kAdd, tensor}}}), "is read-only");
    EXPECT_HOLDS(tape.gradients(loss, {ones})[0], {4, 5, 6, 1, 2, 3});
  }
  default_engine().wait_all();
  EXPECT_EQ(foreign.values, Foreign().values);
}

TEST(DlPack, TheReadOnlyFlagSurvivesARoundTrip) {
  const Tensor tensor = vector_of({1, 2});
  DLManagedTensorVersioned* lent = to_dlpack_versioned(tensor);
  EXPECT_EQ(lent->version.major, 1U);
  EXPECT_EQ(lent->flags, 0U);
  lent->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  const Tensor back = from_dlpack(lent);
  EXPECT_EQ(back.var(), tensor.var());
  EXPECT_FALSE(tensor.is_read_only());
  lent = to_dlpack_versioned(back);
  EXPECT_EQ(lent->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_TRUE(from_dlpack(lent).is_read_only());
}

TEST(DlPack, AnEmptyExportHasStridesAndNoData) {
  DLManagedTensorVersioned* lent = to_dlpack_versioned(Tensor::empty(DType::kInt32, {0, 3}));
  EXPECT_EQ(lent->dl_tensor.data, nullptr);
  ASSERT_NE(lent->dl_tensor.strides, nullptr);
  EXPECT_EQ(lent->dl_tensor.strides[1], 1);
  lent->deleter(lent);
}

TEST(DlPack, NegativeStridesGiveTheRightValues) {
  Foreign foreign;
  foreign.strides = {-1, -2};
  foreign.versioned.dl_tensor.byte_offset = 6 * sizeof(float);
  {
    const Tensor tensor = from_dlpack(&foreign.versioned);
    EXPECT_EQ(tensor.to_vector<float>(), (std::vector<float>{6, 4, 2, 5, 3, 1}));
    EXPECT_HOLDS(sum(tensor, 1), {12, 9});
    EXPECT_HOLDS(matmul(tensor, tensor.permute({1, 0})), {56, 44, 44, 35});
    {
      Tape tape;
      EXPECT_HOLDS(tape.gradients(sum(square(tensor)), {tensor})[0], {12, 8, 4, 10, 6, 2});
    }
    DLManagedTensorVersioned* lent = to_dlpack_versioned(tensor.slice(1, 1, 3));
    EXPECT_EQ(lent->dl_tensor.data, &foreign.values[4]);
    EXPECT_EQ(std::vector(lent->dl_tensor.strides, lent->dl_tensor.strides + 2),
              (std::vector<int64_t>{-1, -2}));
    lent->deleter(lent);
  }
  default_engine().wait_all();
}

}  // namespace
}  // namespace tensan::test
