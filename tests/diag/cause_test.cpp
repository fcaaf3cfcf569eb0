// The first line of a crash report, for signals that are hard to bring about.

#include "tensan/diag/crash/cause.h"

#include <sys/mman.h>

#include "tensan/base/memory.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash/signal_stack.h"
#include "tests/diag/harness.h"
#include "tests/support/seeds.h"

namespace tensan::test {
namespace {

constexpr uintptr_t kCode = 0xc0de0;

std::string description_of(FakeSignal signal) {
  internal::StringWriter out;
  describe_signal(out, signal.event());
  return out.take();
}

// What follows the thread's name.
std::string reason_for(const FakeSignal& signal) {
  const std::string text = description_of(signal);
  return text.substr(text.find("': ") + 3);
}

TEST(Cause, NamesTheSignalAndTheThread) {
  on_threads(1, [](size_t) {
    internal::name_this_thread("fifteen letters");
    EXPECT_EQ(description_of({SIGILL, ILL_ILLOPC, kCode, kCode, 0}),
              fmt::format("SIGILL in thread {} 'fifteen letters': illegal instruction", gettid()));
  });
}

TEST(Cause, AThreadThatHasEndedHasNoName) {
  internal::StringWriter out;
  describe_thread(out, INT32_MAX);
  EXPECT_EQ(out.take(), "thread 2147483647");
}

TEST(Cause, OfEachSignal) {
  struct Case {
    int signal;
    int code;
    uintptr_t address;
    const char* reason;
  };
  const auto self = static_cast<uintptr_t>(getpid());
  for (const Case& each : std::initializer_list<Case>{
           {SIGSEGV, SI_USER, 0, "sent by process 0"},
           {SIGABRT, SI_TKILL, INT32_MAX, "sent by process 2147483647"},
           {SIGABRT, SI_TKILL, self, "the program aborted"},
           {SIGBUS, SI_USER, self, "raised by the program"},
           {SIGSEGV, SEGV_MAPERR, 0xfff, "access to address 0xfff (a null pointer)"},
           {SIGSEGV, SEGV_MAPERR, 0x1000, "access to address 0x1000 (not mapped)"},
           {SIGSEGV, SEGV_ACCERR, 0x1000, "access to address 0x1000 (not permitted)"},
           {SIGSEGV, SEGV_ACCERR, kCode, "jump to address 0xc0de0, which holds no code"},
           {SIGSEGV, SI_KERNEL, kCode, "access to an invalid address"},
           {SIGBUS, BUS_ADRALN, 0x1001, "access to address 0x1001 (misaligned)"},
           {SIGBUS, BUS_ADRERR, 0x1000,
            "access to address 0x1000 (a mapped file is too short, or its disk full)"},
           {SIGFPE, FPE_INTDIV, kCode, "integer division by zero, or overflow"},
           {SIGFPE, FPE_FLTOVF, kCode, "arithmetic exception"}}) {
    EXPECT_EQ(reason_for({each.signal, each.code, each.address, kCode, 0}), each.reason);
  }
}

#ifdef __x86_64__
TEST(Cause, TellsAReadFromAWrite) {
  FakeSignal fault(SIGSEGV, SEGV_MAPERR, 0, kCode, 0);
  fault.context.uc_mcontext.gregs[REG_TRAPNO] = 14;
  EXPECT_EQ(reason_for(fault), "read of address 0x0 (a null pointer)");
  fault.context.uc_mcontext.gregs[REG_ERR] = 2;
  EXPECT_EQ(reason_for(fault), "write to address 0x0 (a null pointer)");
}
#endif

TEST(Cause, SizesAreRoundedToTheNearestKibibyte) {
  for (const auto& [bytes, text] : std::map<uint64_t, std::string>{{0, "0 bytes"},
                                                                   {1535, "1535 bytes"},
                                                                   {1536, "2 KiB"},
                                                                   {2559, "2 KiB"},
                                                                   {2560, "3 KiB"},
                                                                   {4ULL << 30, "4194304 KiB"}}) {
    internal::StringWriter out;
    internal::describe_size(out, bytes);
    EXPECT_EQ(out.take(), text);
  }
}

// From low addresses to high: some other mapping, a gap that cannot be read, and a stack.
class OverflowCause : public testing::Test {
 protected:
  static constexpr intptr_t kPartBytes = 128 << 10;
  static constexpr size_t kGuardBytes = 8192;

  // The first two are offsets from the stack's low end.
  struct Case {
    intptr_t sp;
    intptr_t address;
    bool is_overflow;
  };

  OverflowCause() { mprotect(mapping_ + kPartBytes, kPartBytes, PROT_NONE); }
  ~OverflowCause() override { internal::unmap(mapping_, 3 * kPartBytes); }

  uintptr_t at(intptr_t offset) const {
    return internal::address_of(mapping_ + (2 * kPartBytes) + offset);
  }

  FakeSignal fault(intptr_t sp, intptr_t address) const {
    return {SIGSEGV, SEGV_ACCERR, at(address), kCode, at(sp)};
  }

  void expect(std::initializer_list<Case> cases) const {
    for (const Case& each : cases) {
      EXPECT_EQ(is_stack_overflow(fault(each.sp, each.address).event()), each.is_overflow)
          << "sp " << each.sp << ", address " << each.address;
    }
  }

 private:
  char* const mapping_ = static_cast<char*>(internal::map_zeros(3 * kPartBytes));
};

TEST_F(OverflowCause, OnAStackOfUnknownBounds) {
  on_threads(1, [&](size_t) {
    expect({{511, -1, true},
            {512, 0, false},
            {0, -512, true},
            {0, -513, false},
            {-70000, -70000 + 65535, true},
            {-70000, -70000 + 65536, false}});
    EXPECT_EQ(reason_for(fault(0, -8)), "it overflowed its stack");
  });
}

TEST_F(OverflowCause, OnAStackOfKnownBounds) {
  on_threads(1, [&](size_t) {
    internal::note_thread_stack({.low = at(0), .size_bytes = 65024, .guard_bytes = kGuardBytes});
    expect({{0, -512, true},
            {0, -513, false},
            {511, 0, true},
            {512, 0, false},
            {100, 4095, true},
            {100, 4096, false},
            {-100000, -50000, true}});
    // A large frame has taken the stack pointer into the other mapping.
    expect({{-200000, -8192, true},
            {-200000, -8193, false},
            {-200000, -200000 + 4095, true},
            {-200000, -200000 + 4096, false}});
    EXPECT_EQ(reason_for(fault(0, -8)), "it overflowed its stack of 64 KiB");
  });
}

TEST_F(OverflowCause, IsNotAnotherFaultOnAFullStack) {
  on_threads(1, [&](size_t) {
    const auto overflows = [](FakeSignal signal) { return is_stack_overflow(signal.event()); };
    EXPECT_TRUE(overflows({SIGBUS, BUS_ADRERR, at(-8), kCode, at(0)}));
    EXPECT_FALSE(overflows({SIGILL, ILL_ILLOPC, at(-8), kCode, at(0)}));
    EXPECT_FALSE(overflows({SIGSEGV, SEGV_ACCERR, at(-8), at(-8), at(0)})) << "a wild jump";
    EXPECT_FALSE(overflows({SIGSEGV, SEGV_MAPERR, 4095, kCode, 4095})) << "a null stack pointer";
    EXPECT_TRUE(overflows({SIGSEGV, SEGV_MAPERR, 4096, kCode, 4096}));
  });
}

}  // namespace
}  // namespace tensan::test
