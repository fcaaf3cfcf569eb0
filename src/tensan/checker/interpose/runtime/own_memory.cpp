#include "tensan/checker/interpose/runtime/own_memory.h"

#include <unistd.h>

#include "tensan/base/text/writer.h"

namespace tensan::checker {

void fail_for_lack_of_memory() {
  internal::write_to_file(STDERR_FILENO, "tensan: the checker is out of memory\n");
  _exit(2);
}

}  // namespace tensan::checker
