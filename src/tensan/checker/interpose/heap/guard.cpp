#include "tensan/checker/interpose/heap/guard.h"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "tensan/base/arch/context.h"
#include "tensan/checker/core/guard_budget.h"
#include "tensan/checker/interpose/heap/double_free.h"
#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/runtime/careful_reads.h"
#include "tensan/checker/interpose/runtime/safe_report.h"
#include "tensan/diag/options.h"

namespace tensan::checker {
namespace {

constinit std::atomic<bool> is_guarding{false};

// Reported faults since this thread last got a guarded block.
constinit thread_local int faults_in_a_row = 0;

// How many live guarded blocks each stack has allocated.
constinit std::array<std::atomic<uint32_t>, StackStore::kCapacity + 1> live_by_stack = {};

// A block takes up to a part of a page at each end.
bool deserves_guard(size_t size_bytes, size_t alignment, StackId stack) {
  const GuardBudget budget = {
      .budget_bytes = static_cast<size_t>(options().guard_memory_mb) << 20,
      .used_bytes = guarded_heap.overhead_bytes() + (2 * internal::page_bytes()),
      .protected_blocks = guarded_heap.protected_blocks()};
  return live_by_stack[stack].load(kRelaxed) < budget.most_blocks(size_bytes, alignment);
}

void describe_access(internal::Writer& out, uintptr_t address, const Block& block) {
  if (address < block.start) {
    write_bytes(out, block.start - address);
    out.write(" before the start of");
  } else {
    out.print("at byte {}", address - block.start);
    if (address >= block.end()) out.write(address == block.end() ? ", just past" : ", past");
    out.write(address < block.end() ? " of" : " the end of");
  }
  out.write(block.is_freed ? " a freed heap block of " : " a heap block of ");
  write_bytes(out, block.size_bytes);
}

}  // namespace

void start_guarding() {
  // Leave most of a limited address space to the program.
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  guarded_heap.reserve(limit.rlim_cur / 4, GuardedHeap::best_method());
  is_guarding = true;
}

void count_unguarded_block() {
  if (checks.heap == HeapMode::kGuard && !OwnWork::is_under_way())
    tally.add(&Tally::unguarded_blocks, 1);
}

void* allocate_guarded(size_t size_bytes, size_t alignment, Origin origin) {
  uintptr_t start = 0;
  if (is_guarding.load(kRelaxed) && alters_blocks.load(kRelaxed) && !OwnWork::is_under_way() &&
      deserves_guard(size_bytes, alignment, origin.native)) {
    const bool is_exact =
        size_bytes > 0 && size_bytes == static_cast<size_t>(options().guard_exact_bytes);
    const int saved_errno = errno;
    start = guarded_heap.allocate(size_bytes, is_exact ? 1 : std::max(alignment, kMallocAlignment),
                                  origin);
    errno = saved_errno;
  }
  if (start == 0) {
    count_unguarded_block();
    return nullptr;
  }
  tally.add(&Tally::guarded_blocks, 1);
  faults_in_a_row = 0;
  live_by_stack[origin.native].fetch_add(1, kRelaxed);
  return pointer_to(start);
}

std::optional<Block> owned_guarded_block(uintptr_t start, const CallSite& site) {
  const std::optional<GuardedHeap::Record> record = guarded_heap.nearest(start);
  if (!record || record->block.start != start) {
    internal::write_to_file(STDERR_FILENO, "free(): invalid pointer\n");
    std::abort();  // As glibc would.
  }
  if (!record->block.is_freed) return record->block;
  if (report_double_free({record->block, record->freed_at, site}))
    halt_if_asked(internal::kUseAfterFree);
  return std::nullopt;
}

void free_guarded(const Block& block, const CallSite& site) {
  const int saved_errno = errno;
  if (guarded_heap.free(block, keep_origin(site))) {
    live_by_stack[block.allocated_at.native].fetch_sub(1, kRelaxed);
  } else {
    owned_guarded_block(block.start, site);
  }
  errno = saved_errno;
}

bool report_guard_fault(uintptr_t address, const ucontext_t& context) {
  const std::optional<GuardedHeap::Record> record = guarded_heap.nearest(address);
  if (!record) return false;
  const Block& block = record->block;
  const std::optional<bool> is_write = internal::fault_is_write(context);
  const auto fill = [&](SafeReport& report) {
    report.message.write(!is_write ? "an access " : (*is_write ? "a write " : "a read "));
    describe_access(report.message, address, block);
    report.add_own("", internal::instruction_pointer(context));
    if (block.is_freed) report.add("freed here", record->freed_at);
    report.add("allocated here", block.allocated_at);
  };
  const auto kind = block.is_freed ? internal::kUseAfterFree : internal::kHeapOverflow;
  // Not even an observer can go on after a loop that runs through the whole heap.
  constexpr int kFaultsOfARunaway = 64;
  if (SafeReport::publish(kind, fill))
    halt_if_asked(++faults_in_a_row < kFaultsOfARunaway ? kind : internal::kCrash);
  if (is_write != true || block.is_freed) return guarded_heap.open_page_at(address);
  // The canary that the write may have run through must not report it again.
  try_reading([&] {
    (address < block.start ? GuardedHeap::canary_before(block) : guarded_heap.canary_after(block))
        .write();
  });
  return guarded_heap.open_page_at(address, /*is_watched=*/false);
}

}  // namespace tensan::checker
