// The table's entries as constants, for checking the types of a call when it is compiled.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "tensan/contracts/contract.h"

namespace tensan::contracts {

struct Member {
  const Routine& routine() const { return routines()[index]; }

  size_t index;
  // A letter for each argument but `info`: l, i and n are a letter, an integer and a number; t, r
  // and j are arrays of scalars, reals and integers, in upper case if they are written.
  std::string_view types;
};

struct Family {
  constexpr Member operator[](Precision precision) const {
    return members[std::string_view("sdcz").find(static_cast<char>(precision))];
  }

  std::string_view name;
  std::array<Member, 4> members;
};

// `name` is the first in the entry, without its precision.
consteval Family family(std::string_view name) {
#define TENSAN_FAMILY(entry, ...) \
  if (name == (entry)) return {entry, {{__VA_ARGS__}}};
#include "tensan/contracts/families.def"
#undef TENSAN_FAMILY
  throw "the table has no such entry";
}

}  // namespace tensan::contracts
