// All of this is as of LAPACK 3.11.

#include "fuzz/contracts/left_out.h"

#include <algorithm>
#include <array>

namespace tensan::fuzz {
namespace {

using contracts::Call;
using contracts::Interface;
using contracts::Role;

// These LAPACKE wrappers overrun their own copies, misread a layout, or pass a null workspace that
// is then used.
constexpr std::array kFaultyWrappers = {"gemqrt", "langb", "pteqr", "tgsen", "trsen"};

// These scan or copy more of an array than the routine documents or uses. A contract that followed
// them would report programs that are correct by the documentation, and under other versions.
constexpr std::array kGreedyWrappers = {"gehrd", "gejsv",  "geqrt", "lacpy",  "larfg", "lascl",
                                        "laswp", "orghr",  "unghr", "ormrz",  "unmrz", "stein",
                                        "stemr", "syconv", "tfsm",  "tpmqrt", "trevc"};

// The C interfaces scan and copy arrays even where the routine then has nothing to do.
bool is_trivial(const Call& call) {
  constexpr std::array kSizes = {"m", "n", "k", "nrhs", "p", "q", "ncvt", "nru", "ncc"};
  for (const size_t index : contracts::Each(call.signature().passed())) {
    const contracts::Argument& argument = call.argument(index);
    const bool is_size =
        argument.role == Role::kInteger && std::ranges::count(kSizes, argument.name.view()) > 0;
    if ((is_size && call.value(index) < 2) ||
        (argument.role == Role::kNumber && call.value(index) == 0))
      return true;
  }
  const auto are_equal = [&](std::string_view a, std::string_view b) {
    return call.index_of(a) != contracts::kNoArgument &&
           call.value(call.index_of(a)) == call.value(call.index_of(b));
  };
  return are_equal("ifst", "ilst") ||
         (call.signature().routine().name.view().ends_with("tzrzf") && are_equal("m", "n"));
}

}  // namespace

bool is_left_out(const contracts::Routine& routine, Interface interface) {
  const std::string_view family = routine.name.view().substr(1);
  return interface >= Interface::kLapacke &&
         std::ranges::count(kFaultyWrappers, family) + std::ranges::count(kGreedyWrappers, family) >
             0;
}

bool is_left_out(const Call& call) {
  const contracts::Routine& routine = call.signature().routine();
  const std::string_view family = routine.name.view().substr(1);
  const auto scalar = [&](std::string_view name) { return call.value(call.index_of(name)); };

  // Counting the eigenvalues of an empty matrix reads its first element.
  if (family == "stemr" && scalar("n") == 0 && scalar("range") == 'V') return true;
  // The triangle is taller than its matrix, which only some sizes make the routine notice.
  if (family == "tpmqrt" && scalar("l") > scalar(scalar("side") == 'L' ? "m" : "n")) return true;
  // The complex routine gives ?tgsyl the wrong blocks of b, which reads past it.
  if (family == "tgsen" && is_complex(routine.precision) &&
      (scalar("ijob") == 3 || scalar("ijob") == 5))
    return true;
  // For an empty matrix the precisions ask for different workspaces, none of which they use.
  if (family == "gelsd" && std::min(scalar("m"), scalar("n")) == 0) return true;
  // A borrowed array's leading dimension is checked only if the data lead to a transposition.
  if (family == "gejsv" && scalar("jobt") == 'T' &&
      std::min(scalar("ldu"), scalar("ldv")) < scalar("n"))
    return true;

  const Interface interface = call.signature().interface();
  const bool conjugates =
      interface == Interface::kCblas && call.is_row_major() && is_complex(routine.precision);
  return (interface >= Interface::kLapacke || conjugates) && is_trivial(call);
}

}  // namespace tensan::fuzz
