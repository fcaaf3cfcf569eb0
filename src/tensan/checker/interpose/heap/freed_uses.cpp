#include "tensan/checker/interpose/heap/freed_uses.h"

#include <optional>

#include "tensan/base/arch/context.h"
#include "tensan/checker/core/glibc_chunk.h"
#include "tensan/checker/core/poison.h"
#include "tensan/checker/interpose/heap/quarantine.h"
#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/runtime/safe_report.h"

namespace tensan::checker {

// The allocation's stack comes first, since it is the same whenever the write is noticed.
[[gnu::noinline]] bool report_write_after_free(uintptr_t start, StackId freed_at) {
  Poison(start).write();
  const std::optional<Block> block = heap_blocks.starting_at(start);
  const std::optional<ChunkHeader> header = ChunkHeader::before(start);
  // A write that came through the header is an overrun of the block before, whose canary shows it.
  if (!block || !header || is_overwritten(*header, *block)) return false;
  return SafeReport::publish(internal::kUseAfterFree, [&](SafeReport& report) {
    report.message.write("a write went to the start of a freed heap block of ");
    write_bytes(report.message, block->size_bytes);
    report.add("allocated here", block->allocated_at);
    report.add("freed here", {freed_at});
    report.hint.write("to stop at the write itself, rerun with --heap=guard");
  });
}

// A call through the poison has no stack that can be walked here, and is left to the crash report.
void report_if_through_poison(uintptr_t address, const ucontext_t& context) {
  const uintptr_t instruction = internal::instruction_pointer(context);
  if (!Poison::any_leads_to(address) || address == instruction) return;
  std::optional<Block> source;
  heap_blocks.for_each([&](const Block& block) {
    if (block.is_freed && Poison(block.start).leads_to(address)) source = block;
  });
  const bool counts =
      source && SafeReport::publish(internal::kUseAfterFree, [&](SafeReport& report) {
        report.message.write("a pointer was read from a freed heap block of ");
        write_bytes(report.message, source->size_bytes);
        report.message.write(", and then followed");
        report.add_own("", instruction);
        report.add("freed here", {where_freed(source->start)});
        report.add("allocated here", source->allocated_at);
        report.hint.write("to stop at the read itself, rerun with --heap=guard");
      });
  if (counts) halt_if_asked(internal::kUseAfterFree);
}

}  // namespace tensan::checker
