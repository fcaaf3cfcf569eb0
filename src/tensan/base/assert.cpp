#include "tensan/base/assert.h"

#include <unistd.h>

#include <cstdlib>

#include "tensan/base/text/writer.h"

// NOLINTNEXTLINE(bugprone-exception-escape): {fmt} throws only for formats that do not compile.
void tensan::internal::fail_assertion(const char* condition, const char* file, int line) noexcept {
  FileWriter(STDERR_FILENO)
      .print("tensan: {}:{}: Assertion `{}' failed. This is a bug in tensan.\n", file, line,
             condition);
  std::abort();
}
