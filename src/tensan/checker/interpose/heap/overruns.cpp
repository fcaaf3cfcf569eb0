#include "tensan/checker/interpose/heap/overruns.h"

#include <malloc.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "tensan/base/system/clock.h"
#include "tensan/checker/core/glibc_chunk.h"
#include "tensan/checker/interpose/heap/guard.h"
#include "tensan/checker/interpose/heap/quarantine.h"
#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/heap/stale_records.h"
#include "tensan/checker/interpose/runtime/careful_reads.h"
#include "tensan/checker/interpose/runtime/loader.h"
#include "tensan/checker/interpose/runtime/safe_report.h"
#include "tensan/diag/output/output.h"

namespace tensan::checker {
namespace {

struct Harm {
  bool is_none() const { return !after && !is_before_start; }

  // Whether the write may have gone on past the canary. Its last byte can match by chance.
  bool may_go_further() const { return after && after->last + 2 >= canary_bytes; }

  std::optional<Canary::Damage> after;
  size_t canary_bytes = 0;
  bool is_before_start = false;
};

// Reads a block's surroundings, which the program may have protected, or may be freeing now.
class Examiner {
 public:
  Examiner() = default;

  // `may_fault` saves a system call for each page.
  explicit Examiner(bool may_fault) : may_fault_(may_fault) {}

  Harm examine(const Block& block) {
    const bool is_guarded = guarded_heap.contains(block.start);
    const Canary canary = is_guarded ? guarded_heap.canary_after(block) : block.canary();
    Harm harm = {.after = std::nullopt, .canary_bytes = canary.size_bytes()};
    if (!is_guarded && !can_read(block.start - sizeof(ChunkHeader))) return harm;
    if (canary.size_bytes() > 0 &&
        !(can_read(block.end()) && can_read(block.end() + canary.size_bytes() - 1))) {
      return harm;
    }
    try_reading([&] {
      if (!canary.is_intact()) harm.after = canary.damage();
      harm.is_before_start = is_guarded ? !GuardedHeap::canary_before(block).is_intact()
                                        : calls_glibc_directly() && is_header_overwritten(block);
    });
    return harm;
  }

  static bool is_header_overwritten(const Block& block) {
    return is_overwritten(*pointer_to<const ChunkHeader>(block.start - sizeof(ChunkHeader)), block);
  }

 private:
  bool can_read(uintptr_t address) {
    const uintptr_t page = address & ~(page_bytes_ - 1);
    if (!may_fault_ && page != readable_page_ && !internal::is_readable(page)) return false;
    readable_page_ = page;
    return true;
  }

  const bool may_fault_ = false;
  const uintptr_t page_bytes_ = internal::page_bytes();
  uintptr_t readable_page_ = 0;
};

std::optional<Block> current_record(uintptr_t start) {
  if (!guarded_heap.contains(start)) return heap_blocks.starting_at(start);
  const std::optional<GuardedHeap::Record> record = guarded_heap.nearest(start);
  return record ? std::optional(record->block) : std::nullopt;
}

// Another thread may free a block between our reading its record and its canary. That lasts
// nanoseconds, since a canary is written before its record and outlasts it. Real damage stays.
bool is_lasting(const Block& block) {
  constexpr int kLooks = 10;
  for (int look = 0; look < kLooks && has_other_threads(); ++look) {
    internal::pause_briefly();
    if (current_record(block.start) != block || Examiner().examine(block).is_none()) return false;
  }
  return true;
}

bool is_record_trusted(const Block& block) {
  if (guarded_heap.contains(block.start) || is_module_list_damaged() || !records_may_be_stale())
    return true;
  note_unwatched_heap();
  return false;
}

// A write that skipped the start of a canary may have been meant for the block after it.
std::optional<Block> other_suspect(const Block& block, const Harm& harm) {
  constexpr size_t kMostGapBytes = 128;
  if (!harm.after || harm.after->first == 0 || guarded_heap.contains(block.start))
    return std::nullopt;
  const uintptr_t first = (block.end() + harm.canary_bytes + 7) & ~uintptr_t{7};
  for (uintptr_t start = first; start < first + kMostGapBytes; start += 8) {
    if (const std::optional<Block> next = heap_blocks.starting_at(start)) return next;
  }
  return std::nullopt;
}

void describe(SafeReport& report, const Block& block, const Harm& harm) {
  const bool is_at_least = harm.may_go_further() && !guarded_heap.contains(block.start);
  report.message.write(is_at_least ? "a write went at least " : "a write went ");
  if (harm.after) write_bytes(report.message, harm.after->last + 1);
  report.message.write(harm.after ? " past the end of a heap block of "
                                  : "before the start of a heap block of ");
  write_bytes(report.message, block.size_bytes);
}

void advise(SafeReport& report, const Block& block, const Harm& harm) {
  const bool is_guarded = guarded_heap.contains(block.start);
  const size_t alignment = block.start % 64 == 0 ? 64 : kMallocAlignment;
  const size_t padding = (alignment - (block.size_bytes % alignment)) % alignment;
  if (!harm.after) return report.hint.write("look for a negative index into this block");
  report.hint.write("to stop at the write itself, rerun with --heap=guard");
  // A guard page cannot start inside the padding that keeps the block aligned.
  if (is_guarded || harm.after->last < padding)
    report.hint.print(" and TENSAN_OPTIONS=guard_exact_bytes={}", block.size_bytes);
}

// The allocation's stack comes first. It is the same whenever the damage is found, so it is what
// identifies the fault.
bool report(const Block& block, const Harm& harm, Occasion occasion, const CallSite* site) {
  constexpr std::array<std::string_view, 6> kOccasions = {
      "a block was freed",   "a block was resized", "the process exited",
      "the process crashed", "the run timed out",   "the test, cell or call had ended"};
  const std::optional<Block> next = other_suspect(block, harm);
  const size_t bytes_before_next =
      next && harm.after ? next->start - block.end() - harm.after->first : 0;
  const bool blames_next = next && harm.after && bytes_before_next <= harm.after->last;
  const Block& culprit = blames_next ? *next : block;
  const Harm its_harm = blames_next ? Harm() : harm;
  return SafeReport::publish(internal::kHeapOverflow, [&](SafeReport& report) {
    describe(report, culprit, its_harm);
    if (next) {
      report.message.print(
          "\n  it fell between two blocks, {} bytes before the second, and may be meant for either",
          bytes_before_next);
    } else if (harm.after && harm.after->first > 0 && !guarded_heap.contains(block.start)) {
      report.message.write(
          "\n  it skipped the first bytes, so it may instead be a negative index into a block that "
          "came next");
    }
    report.message.print("\n  it was noticed later, when {}",
                         kOccasions[static_cast<size_t>(occasion)]);
    report.add("allocated here", culprit.allocated_at);
    if (next)
      report.add("the other block was allocated here", (blames_next ? block : *next).allocated_at);
    if (site != nullptr) report.add_own("noticed here", address_of(site->return_address));
    advise(report, culprit, its_harm);
  });
}

[[gnu::noinline]] bool check_suspect(const Block& block, Occasion occasion, const CallSite& site) {
  const OwnWork own_work;
  const Harm harm = Examiner().examine(block);
  if (harm.is_none() || !is_record_trusted(block)) return true;
  const bool is_guarded = guarded_heap.contains(block.start);
  // A header is usually overwritten from the block before, so look for that one.
  const bool counts = harm.is_before_start && !is_guarded ? report_overruns(occasion, &site)
                                                          : report(block, harm, occasion, &site);
  if (counts) halt_if_asked(internal::kHeapOverflow);
  return is_guarded || (!harm.is_before_start && !harm.may_go_further());
}

// Whether the canary is certainly where the record says, and can be read.
bool can_read_canary(const Block& block) {
  if (guarded_heap.contains(block.start) || block.start % internal::page_bytes() == 0) return false;
  if (calls_glibc_directly()) return !Examiner::is_header_overwritten(block);
  return !knows_usable_sizes() || TENSAN_NEXT(malloc_usable_size)(pointer_to(block.start)) >=
                                      block.size_bytes + block.canary_bytes();
}

void mend_canaries(const Block& block) {
  try_reading([&] {
    if (!guarded_heap.contains(block.start)) return block.canary().write();
    GuardedHeap::canary_before(block).write();
    guarded_heap.canary_after(block).write();
  });
}

bool report_at_exit() {
  return checks.heap != HeapMode::kOff && is_known_process() && !OwnWork::is_under_way() &&
         report_overruns(Occasion::kExit);
}

[[gnu::destructor]] void check_heap_at_exit() { report_at_exit(); }

}  // namespace

bool check_block(const Block& block, Occasion occasion, const CallSite& site) {
  return (can_read_canary(block) && block.canary().is_intact()) ||
         check_suspect(block, occasion, site);
}

bool report_overruns(Occasion occasion, const CallSite* site) {
  const OwnWork own_work;
  Examiner examiner(/*may_fault=*/occasion == Occasion::kStep && can_recover_from_reads());
  bool counts = false;
  bool follows_overrun = false;
  const auto check = [&](const Block& block) {
    if (block.is_freed || !block.has_canary) return;
    const Harm harm = examiner.examine(block);
    const bool is_guarded = guarded_heap.contains(block.start);
    // A long overrun also damages the blocks that it runs through.
    const bool is_victim = std::exchange(follows_overrun, harm.may_go_further() && !is_guarded) &&
                           (harm.is_before_start || !calls_glibc_directly());
    if (harm.is_none() || !is_record_trusted(block) || !is_lasting(block)) return;
    if (!is_victim) counts = report(block, harm, occasion, site) || counts;
    if (occasion == Occasion::kStep && (is_guarded || !harm.is_before_start)) {
      mend_canaries(block);
    } else if (!is_guarded) {
      heap_blocks.erase(block);
    }
  };
  if (checks.heap == HeapMode::kOff || has_sanitizer_heap()) return false;
  heap_blocks.for_each(check);
  guarded_heap.for_each(check);
  counts = report_writes_after_free() || counts;
  if (occasion == Occasion::kStep) guarded_heap.close_stray_pages();
  return counts;
}

}  // namespace tensan::checker

// A forked worker usually ends this way.
TENSAN_EXPORT void _exit(int status) {
  using namespace tensan;
  if (checker::report_at_exit() && !internal::launcher_sets_status()) internal::halt();
  TENSAN_NEXT(_exit)(status);
  __builtin_unreachable();
}

TENSAN_EXPORT void _Exit(int status) noexcept { _exit(status); }
