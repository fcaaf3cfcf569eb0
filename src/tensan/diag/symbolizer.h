// Turns return addresses into names and source lines, with libdw.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tensan::internal {

// Whatever is unknown is empty.
struct Frame {
  uintptr_t address = 0;
  std::string function;
  std::string file;
  int line = 0;
  std::string module;
  uintptr_t module_offset = 0;

  // "file:line", or failing that "(module+0x1f)".
  std::string place() const;
};

// At least one frame for each address, and one more for each call inlined there.
std::vector<Frame> symbolize(std::span<void* const> return_addresses);

// A numbered line for each frame, in the sanitizers' format.
std::string format_frames(std::span<const Frame> frames);

}  // namespace tensan::internal
