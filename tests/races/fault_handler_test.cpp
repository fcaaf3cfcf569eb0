#include "tensan/engine/audit/fault_handler.h"

#include <unistd.h>

#include <csignal>

#include "tensan/base/arch/context.h"
#include "tests/races/records.h"
#include "tests/support/alone.h"
#include "tests/support/faults.h"

namespace tensan::internal {
namespace {

// Returns its own return address.
[[gnu::noinline]] TENSAN_UNINSTRUMENTED void* access_byte(volatile char* byte, bool writes) {
  if (writes) *byte = 1;
  [[maybe_unused]] const char value = *byte;
  return __builtin_return_address(0);
}

TEST(FaultHandler, DescribesTheAccessAndTriesItAgain) {
  static PageFault seen;
  static StackTrace trace;
  static const TestPages memory(1);
  install_fault_handler([](const PageFault& fault) {
    seen = fault;
    trace = fault.trace();
    return mprotect(memory.at(0).data(), 1, PROT_READ | PROT_WRITE) == 0;
  });
  StackTrace::capture();  // The first capture allocates, which the handler should not.
  for (const bool writes : {false, true}) {
    mprotect(memory.at(0).data(), 1, PROT_NONE);
    char* const byte = reinterpret_cast<char*>(&memory.at(0)[77]);
    void* const caller = access_byte(byte, test::opaque(writes));
    const HiddenFromTsan as_in_the_handler;
    EXPECT_EQ(seen.address, byte);
    EXPECT_EQ(seen.is_write.value_or(writes), writes);
    EXPECT_EQ(*byte, writes ? 1 : 0);
    ASSERT_GE(trace.frames().size(), 2U);
    EXPECT_EQ(instruction_before(trace.frames()[0]), seen.instruction);
    EXPECT_EQ(trace.frames()[1], caller);
  }
}

TEST(FaultHandler, ATraceThatMissesTheAccessHasThatFrameAlone) {
  const StackTrace trace = PageFault{nullptr, false, 0x1234}.trace();
  ASSERT_EQ(trace.frames().size(), 1U);
  EXPECT_EQ(trace.frames()[0], as_return_address(0x1234));
}

TEST(FaultHandlerDeathTest, LeavesAloneTheFaultsThatNoPermissionWouldCure) {
  const auto expect_crash = [](const std::function<void()>& fault) {
    const test::Outcome outcome = test::run_alone("", [&] {
      std::signal(SIGSEGV, SIG_DFL);  // A sanitizer would add a slow report of its own.
      install_fault_handler([](const PageFault& /*fault*/) -> bool { _exit(3); });
      fault();
    });
    EXPECT_TRUE(outcome.died_by(SIGSEGV));
  };
  expect_crash(test::write_near_null);
  const TestPages data(2);  // UBSan reads the bytes before a function.
  expect_crash([&] { reinterpret_cast<void (*)()>(data.at(1).data())(); });
}

}  // namespace
}  // namespace tensan::internal
