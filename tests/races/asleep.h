#pragma once

#include <sys/types.h>

#include <array>
#include <string_view>

#include "tensan/base/system/thread.h"

namespace tensan::internal {

inline bool is_asleep(pid_t thread) {
  std::array<char, 128> buffer = {};
  return read_thread_file(thread, "stat", buffer).find(") S ") != std::string_view::npos;
}

}  // namespace tensan::internal
