#include "tensan/base/sys.h"

#include <gtest/gtest.h>

#include <cerrno>
#include <filesystem>

#include "tensan/base/descriptor.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/error.h"
#include "tensan/diag/files/atomic_file.h"
#include "tensan/diag/files/text_file.h"
#include "tests/support/alone.h"
#include "tests/support/failing_calls.h"

namespace tensan::internal {
namespace {

constexpr std::string_view kContents = "a line that takes several short transfers\n";

void save(const std::string& path) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(kContents)));
  file.sync();
  file.close();
  file.commit();
}

TEST(SystemCalls, AFailedCallIsNotMade) {
  const test::Scratch scratch;
  const std::string path = scratch.write("file", "");
  const test::FailingCalls failing("unlink", {.error = EROFS});
  EXPECT_EQ(sys::unlink(path.c_str()), -1);
  EXPECT_EQ(errno, EROFS);
  EXPECT_TRUE(std::filesystem::exists(path));
}

TEST(SystemCalls, EachKindFailsInItsOwnWay) {
  {
    const test::FailingCalls failing("mmap", {.error = ENOMEM});
    EXPECT_EQ(sys::mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MAP_FAILED);
  }
  {
    const test::FailingCalls failing("getpid", {.error = EPERM}, /*spared=*/1);
    EXPECT_EQ(TENSAN_SYSCALL(getpid), getpid());
    EXPECT_EQ(TENSAN_SYSCALL(getpid), -1);
  }
  const test::FailingCalls failing("pthread_create", {.error = EAGAIN});
  pthread_t thread;
  EXPECT_EQ(start_thread(thread, kReporterStackBytes, nullptr, nullptr), EAGAIN);
}

TEST(SystemCalls, ShortAndInterruptedTransfersLoseNothing) {
  const test::Scratch scratch;
  const std::string path = scratch.path("file");
  for (const char* call : {"read", "write"}) {
    for (const sys::Fault fault : {sys::Fault{.is_short = true}, sys::Fault{.error = EINTR}}) {
      const test::FailingCalls failing(call, fault, /*spared=*/0, /*times=*/3);
      save(path);
      std::array<char, 64> buffer;
      EXPECT_EQ(read_start_of_file(path.c_str(), buffer), kContents);
      EXPECT_EQ(read_text_file(path, 1000), kContents);
      EXPECT_TRUE(failing.has_struck());
    }
  }
}

TEST(SystemCalls, AFileThatCannotBeSavedStaysAsItWas) {
  for (const char* call : {"stat", "faccessat", "open", "write", "fsync", "rename"}) {
    SCOPED_TRACE(call);
    const test::Scratch scratch;
    const std::string path = scratch.write("file", "old");
    {
      const test::FailingCalls failing(call, {.error = EIO});
      EXPECT_THROW(save(path), Error);
    }
    EXPECT_EQ(scratch.read(""), "old");  // And no temporary file is left.
  }
}

}  // namespace
}  // namespace tensan::internal
