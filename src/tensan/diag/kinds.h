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

// A further key of a finding's JSON form. Neither text need outlive the report.
struct Field {
  std::string_view name;
  std::string_view value;
};

inline constexpr FindingKind kBlasBadArgument = {"blas-bad-argument", Severity::kError};
inline constexpr FindingKind kBlasFreedArray = {"blas-freed-array", Severity::kError};
inline constexpr FindingKind kBlasNonFinite = {"blas-non-finite", Severity::kWarning};
inline constexpr FindingKind kBlasOverlap = {"blas-overlap", Severity::kError};
inline constexpr FindingKind kBlasShortArray = {"blas-short-array", Severity::kError};
inline constexpr FindingKind kBlasSizeOverflow = {"blas-size-overflow", Severity::kError};
inline constexpr FindingKind kEnvRace = {"env-race", Severity::kWarning};
inline constexpr FindingKind kEnvWriteAtFork = {"env-write-at-fork", Severity::kError};
inline constexpr FindingKind kForkDuringBlas = {"fork-during-blas", Severity::kError};
inline constexpr FindingKind kHang = {"hang", Severity::kError};
inline constexpr FindingKind kLockHeldAtFork = {"lock-held-at-fork", Severity::kError};
inline constexpr FindingKind kLostError = {"lost-error", Severity::kWarning};
inline constexpr FindingKind kMishandledError = {"mishandled-error", Severity::kError};
inline constexpr FindingKind kMissingWait = {"missing-wait", Severity::kError};
inline constexpr FindingKind kMixedOpenMp = {"mixed-openmp", Severity::kWarning};
inline constexpr FindingKind kOpenMpAfterFork = {"openmp-after-fork", Severity::kError};
inline constexpr FindingKind kUndeclaredRead = {"undeclared-read", Severity::kError};
inline constexpr FindingKind kUndeclaredWrite = {"undeclared-write", Severity::kError};
inline constexpr FindingKind kUninitializedRead = {"uninitialized-read", Severity::kError};
inline constexpr FindingKind kWaitInTask = {"wait-in-task", Severity::kError};
inline constexpr FindingKind kWorkspaceOverflow = {"workspace-overflow", Severity::kError};
inline constexpr FindingKind kWrongGradient = {"wrong-gradient", Severity::kError};
inline constexpr FindingKind kWrongResult = {"wrong-result", Severity::kError};

// Those that a program can outlive, and so may suppress.
inline constexpr std::array kSurvivableKinds = {
    kBlasBadArgument,  kBlasFreedArray,  kBlasNonFinite,     kBlasOverlap,    kBlasShortArray,
    kBlasSizeOverflow, kEnvRace,         kEnvWriteAtFork,    kForkDuringBlas, kHang,
    kLockHeldAtFork,   kLostError,       kMishandledError,   kMixedOpenMp,    kOpenMpAfterFork,
    kUndeclaredRead,   kUndeclaredWrite, kUninitializedRead, kWaitInTask,     kWorkspaceOverflow,
    kWrongGradient,    kWrongResult,     kMissingWait};

inline constexpr FindingKind kCrash = {"crash", Severity::kError};
inline constexpr FindingKind kNothingChecked = {"nothing-checked", Severity::kError};
inline constexpr FindingKind kStackOverflow = {"stack-overflow", Severity::kError};

}  // namespace tensan::internal
