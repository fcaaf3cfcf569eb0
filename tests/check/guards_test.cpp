// What guard pages and large thread teams catch without instrumentation, and what they allow.

#include <cblas.h>
#include <omp.h>

#include <array>
#include <complex>
#include <cstdint>
#include <thread>

#include "tensan/base/build.h"
#include "tensan/engine/engine.h"
#include "tests/check/fixture.h"

namespace tensan::test {
namespace {

TENSAN_UNINSTRUMENTED [[gnu::noinline]] void peek(const volatile float* array, int64_t index) {
  [[maybe_unused]] const float value = array[index];
}
TENSAN_UNINSTRUMENTED [[gnu::noinline]] void poke(volatile float* array, int64_t index) {
  array[index] = 1;
}

template <class Use>
void with_slice(int64_t count, const Use& use, int64_t read_ahead = 0) {
  WorkspaceLayout layout;
  layout.add<char>("before", 3);
  const auto slice = layout.add<float>("slice", count);
  layout.add<char>("after", 5000);
  layout.allow_read_ahead<float>(read_ahead);
  const Workspace workspace(layout);
  use(workspace[slice].data());
}

class AuditGuards : public AuditOfCopy {
 protected:
  AuditGuards() { options.only = {"bounds"}; }
};

TEST_F(AuditGuards, SeeAReadOfAnOutput) {
  record.kernel = [](const KernelArgs& args) { peek(floats_out(args).data(), 5); };
  expect_failure("output 'out' .5 elements of 4 bytes. was read past its end, at index 5");
}

TEST_F(AuditGuards, SeeAWriteFarBeforeAnInput) {
  record.kernel = [](const KernelArgs& args) {
    poke(const_cast<float*>(floats_in(args).data()), -1000000);
  };
  expect_failure("input 'x' ~ was written before its start, at index -1000000");
}

TEST_F(AuditGuards, SeeAReadInAGradient) {
  record.gradient = [](const GradientArgs& args) {
    peek(args.output_grads[0].elements<float>().data(), 5);
  };
  expect_failure("input 'the gradient of out' ~ was read past its end, at index 5");
}

TEST_F(AuditGuards, SeeAReadPastASlice) {
  record.kernel = [](const KernelArgs&) { with_slice(32, [](float* slice) { peek(slice, 32); }); };
  expect_failure("workspace slice 'slice' ~ was read past its end, at index 32");
}

TEST_F(AuditGuards, SeeAReadBeforeASlice) {
  record.kernel = [](const KernelArgs&) { with_slice(7, [](float* slice) { peek(slice, -1); }); };
  expect_failure("workspace slice 'slice' ~ was read before its start, at index -1");
}

TEST_F(AuditGuards, SeeAWriteToThePaddingThatAlignsASlice) {
  record.kernel = [](const KernelArgs&) { with_slice(7, [](float* slice) { poke(slice, 7); }); };
  expect_failure("workspace slice 'slice' ~ was written past its end, at index 7");
}

TEST_F(AuditGuards, CoverAWorkspaceOfAnotherThreadAndGiveItsStack) {
  record.kernel = [](const KernelArgs&) {
    std::thread([] { with_slice(16, [](float* slice) { peek(slice, 16); }); }).join();
  };
  expect_failure("'slice' ~ was read past its end, at index 16.~#0 ~peek.*guards_test.cpp", "");
}

TEST_F(AuditGuards, KeepWhatAWorkspacePromises) {
  record.kernel = [](const KernelArgs& args) {
    copy_each(args);
    const auto use = [](float* slice) {
      if (reinterpret_cast<uintptr_t>(slice) % WorkspaceLayout::kAlignmentBytes != 0) std::abort();
      peek(slice, 7 + 4999);
    };
    with_slice(7, use, /*read_ahead=*/5000);
  };
  expect_pass();
}

TEST_F(AuditGuards, LeaveOtherFaultsToTheCrashHandler) {
  record.kernel = [](const KernelArgs&) {
    static constexpr float kReadOnly = 0;
    float* const volatile place = const_cast<float*>(&kReadOnly);
    poke(place, 0);
  };
  expect_failure("tensan: crash");
}

// out = a * x, where x is the last column of a. OpenBLAS reads one stride past it.
template <int kExtraColumns>
void times_own_column(const KernelArgs& args) {
  using Complex = std::complex<double>;
  const auto a = args.inputs[0].elements<Complex>();
  const auto n = static_cast<int>(args.inputs[0].shape[0]);
  const Complex one = 1;
  const Complex zero = 0;
  cblas_zgemv(CblasColMajor, CblasNoTrans, n, n + kExtraColumns, &one, a.data(), n,
              &a[static_cast<size_t>(n) - 1], n, &zero, args.outputs[0].elements<Complex>().data(),
              1);
}

class AuditOfBlas : public AuditOfCopy {
 protected:
  AuditOfBlas() {
    options = {.cases = 40, .size = 0, .only = {"bounds", "garbage"}};
    record.dtypes = {DType::kComplex128};
    record.infer = [](std::span<const TensorSpec> inputs, const Params&) {
      return std::vector<TensorSpec>{{inputs[0].dtype, {inputs[0].shape[0]}}};
    };
    record.sample = [](Sampler& sampler, DType dtype) -> Sample {
      const int64_t n = sampler.between(1, 40);
      return {{sampler.tensor(dtype, {n, n})}};
    };
  }
};

TEST_F(AuditOfBlas, LetsItReadAhead) {
  record.kernel = times_own_column<0>;
  expect_pass();
}

TEST_F(AuditOfBlas, BlamesAnInputThatIsTooShort) {
  record.kernel = times_own_column<1>;
  expect_failure("input 'x' ~ was read past its end, at index 1, by BLAS, and the result depends");
}

TEST_F(AuditOfBlas, BlamesAReadBeforeAnInput) {
  record.kernel = [](const KernelArgs& args) {
    const auto out = args.outputs[0].elements<std::complex<double>>();
    const std::complex<double> one = 1;
    const std::complex<double> zero = 0;
    const std::complex<double>* const a = args.inputs[0].elements<std::complex<double>>().data();
    const auto n = static_cast<int>(out.size());
    cblas_zgemv(CblasColMajor, CblasNoTrans, n, 1, &one, a - 1, n, &one, 1, &zero, out.data(), 1);
  };
  expect_failure("input 'x' ~ was read before its start~, by BLAS, and the result depends");
}

TEST_F(AuditGuards, BlameAnOutputThatIsTooShortForBlas) {
  record.kernel = [](const KernelArgs& args) {
    const std::array<float, 6> zeros = {};
    cblas_saxpy(6, 1, zeros.data(), 1, floats_out(args).data(), 1);
  };
  expect_failure("output 'out' ~ was written past its end, at index 5");
}

class AuditThreads : public AuditOfCopy {
 protected:
  AuditThreads() { options.only = {"threads"}; }
};

TEST_F(AuditThreads, OutnumberSlotsForOpenMp) {
  record.kernel = [](const KernelArgs& args) {
    copy_each(args);
    with_slice(128, [](float* slots) {
#pragma omp parallel
      poke(slots, omp_get_thread_num());
    });
  };
  expect_failure("'slice' .128 elements~ was written past its end");
}

TEST_F(AuditThreads, OutnumberSlotsForWorkers) {
  record.kernel = [](const KernelArgs& args) {
    copy_each(args);
    with_slice(128, [](float* slots) {
      parallel_for(0, current_engine().workers(), 1,
                   [&](int64_t first, int64_t /*last*/) { poke(slots, first); });
    });
  };
  expect_failure("'slice' .128 elements~ was written past its end");
}

TEST_F(AuditThreads, ShowAResultThatIsWrongOnMany) {
  record.sample = vector_of<1>;
  record.kernel = [](const KernelArgs& args) {
    floats_out(args)[0] = current_engine().workers() > 100 ? 0 : floats_in(args)[0];
  };
  expect_failure("on [0-9]+ threads, out.0. is 0, but the reference has");
}

}  // namespace
}  // namespace tensan::test
