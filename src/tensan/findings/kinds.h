// The kinds of finding that tensan itself reports. kinds.def lists them.
#pragma once

#include <array>
#include <string_view>

#include "tensan/findings/finding.h"

namespace tensan::internal {

#define TENSAN_KIND(constant, name, severity, can_be_suppressed, meaning, cure) \
  inline constexpr FindingKind constant = {name, Severity::severity};
#include "tensan/findings/kinds.def"
#undef TENSAN_KIND

struct KindInfo {
  FindingKind kind;
  bool can_be_suppressed;
  std::string_view meaning;
  std::string_view cure;
};

inline constexpr std::array kKinds = {
#define TENSAN_KIND(constant, name, severity, can_be_suppressed, meaning, cure) \
  KindInfo{constant, can_be_suppressed, meaning, cure},
#include "tensan/findings/kinds.def"
#undef TENSAN_KIND
};

// Null if no kind has that name.
constexpr const KindInfo* find_kind(std::string_view name) {
  for (const KindInfo& info : kKinds) {
    if (info.kind.name == name) return &info;
  }
  return nullptr;
}

}  // namespace tensan::internal
