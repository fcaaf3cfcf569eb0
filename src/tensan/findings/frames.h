// Whose code a frame is, and which frame of a stack is at fault. A report's summary line and
// `tensan report` both go by these rules, and fingerprints depend on them. Nothing here allocates.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "tensan/findings/finding.h"

namespace tensan::internal {

// The part that one of tensan's own source files plays in a stack. layout.def assigns them.
enum class SourceRole : uint8_t {
  kOrdinary,     // Treated like the user's code. Files that are not tensan's also have this role.
  kGlue,         // Only passes calls on, and is never at fault.
  kMachinery,    // Notices faults in other code. Reports leave it off the top of a stack.
  kRunsTasks,    // Machinery that calls the body of a task or of a loop.
  kRunsKernels,  // Calls an operator's functions.
};
SourceRole role_of(std::string_view path);

// Whether it is in a sanitizer, the C or C++ library, or tensan's glue.
bool is_runtime(const FrameView& frame);

bool is_in_libc(const FrameView& frame);

// Whether the frame belongs to the code that detected a fault, as opposed to the code at fault.
bool is_machinery(const FrameView& frame);

// Whether its file, or without one its module, belongs to Python or an installed package.
bool is_installed(const FrameView& frame);

// As is_installed, but judged by the module alone. Such a module's source paths refer to the
// machine that built it.
bool is_in_installed_module(const FrameView& frame);

// Whether its module is CPython itself.
bool is_in_interpreter(const FrameView& frame);

// Whether it is in the header through which libstdc++ calls pthreads. That is not counted as a
// runtime's frame, since stored fingerprints include it.
bool is_in_thread_wrapper(const FrameView& frame);

// Whether it has a line that the user can edit.
bool has_own_source(const FrameView& frame);

// Whether the frame is where a driver (main, a test, a fuzzer, the engine) enters the code. Its
// callers say nothing about a fault.
bool is_entry_point(const FrameView& frame);

// "sort" for "void ns::sort<int>(int*)": the part of a name on which all compilers and symbolizers
// agree. Every lambda is an "operator()".
std::string_view base_name(std::string_view function);

// The frame to blame: the innermost with a line of the user's own, or else the innermost that is
// not a runtime's. Returns `frames.end()` if there is neither.
template <class Frames>
auto find_culprit(const Frames& frames) {
  const auto own = std::ranges::find_if(frames, [](const FrameView& frame) {
    return has_own_source(frame) && !is_in_thread_wrapper(frame);
  });
  return own != frames.end() ? own : std::ranges::find_if_not(frames, is_runtime);
}

// Whether a native stack is in a library that Python called, so that the Python stack says more.
template <class Frames>
bool defers_to_python(const Frames& frames) {
  const auto first = std::ranges::find_if_not(frames, is_runtime);
  return first == frames.end() || !has_own_source(*first);
}

// A Python stack from the user's own code outwards, or all of it if none is the user's.
template <class AnyFrame>
std::span<const AnyFrame> from_own_code(std::span<const AnyFrame> script) {
  const auto own = std::ranges::find_if_not(script, is_installed);
  return own == script.end() ? script : std::span(own, script.end());
}

}  // namespace tensan::internal
