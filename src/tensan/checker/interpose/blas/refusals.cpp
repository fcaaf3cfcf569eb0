#include "tensan/checker/interpose/blas/refusals.h"

#include <algorithm>

#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/blas/findings.h"
#include "tensan/checker/interpose/runtime/loader.h"
#include "tensan/checker/interpose/runtime/slot_writer.h"
#include "tensan/checker/interpose/stubs/bindings.h"

namespace tensan::checker {
namespace {

// Treats an exit during a suspect call as a refusal: a library that calls its own XERBLA directly
// may end the process there.
[[gnu::destructor]] void note_exit_in_call() { note_refusal(0); }

// An error handler that reference BLAS does not have. A library with one may refuse a call
// without calling `xerbla_`.
bool is_other_error_handler(std::string_view name) {
  return name == "xerbla" || name.find("XERBLA") != std::string_view::npos;
}

}  // namespace

RefusalWatch::RefusalWatch(const contracts::Signature& signature, const Module& library,
                           const Decoration& decoration)
    : library_(library),
      decoration_(decoration),
      has_info_(contracts::Call(signature).index_of("info") != contracts::kNoArgument) {}

// Patches the library's import slots instead of exporting `xerbla_`. Which handler a library gets
// depends on who loaded it, and only the slot shows which.
bool RefusalWatch::can_see_refusal() const {
  const OwnWork own_work;
  if (!has_searched_ && library_) {
    const std::array names = {decoration_.apply("xerbla", contracts::Interface::kFortran),
                              decoration_.apply("xerbla", contracts::Interface::kCblas)};
    size_t next = 1;
    for_each_module([&](const Module& module) {
      if (module != library_ && !library_.needs(module)) return;
      module.for_each_reference([&](const Module::Reference& reference) {
        if (module == library_ && is_other_error_handler(reference.name))
          has_other_handlers_ = true;
        if (module == library_ && reference.name == names[0]) {
          slots_[0] = reference.slot;
        } else if (std::ranges::count(names, reference.name) > 0 && next < slots_.size()) {
          slots_[next++] = reference.slot;
        }
      });
    });
    has_searched_ = true;
  }
  // Check the slots every time, because lazy binding overwrites a slot at its first use.
  SlotWriter writer;
  for (void** const slot : slots_) {
    if (slot != nullptr && !is_stub(*slot)) writer.write(slot, pin(kXerblaStub, *slot));
  }
  return has_info_ || (!has_other_handlers_ && slots_[0] != nullptr && is_stub(*slots_[0]));
}

void note_refusal(int64_t position) {
  const BlasCall current = current_blas_call();
  if (current.suspect == nullptr || current.suspect->is_reported) return;
  const contracts::Call& call = current.suspect->call;
  size_t argument = current.suspect->has_other_fault && position > 0 ? contracts::kNoArgument
                                                                     : current.suspect->argument;
  const auto parameters = call.signature().parameters();
  if (position > 0 && position <= std::ssize(parameters)) {
    const size_t blamed = parameters[static_cast<size_t>(position - 1)].argument;
    if (blamed != contracts::kNoArgument && (call.illegal() & contracts::bit(blamed)) != 0)
      argument = blamed;
  }
  if (argument == contracts::kNoArgument) return;
  current.suspect->is_reported = true;
  const OwnWork own_work;
  report_violation(
      call, {contracts::Fault::kIllegalScalar, argument},
      {.remark = std::string(current.suspect->remark), .caller = current.saved->return_address});
}

}  // namespace tensan::checker
