#include "tensan/diag/stack_trace.h"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "tensan/diag/crash_handler.h"
#include "tests/support/alone.h"
#include "tests/support/errors.h"
#include "tests/support/faults.h"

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

// Calls `callback` from inside the library, which is then unloaded.
void call_through(const char* library, void (*callback)()) {
  void* handle = dlopen(library, RTLD_NOW);
  reinterpret_cast<void (*)(void (*)())>(dlsym(handle, "call_back"))(callback);
  dlclose(handle);
}

void print_trace() { std::fputs(StackTrace::capture().to_string().c_str(), stderr); }

void crash() {
  install_crash_handler();
  test::write_near_null();
  test::keep_frame();
}

constexpr const char* kNamedFrames =
    " in plugin::inlined.void ~/plugin.cpp:5\n~ in plugin::outlined.void ~/plugin.cpp:8\n"
    "~ in call_back ~/plugin.cpp:15\n";
constexpr const char* kStrippedFrames =
    "#[0-9] 0x[0-9a-f]+ ./~libstripped_plugin.so\\+0x[0-9a-f]{3,5}.\n~ in call_back ./~so\\+0x";

TEST(StackTrace, NamesFramesInLoadedLibraries) {
  for (void (*callback)() : {print_trace, crash}) {
    EXPECT_TRUE(test::run_alone("", [&] { call_through(PLUGIN, callback); }).says(kNamedFrames));
    EXPECT_TRUE(test::run_alone("", [&] {
                  call_through(STRIPPED_PLUGIN, callback);
                }).says(kStrippedFrames));
  }
}

TEST(StackTrace, ACrashFindsALibraryThatWasLoadedByARelativePath) {
  const test::Outcome outcome = test::run_alone("", [] {
    const std::filesystem::path path = PLUGIN;
    std::filesystem::current_path(path.parent_path());
    call_through(("./" + path.filename().string()).c_str(), [] {
      std::filesystem::current_path("/");
      crash();
    });
  });
  EXPECT_TRUE(outcome.says(kNamedFrames));
}

#ifdef __x86_64__  // QEMU does not show that a mapped file has been deleted.
TEST(StackTrace, ACrashTakesNoNamesFromTheFileThatReplacedALibrary) {
  const test::Scratch scratch;
  const test::Outcome outcome = test::run_alone("", [&] {
    static const std::string kPath = scratch.path("copy.so");
    std::filesystem::copy_file(STRIPPED_PLUGIN, kPath);
    call_through(kPath.c_str(), [] {
      std::filesystem::remove(kPath);
      std::filesystem::copy_file(PLUGIN, kPath);
      crash();
    });
  });
  EXPECT_TRUE(outcome.says("note: ~copy.so' has been deleted or replaced"));
  EXPECT_FALSE(outcome.says("plugin.cpp.*SUMMARY: tensan"));
}
#endif

TEST(StackTrace, ForgetsTheNamesInAnUnloadedLibrary) {
  const test::Outcome outcome = test::run_alone("", [] {
    call_through(PLUGIN, print_trace);
    call_through(STRIPPED_PLUGIN, print_trace);  // Most likely at the same address.
  });
  EXPECT_TRUE(outcome.says(std::string(kNamedFrames) + ".*" + kStrippedFrames));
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
