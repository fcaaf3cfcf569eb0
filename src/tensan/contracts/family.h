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
  // One type code for each argument except `info`. Scalars: l is a letter, i an integer and n a
  // number. Arrays: t has the routine's own type, r reals and j integers; upper case means that the
  // routine writes the array.
  std::string_view types;
};

struct Family {
  constexpr Member operator[](Precision precision) const {
    return members[std::string_view("sdcz").find(static_cast<char>(precision))];
  }

  std::string_view name;
  std::array<Member, 4> members;
};

// `name` is the entry's first routine name, without its precision letter.
consteval Family family(std::string_view name) {
#define TENSAN_FAMILY(entry, ...) \
  if (name == (entry)) return {entry, {{__VA_ARGS__}}};
#include "tensan/contracts/families.def"
#undef TENSAN_FAMILY
  throw "the table has no such entry";
}

}  // namespace tensan::contracts
