#include "tensan/diag/stack_trace.h"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <cstdio>
#include <vector>

#include "tensan/diag/crash_handler.h"
#include "tests/diag/harness.h"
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

TEST(StackTrace, LeavesErrnoAlone) {
  errno = EDOM;
  const StackTrace trace = StackTrace::capture();
  EXPECT_EQ(errno, EDOM);
  EXPECT_FALSE(trace.frames().empty());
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

std::vector<void*> frames_of(const StackTrace& trace) {
  return {trace.frames().begin(), trace.frames().end()};
}

// Captures with `depth` more frames on the stack, each of which adds its return address to `chain`.
[[gnu::noinline]] void capture_below(int depth, size_t skip, std::vector<void*>& chain,
                                     StackTrace& trace) {
  // Two places of call make neighbouring frames differ.
  if (depth == 0) {
    trace = StackTrace::capture(skip);
  } else if (depth % 3 == 0) {
    capture_below(depth - 1, skip, chain, trace);
    asm volatile("nop");
  } else {
    capture_below(depth - 1, skip, chain, trace);
  }
  chain.push_back(__builtin_return_address(0));
}

TEST(StackTrace, SkipsUpToEightFramesAndKeepsAsManyAsTheOptionSays) {
  for (const size_t depth : {0U, 1U, 3U, 64U}) {
    test::check_alone("stack_trace_depth=" + std::to_string(depth), [&] {
      for (const size_t skip : {1U, 2U, 8U, 9U, 1000U}) {
        std::vector<void*> chain;
        StackTrace trace;
        capture_below(80, skip, chain, trace);
        const auto expected = std::span(chain).subspan(std::min<size_t>(skip, 8) - 1, depth);
        EXPECT_EQ(frames_of(trace), std::vector(expected.begin(), expected.end())) << skip;
      }
    });
  }
}

TEST(StackTrace, SkippingPastTheOutermostFrameLeavesNothing) {
  const auto main = [](void*) -> void* {
    const size_t size = StackTrace::capture().frames().size();
    for (size_t skip = 0; skip <= 8; ++skip)
      EXPECT_EQ(StackTrace::capture(skip).frames().size(), size - std::min(size, skip));
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, nullptr, main, nullptr), 0);
  pthread_join(thread, nullptr);
}

TEST(StackTrace, IsAValue) {
  std::vector<void*> frames;
  std::array<char, StackTrace::kMaxFrames + 1> code = {};
  for (char& each : code) frames.push_back(&each);
  StackTrace trace = StackTrace::capture(1);
  const std::vector<void*> captured = frames_of(trace);
  trace = *test::opaque(&trace);
  EXPECT_EQ(frames_of(trace), captured);
  trace = StackTrace(frames);
  frames.resize(StackTrace::kMaxFrames);
  EXPECT_EQ(frames_of(trace), frames);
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
