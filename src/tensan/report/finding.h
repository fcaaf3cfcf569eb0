// Findings as they are read back from logs, whichever tool wrote them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/diag/kinds.h"

namespace tensan::reporting {

using internal::Severity;

inline constexpr std::string_view kTensan = "tensan";
inline constexpr std::string_view kLibFuzzer = "libFuzzer";
inline constexpr std::string_view kUbsan = "UndefinedBehaviorSanitizer";
inline constexpr std::string_view kValgrind = "Valgrind";
inline constexpr std::string_view kComputeSanitizer = "compute-sanitizer";
inline constexpr std::string_view kGoRaceDetector = "Go";

// Whatever is unknown is empty, or 0.
struct Frame {
  std::string function = {};
  std::string file = {};
  int64_t line = 0;
  int64_t column = 0;
  std::string module = {};
  std::string offset = {};  // In the module, as "0x1f3a8".
  bool repeats = false;     // Whether it is in a run of frames that the log folded.
};

struct Stack {
  static constexpr size_t kMostFrames = 64;

  std::string label = {};
  std::vector<Frame> frames = {};
  bool is_python = false;  // It then belongs to the native stack before it.
};

struct Finding {
  static constexpr size_t kMostStacks = 8;
  static constexpr size_t kLongestTextBytes = 2000;  // Of a message, a name or a path.

  std::string tool = {};
  std::string kind = {};
  Severity severity = Severity::kError;
  std::string message = {};
  std::vector<Stack> stacks = {};
  Frame place = {};  // Where UBSan says it is, with or without a stack.
  std::string hint = {};
  std::string call = {};                 // The operator or routine, and its arguments.
  std::string operator_name = {};        // If empty, operator_of may still find it.
  std::string input = {};                // The file that a fuzzer saved.
  std::vector<std::string> replay = {};  // Each of these commands reproduces it.

  // If set, this tells it from the others of its kind, and the stacks do not.
  std::string subject = {};

  // Whether the log lacks its start or its end, so that frames may be missing.
  bool is_cut_short = false;
};

// Where a finding was read.
struct Origin {
  std::string log = {};
  int64_t line = 0;
};

inline std::string_view to_string(Severity severity) {
  return severity == Severity::kError ? "error" : "warning";
}

}  // namespace tensan::reporting
