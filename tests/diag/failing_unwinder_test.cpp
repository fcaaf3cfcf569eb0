// An unwinder that raised an error once made the error's constructor unwind again, without end.
// This program replaces libunwind's entry point at link time, and fails in each way that it could.

#include "tensan/diag/stack_trace.h"
#include "tests/support/errors.h"

namespace {

int (*behaviour)(void** frames) = nullptr;
int calls = 0;

}  // namespace

extern "C" int unw_backtrace(void** frames, int /*capacity*/) {
  ++calls;
  return behaviour(frames);
}

namespace tensan {
namespace {

void expect_error_without_trace(int (*failure)(void**)) {
  behaviour = failure;
  calls = 0;
  const Error error("the original message");
  EXPECT_STREQ(error.what(), "the original message");
  EXPECT_TRUE(error.trace().empty());
  EXPECT_EQ(calls, 1);

  behaviour = [](void** frames) {
    frames[0] = frames[1] = &calls;
    return 2;
  };
  EXPECT_EQ(StackTrace::capture().frames().size(), 1U) << "capture must work again afterwards";
}

TEST(FailingUnwinder, RaisesAnErrorOfItsOwn) {
  expect_error_without_trace([](void**) -> int { throw Error("the unwinder failed"); });
}

TEST(FailingUnwinder, RunsOutOfMemory) {
  expect_error_without_trace([](void**) -> int { throw std::bad_alloc(); });
}

TEST(FailingUnwinder, AsksForATraceItself) {
  expect_error_without_trace(
      [](void**) { return static_cast<int>(StackTrace::capture().frames().size()); });
}

TEST(FailingUnwinder, ReturnsAnErrorCode) {
  expect_error_without_trace([](void**) { return -1; });
}

}  // namespace
}  // namespace tensan
