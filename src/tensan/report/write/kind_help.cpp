#include "tensan/report/write/kind_help.h"

#include <array>

namespace tensan::reporting {
namespace {

struct OtherKind {
  std::string_view name;
  std::string_view meaning;
  std::string_view cure;
};

constexpr std::string_view kCheckTheIndex = "Compare the index with the size of the array";

// The commonest kinds of the sanitizers, libFuzzer and Valgrind, and the nightly's own.
constexpr auto kOtherKinds = std::to_array<OtherKind>({
    {"heap-buffer-overflow", "An access lies outside a block on the heap",
     "Compare the index with the size that was allocated"},
    {"stack-buffer-overflow", "An access lies outside a local variable", kCheckTheIndex},
    {"global-buffer-overflow", "An access lies outside a global variable", kCheckTheIndex},
    {"heap-use-after-free", "Memory is used after it was freed",
     "Keep its owner alive until the last use"},
    {"stack-use-after-return", "A local variable is used after its function returned",
     "Copy the value, or give it a longer life"},
    {"stack-use-after-scope", "A local variable is used after its scope ended",
     "Declare it in an outer scope, or copy the value"},
    {"double-free", "Memory is freed twice", "Give it a single owner"},
    {"bad-free", "A pointer that the allocator did not return is freed",
     "Free only the start of an allocated block"},
    {"alloc-dealloc-mismatch", "Memory is released by another allocator than its own",
     "Pair `malloc` with `free`, `new` with `delete`, and `new[]` with `delete[]`"},
    {"memory-leak", "Memory was never freed, and nothing points to it",
     "Give the allocation an owner that frees it on every path"},
    {"use-of-uninitialized-value", "A result depends on memory that was never written",
     "Initialize the memory where it is made"},
    {"data-race", "Two threads access the same memory in no fixed order, and one of them writes",
     "Hold the same lock for both accesses, or make the variable atomic"},
    {"lock-order-inversion", "Threads take the same locks in different orders, and can deadlock",
     "Take the locks in one order everywhere"},
    {"signed-integer-overflow", "The result of signed arithmetic does not fit its type",
     "Use a wider type, or check the operands first"},
    {"SEGV", "The program accessed an address that it may not use",
     "Look for a null or stale pointer at the top of the stack"},
    {"deadly-signal", "The program died of a signal on a fuzzer's input",
     "Run the fuzzer on the saved input, and start at the top of the stack"},
    {"timeout", "A fuzzer's input took longer than the limit",
     "Look in the stack for a loop that the input controls"},
    {"out-of-memory", "The program asked for more memory than the limit",
     "Check sizes that come from the input before allocating"},
    {"invalid-read", "The program read memory that is not allocated", kCheckTheIndex},
    {"invalid-write", "The program wrote to memory that is not allocated", kCheckTheIndex},
    {"heap-corruption", "The allocator found that something had overwritten its records",
     "Run the program under AddressSanitizer or `tensan run` to find the write"},
    {"tool-failure", "A checking tool could not start or gave up, so the run was not checked",
     "Remove the cause in the message, and run it again"},
    {"failed-test", "A test failed without a report from any tool", "Run its replay command"},
    {"undetected-specimen", "A detector missed a planted fault, or described it wrongly",
     "Mend the detector, or the preset's flags"},
    {"failed-stage", "A build or a check of the nightly failed", "Read the stage's log"},
    {"hung-stage", "A stage of the nightly ran out of its time",
     "The end of its log shows what was running"},
    {"low-coverage", "The tests reach too little of the code", "Test what no test reaches"},
});

}  // namespace

KindHelp help_for(const Finding& finding) {
  if (const KindInfo* own = find_kind(finding.kind.name))
    return {std::string(own->meaning), std::string(own->cure)};
  for (const OtherKind& kind : kOtherKinds) {
    if (kind.name == finding.kind.name) return {std::string(kind.meaning), std::string(kind.cure)};
  }
  if (finding.tool == kUbsan) {
    return {"UndefinedBehaviorSanitizer found an operation whose result is undefined or suspect",
            "Rule out the values in the message before the operation"};
  }
  return {"A tool reported a fault of this kind while the program ran",
          "Read the message, and start at the innermost frame in your own code. The log has the "
          "tool's whole report"};
}

}  // namespace tensan::reporting
