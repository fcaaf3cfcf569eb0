// Additions to findings/finding.h for findings that are read from logs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tensan/base/text/scan.h"
#include "tensan/findings/finding.h"
#include "tensan/findings/frames.h"
#include "tensan/findings/kinds.h"

namespace tensan::reporting {

using namespace internal;

// The values of Finding::tool that the code tests for.
inline constexpr std::string_view kTensan = "tensan";
inline constexpr std::string_view kLibFuzzer = "libFuzzer";
inline constexpr std::string_view kUbsan = "UndefinedBehaviorSanitizer";
inline constexpr std::string_view kValgrind = "Valgrind";
inline constexpr std::string_view kComputeSanitizer = "compute-sanitizer";
inline constexpr std::string_view kGoRaceDetector = "Go";

// How much of a finding is kept.
inline constexpr size_t kMostStacks = 8;
inline constexpr size_t kMostFrames = 64;
inline constexpr size_t kLongestTextBytes = 2000;  // Of a message, a name or a path.

inline std::string clipped(std::string_view text) {
  return std::string(text.substr(0, kLongestTextBytes));
}

// Where a finding was read.
struct Origin {
  std::string log = {};
  int64_t line = 0;
};

// "file:line", "(module+offset)" or nothing.
std::string location_of(const Frame& frame);

// location_of(), followed by " in function".
std::string place_of(const Frame& frame);

}  // namespace tensan::reporting
