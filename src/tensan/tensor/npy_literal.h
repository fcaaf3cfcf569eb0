// The Python literals that a .npy header is written in.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tensan::internal {

struct Literal {
  enum class Type : uint8_t { kNone, kBool, kInteger, kString, kTuple, kList, kDictionary };

  Type type = Type::kNone;
  std::string_view source = {};  // As it was written.
  int64_t integer = 0;           // For a bool, 0 or 1.
  std::string text = {};
  std::vector<Literal> items = {};  // A dictionary's keys alternate with their values.
};

// Reads one literal as Python does, and Python 2's suffix L too. Throws Error for anything else.
Literal parse_literal(std::string_view text);

}  // namespace tensan::internal
