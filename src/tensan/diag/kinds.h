// Every kind of finding.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tensan::internal {

enum class Severity : uint8_t { kWarning, kError };

struct FindingKind {
  std::string_view name;
  Severity severity;
};

inline constexpr FindingKind kBlasShortArray = {"blas-short-array", Severity::kError};
inline constexpr FindingKind kHang = {"hang", Severity::kError};
inline constexpr FindingKind kLostError = {"lost-error", Severity::kWarning};
inline constexpr FindingKind kMishandledError = {"mishandled-error", Severity::kError};
inline constexpr FindingKind kUndeclaredRead = {"undeclared-read", Severity::kError};
inline constexpr FindingKind kUndeclaredWrite = {"undeclared-write", Severity::kError};
inline constexpr FindingKind kUninitializedRead = {"uninitialized-read", Severity::kError};
inline constexpr FindingKind kWaitInTask = {"wait-in-task", Severity::kError};
inline constexpr FindingKind kWorkspaceOverflow = {"workspace-overflow", Severity::kError};
inline constexpr FindingKind kWrongGradient = {"wrong-gradient", Severity::kError};
inline constexpr FindingKind kWrongResult = {"wrong-result", Severity::kError};

// Those that a program can outlive, and so may suppress.
inline constexpr std::array kSurvivableKinds = {
    kBlasShortArray,    kHang,           kLostError,
    kMishandledError,   kUndeclaredRead, kUndeclaredWrite,
    kUninitializedRead, kWaitInTask,     kWorkspaceOverflow,
    kWrongGradient,     kWrongResult};

inline constexpr FindingKind kCrash = {"crash", Severity::kError};
inline constexpr FindingKind kStackOverflow = {"stack-overflow", Severity::kError};

}  // namespace tensan::internal
