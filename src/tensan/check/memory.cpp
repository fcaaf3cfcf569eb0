// The checks of what a kernel reads and writes.

#include <fmt/format.h>

#include "tensan/check/checks.h"
#include "tensan/engine/engine.h"

namespace tensan::internal {
namespace {

using Runner = std::function<Outcome(MemorySetup)>;

// An error's message may quote garbage, so only whether there is one counts.
bool is_same(const Outcome& a, const Outcome& b) {
  if (a.error || b.error) return a.error && b.error;
  return !first_difference(a.arrays, b.arrays);
}

struct Dependence {
  enum class Cause : uint8_t { kChance, kOutputs, kFences, kScratch } cause;
  Outcome clean;
  Outcome dirty;
};

std::optional<Dependence> find_dependence(const Runner& run) {
  using enum Dependence::Cause;
  Outcome clean = run({});
  for (const std::byte byte : std::span(kGarbageBytes).subspan(1)) {
    Outcome dirty = run({byte, byte, byte});
    if (is_same(clean, dirty)) continue;
    const std::array<std::pair<Dependence::Cause, MemorySetup>, 3> suspects = {
        {{kChance, {}}, {kOutputs, {.outputs = byte}}, {kFences, {.fences = byte}}}};
    for (const auto& [cause, setup] : suspects) {
      if (Outcome other = run(setup); !is_same(clean, other))
        return Dependence{cause, std::move(clean), std::move(other)};
    }
    return Dependence{kScratch, std::move(clean), std::move(dirty)};
  }
  return std::nullopt;
}

// A stack often cannot be unwound from inside BLAS, so the record's function is named too.
void report_blas_read(const Subject& subject, Finding finding, bool is_gradient) {
  finding.message += ", by BLAS, and the result depends on what was there";
  finding.hint = "check the lengths, strides and leading dimensions that the routine is given";
  Finding own = is_gradient ? subject.finding(finding.kind, subject.record.gradient, "")
                            : subject.finding(finding.kind, subject.record.kernel, "");
  finding.stacks.emplace_back(std::move(own.stacks.at(0))).label =
      "BLAS was called under this function";
  report(finding);
}

void report_dependence(const Subject& subject, const Dependence& found, bool is_gradient) {
  using enum Dependence::Cause;
  const auto& [cause, clean, dirty] = found;
  if (cause == kFences && clean.blas_read)
    return report_blas_read(subject, *clean.blas_read, is_gradient);
  std::string what =
      "it fails in one run and not in another: " + dirty.error.value_or(clean.error.value_or(""));
  if (!clean.error && !dirty.error) {
    const auto [array, index] = *first_difference(clean.arrays, dirty.arrays);
    what =
        fmt::format("{}{} in one run and {} in another",
                    is_gradient ? subject.name_of_gradient(array) : subject.name_of_output(array),
                    clean.arrays[array].describe(index), dirty.arrays[array].element(index));
  }
  const auto blame = [&](FindingKind kind, std::string_view why, const char* hint) {
    const std::string message = fmt::format("{}, {}", what, why);
    report(is_gradient ? subject.finding(kind, subject.record.gradient, message, hint)
                       : subject.finding(kind, subject.record.kernel, message, hint));
  };
  if (cause == kChance) {
    blame(is_gradient ? kWrongGradient : kWrongResult, "with nothing changed",
          "does it keep state between calls, or read its own stack before writing it?");
  } else if (cause == kOutputs && is_gradient) {
    blame(kWrongGradient, "depending on what it held before a request to write",
          "under kWrite, set every element, zeros included");
  } else if (cause == kOutputs) {
    blame(kUninitializedRead, "depending on what the output's memory held before",
          "write every element of every output, and clear one before adding to it");
  } else if (cause == kFences) {
    blame(
        kUninitializedRead, "depending on memory outside the operands and the workspace slices",
        "check the bounds of the loops, and that infer refuses whatever the kernel cannot handle");
  } else {
    blame(kUninitializedRead, "depending on what scratch memory held before",
          "a Workspace is not cleared, and nor is memory from new or malloc");
  }
}

// Runs with each array ending at a guard page. A read past the end by BLAS is a fault only if the
// result depends on it.
void run_flush_with_end(const Subject& subject, bool is_gradient, const Runner& run) {
  const Outcome clean = run({.guard_side = GuardSide::kEnd});
  if (!clean.blas_read) return;
  for (const std::byte byte : std::span(kGarbageBytes).subspan(1)) {
    if (is_same(clean, run({.fences = byte, .guard_side = GuardSide::kEnd}))) continue;
    if (!is_same(clean, run({.guard_side = GuardSide::kEnd}))) return;  // Nondeterministic anyway.
    return report_blas_read(subject, *clean.blas_read, is_gradient);
  }
}

}  // namespace

// Every run has guard pages, but most runs put each array's start against the guard. An overrun,
// the commoner fault, traps only when the array's end is against the guard, so that
// run comes first.
void check_bounds(const Trial& trial) {
  const Subject& subject = trial.subject;
  run_flush_with_end(subject, /*is_gradient=*/false,
                     [&](MemorySetup setup) { return subject.run(subject.record.kernel, setup); });
  if (subject.results() == nullptr) return;
  trial.note_exercised();
  if (!subject.has_gradients()) return;
  run_flush_with_end(subject, /*is_gradient=*/true,
                     [&](MemorySetup setup) { return subject.run_sample_gradient(setup); });
  subject.run_sample_gradient();
}

void check_operands(const Trial& trial) {
  Subject subject = trial.subject;
  if (subject.results() == nullptr) return;
  trial.note_exercised();
  subject.guards_operands = true;
  subject.run(subject.record.kernel);
  if (subject.has_gradients()) subject.run_sample_gradient();

  // The audit engine protects pages, so it also catches an input that is changed and then restored,
  // or a pointer kept from an earlier call.
  const EngineScope scope(audit_engine("engine=audit", trial.timeout_s));
  run_on_engine(subject, /*calls=*/2);
}

void check_reads_stay_inside(const Subject& subject) {
  const auto found = find_dependence([&](MemorySetup setup) {
    return subject.run(subject.record.kernel, {.fences = setup.fences});
  });
  if (found) report_dependence(subject, *found, /*is_gradient=*/false);
}

void check_garbage(const Trial& trial) {
  const Subject& subject = trial.subject;
  if (const auto found = find_dependence(
          [&](MemorySetup setup) { return subject.run(subject.record.kernel, setup); })) {
    return report_dependence(subject, *found, /*is_gradient=*/false);
  }
  if (subject.results() == nullptr) return;
  trial.note_exercised();
  if (!subject.has_gradients()) return;
  const Arrays& outputs = *subject.results();
  const Arrays gradients = subject.sample_gradients(outputs, 0);
  const auto found = find_dependence([&](MemorySetup setup) {
    return subject.run_gradient(outputs, gradients, subject.requests(GradRequest::kWrite), setup);
  });
  if (found) report_dependence(subject, *found, /*is_gradient=*/true);
}

}  // namespace tensan::internal
