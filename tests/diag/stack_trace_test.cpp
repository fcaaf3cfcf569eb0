#include "tensan/diag/stack_trace.h"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <cstdlib>

#include "tests/support/errors.h"

namespace tensan {
namespace {

using test::contains;

constexpr int kThrowLine = __LINE__ + 1;
[[gnu::always_inline]] inline void inlined_thrower() { throw Error("the message"); }
[[gnu::noinline]] void outlined_caller() { inlined_thrower(); }

TEST(StackTrace, AnErrorSaysWhereItWasThrown) {
  try {
    outlined_caller();
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "the message");
    const std::string trace = error.trace().to_string();
    const std::string top = trace.substr(0, trace.find('\n'));
    EXPECT_TRUE(contains(top, "inlined_thrower"));
    EXPECT_TRUE(contains(top, "stack_trace_test.cpp:" + std::to_string(kThrowLine)));
    EXPECT_TRUE(contains(trace, "outlined_caller"));
    EXPECT_EQ(error.in_context("outer").trace().to_string(), trace);
  }
}

TEST(StackTrace, PrintsAddressesThatBelongToNothing) {
  int on_stack = 0;
  const std::array<void*, 2> frames = {nullptr, &on_stack};
  EXPECT_TRUE(contains(StackTrace(frames).to_string(), "#0 0x0 (<unknown module>)\n    #1 0x"));
}

TEST(StackTraceDeathTest, TheDepthIsAnOption) {
  const auto capture = [] {
    setenv("TENSAN_OPTIONS", "stack_trace_depth=3", 1);
    std::exit(static_cast<int>(StackTrace::capture().frames().size()));
  };
  EXPECT_EXIT(capture(), testing::ExitedWithCode(3), "");
}

TEST(StackTrace, LibunwindDoesNotTakeOverExceptions) {
  Dl_info info;
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "_Unwind_Resume"), &info), 0);
  EXPECT_TRUE(contains(info.dli_fname, "libgcc_s"));

  // This crashes when two unwinders are mixed.
  const auto main = [](void* result) -> void* {
    [[maybe_unused]] const std::string needs_cleanup(100, 'x');
    pthread_exit(result);
  };
  pthread_t thread;
  void* result = nullptr;
  ASSERT_EQ(pthread_create(&thread, nullptr, main, &info), 0);
  pthread_join(thread, &result);
  EXPECT_EQ(result, &info);
}

}  // namespace
}  // namespace tensan
