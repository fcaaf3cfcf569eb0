#include "tensan/diag/crash/signal_stack.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <vector>

#include "tensan/base/memory.h"
#include "tensan/base/system/thread.h"
#include "tests/diag/harness.h"
#include "tests/support/failing_calls.h"

namespace tensan::test {
namespace {

using internal::prepare_thread;
using internal::this_thread_stack;

stack_t signal_stack() {
  stack_t stack = {};
  sigaltstack(nullptr, &stack);
  return stack;
}

// Runs `body` on a new thread, and `last` on that thread after tensan has cleaned up.
void on_thread_then(const std::function<void()>& body, const std::function<void()>& last) {
  static pthread_key_t key;
  // The destructor puts itself off to the second round, when those of all other keys have run.
  pthread_key_create(&key, [](void* function) {
    constinit thread_local bool is_first_round = true;
    std::exchange(is_first_round, false) ? void(pthread_setspecific(key, function))
                                         : (*static_cast<const std::function<void()>*>(function))();
  });
  std::thread([&] {
    pthread_setspecific(key, &last);
    body();
  }).join();
  pthread_key_delete(key);
}

TEST(SignalStack, TheFirstCallRecordsTheThreadsBounds) {
  const auto main = [](void*) -> void* {
    EXPECT_EQ(this_thread_stack().size_bytes, 0U);
    prepare_thread("first");
    const void* const first = signal_stack().ss_sp;
    prepare_thread("second");
    EXPECT_EQ(signal_stack().ss_sp, first);

    const internal::ThreadStack stack = this_thread_stack();
    EXPECT_STREQ(stack.size_setting, "first");
    EXPECT_EQ(stack.size_bytes, 4U << 20);
    EXPECT_EQ(stack.guard_bytes, internal::kStackGuardBytes);
    EXPECT_LT(internal::address_of(__builtin_frame_address(0)) - stack.low, stack.size_bytes);
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(internal::start_thread(thread, 4U << 20, main, nullptr), 0);
  pthread_join(thread, nullptr);
}

TEST(SignalStack, IsWritableAndHasAGuardBelowIt) {
  std::thread([] {
    prepare_thread("");
    const stack_t stack = signal_stack();
    auto* const low = static_cast<volatile char*>(stack.ss_sp);
    low[0] = 1;
    low[stack.ss_size - 1] = 1;
    EXPECT_EQ(stack.ss_flags, 0);
    EXPECT_FALSE(internal::is_readable(internal::address_of(low) - 8));
  }).join();
}

TEST(SignalStack, TheEarlierOneIsBackWhenTheThreadEnds) {
  stack_t earlier = {};
  on_thread_then(
      [&] {
        earlier = signal_stack();
        prepare_thread("");
        EXPECT_NE(signal_stack().ss_sp, earlier.ss_sp);
      },
      [&] {
        EXPECT_EQ(signal_stack().ss_sp, earlier.ss_sp);
        EXPECT_EQ(signal_stack().ss_flags, earlier.ss_flags);
      });
}

TEST(SignalStack, ALaterOneIsLeftInPlace) {
  std::vector<char> memory(1 << 20);
  const stack_t later = {.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
  stack_t earlier = {};
  on_thread_then(
      [&] {
        earlier = signal_stack();
        prepare_thread("");
        sigaltstack(&later, nullptr);
      },
      [&] {
        EXPECT_EQ(signal_stack().ss_sp, later.ss_sp);
        sigaltstack(&earlier, nullptr);  // ASan unmaps whichever one it finds.
      });
}

TEST(SignalStack, LeavesNoMappingWhicheverCallFails) {
  for (const std::string_view call : {"none", "mmap", "mprotect"}) {
    const auto run_thread = [&] {
      const FailingCalls failing(call, {.error = ENOMEM});
      std::thread([&] {
        const void* const earlier = signal_stack().ss_sp;
        prepare_thread("");
        EXPECT_EQ(signal_stack().ss_sp != earlier, call == "none") << call;
        EXPECT_GT(this_thread_stack().size_bytes, 0U);
      }).join();
    };
    run_thread();  // The C library keeps the first thread's stack and arena for later ones.
    const size_t before = count_mapped_bytes();
    for (int i = 0; i < 8; ++i) run_thread();
    EXPECT_LT(count_mapped_bytes(), before + (32U << 20)) << call;
  }
}

}  // namespace
}  // namespace tensan::test
