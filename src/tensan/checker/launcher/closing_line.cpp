#include "tensan/checker/launcher/closing_line.h"

#include <cstring>
#include <set>

#include "tensan/base/text/text.h"
#include "tensan/base/text/writer.h"

namespace tensan::checker {
namespace {

using internal::counted;

constexpr size_t kMostNamed = 5;

// " (a, b)", with the first kMostNamed.
std::string in_brackets(const std::set<std::string>& names) {
  internal::StringWriter text;
  for (size_t count = 0; const std::string& name : names) {
    text.write(count == 0 ? " (" : ", ");
    text.write_escaped(count < kMostNamed ? std::string_view(name) : "...");
    if (count++ == kMostNamed) break;
  }
  return names.empty() ? "" : text.take() + ")";
}

std::string name_unchecked_routines(const Board& board) {
  std::set<std::string> names;
  for (const Board::Routine& routine : board.unchecked_routines) {
    if (routine.hash != 0)
      names.emplace(routine.name.data(), strnlen(routine.name.data(), routine.name.size()));
  }
  return in_brackets(names);
}

std::string describe_calls(const Board& board) {
  uint64_t calls = 0;
  uint64_t unchecked = 0;
  uint64_t unknown_extents = 0;
  for (const Tally& tally : board.tallies) {
    calls += tally.calls;
    unchecked += tally.unchecked_calls;
    unknown_extents += tally.unknown_extents;
  }
  return fmt::format(
      "{} checked, {} unchecked{}, {} of unknown extent{}", counted(calls, "BLAS or LAPACK call"),
      counted(unchecked, "call"), name_unchecked_routines(board), counted(unknown_extents, "array"),
      calls + unchecked > 0
          ? ""
          : "; no call was intercepted: the program made none, or has BLAS statically linked");
}

std::string describe_heap(const Board& board, HeapMode mode) {
  if (mode == HeapMode::kOff) return "; the heap was not checked";
  std::string text;
  if (mode == HeapMode::kGuard) {
    uint64_t guarded = 0;
    uint64_t unguarded = 0;
    for (const Tally& tally : board.tallies) {
      guarded += tally.guarded_blocks;
      unguarded += tally.unguarded_blocks;
    }
    text = fmt::format("; {} guarded, {} not guarded", counted(guarded, "heap block"), unguarded);
  }
  if (board.unwatched_heaps > 0) {
    text +=
        fmt::format("; the heap of {} was not fully checked, since it has another way to allocate",
                    counted(board.unwatched_heaps, "program"));
  }
  return text;
}

std::string describe_unchecked(const Board& board) {
  const std::vector<std::string> names = board.launches.names();
  if (names.empty()) return "";
  return fmt::format(
      "; {}{} not checked{}: the checker cannot enter a program that is statically linked, is "
      "set-user-ID, starts without tensan's environment or cannot read the checker's library",
      names.size() == Launches::kCapacity ? "at least " : "", counted(names.size(), "program"),
      in_brackets({names.begin(), names.end()}));
}

}  // namespace

std::string closing_line(const Board& board, const Options& chosen, bool has_survivors) {
  std::string line = counted(board.errors, "error") + ", " + counted(board.warnings, "warning");
  if (const uint32_t excused = board.observers.excused; excused > 0)
    line += ", " + counted(excused, "finding") + " expected or ignored";
  if (board.programs == 0) {
    line += "; nothing was intercepted";
  } else {
    line += chosen.check_blas ? "; " + describe_calls(board)
                              : "; BLAS and LAPACK calls were not checked";
    line += describe_heap(board, chosen.heap);
  }
  line += describe_unchecked(board);
  if (const uint32_t aborts = board.held_errors + board.held_warnings; aborts > 0)
    line += "; " + counted(aborts, "abort") +
            " in child processes, not shown because the program succeeded";
  if (has_survivors)
    line += "; some processes are still running, and what they find later is not counted";
  return line;
}

}  // namespace tensan::checker
