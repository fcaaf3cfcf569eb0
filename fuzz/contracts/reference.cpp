#include "fuzz/contracts/reference.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <csetjmp>
#include <csignal>
#include <cstring>

#include "fuzz/contracts/samples.h"
#include "tensan/diag/fail.h"

// Null unless LeakSanitizer is linked.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();
// NOLINTEND(readability-identifier-naming)

namespace tensan::fuzz {
namespace {

using contracts::bit;
using contracts::Call;
using contracts::Each;
using contracts::Interface;

// Each argument has a part of the arena: its memory, and then an inaccessible region as large.
constexpr size_t kRoomBytes = size_t{16} << 20;

char* arena() {
  static char* const kArena = [] {
    auto* start =
        static_cast<char*>(mmap(nullptr, 2 * kRoomBytes * contracts::kMostArguments, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    for (size_t i = 0; i < contracts::kMostArguments; ++i) {
      if (mprotect(start + (2 * i * kRoomBytes), kRoomBytes, PROT_READ | PROT_WRITE) != 0) {
        internal::fail("there is no memory for guarded arrays");
      }
    }
    return start;
  }();
  return kArena;
}

void* against_guard(size_t argument, size_t size_bytes) {
  return arena() + (((2 * argument) + 1) * kRoomBytes) - size_bytes;
}

using Libraries = std::vector<void*>;

// Load in this order, so that each library binds to the earlier ones, not to the system's default.
Libraries load(const std::vector<std::string>& paths) {
  Libraries libraries;
  for (const std::string& path : paths) {
    libraries.push_back(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
    if (libraries.back() == nullptr) internal::fail("cannot load {}", dlerror());
  }
  return libraries;
}

void* find_symbol(const Libraries& libraries, const std::string& name) {
  for (void* const library : libraries) {
    if (void* const symbol = dlsym(library, name.c_str())) return symbol;
  }
  return nullptr;
}

const Libraries& system_reference() {
  static const Libraries kLibraries = load({TENSAN_REFERENCE_BLAS, TENSAN_REFERENCE_CBLAS,
                                            TENSAN_REFERENCE_LAPACK, TENSAN_REFERENCE_LAPACKE});
  return kLibraries;
}

Libraries chosen_libraries;

void* find_in_reference(const contracts::Routine& routine, Interface interface) {
  return find_symbol(chosen_libraries.empty() ? system_reference() : chosen_libraries,
                     symbol_name(routine.name.view(), interface));
}

struct Outcome {
  enum class End : uint8_t { kReturned, kRefused, kFaulted };
  End end = End::kReturned;
  int64_t info = 0;
  std::array<char, 16> refuser = {};
  const char* fault_address = nullptr;
};

Outcome outcome;
sigjmp_buf way_out;

Outcome run_guarded(Trial& trial) {
  const contracts::Signature& signature = trial.call().signature();
  void* const function = find_in_reference(signature.routine(), signature.interface());
  struct sigaction on_fault = {};
  on_fault.sa_flags = SA_SIGINFO | SA_NODEFER;
  on_fault.sa_sigaction = [](int, siginfo_t* info, void*) {
    outcome = {.end = Outcome::End::kFaulted, .fault_address = static_cast<char*>(info->si_addr)};
    siglongjmp(way_out, 1);
  };
  struct sigaction earlier = {};
  sigaction(SIGSEGV, &on_fault, &earlier);
  outcome = {};
  // Jumping out of a routine loses whatever it has allocated.
  if (__lsan_disable != nullptr) __lsan_disable();
  if (sigsetjmp(way_out, 1) == 0) outcome.info = trial.run(function);
  if (__lsan_enable != nullptr) __lsan_enable();
  sigaction(SIGSEGV, &earlier, nullptr);
  // A library may have an error handler that cannot be replaced.
  if (outcome.info < 0 && signature.interface() == Interface::kFortran)
    outcome = {.end = Outcome::End::kRefused, .info = -outcome.info, .refuser = {"it"}};
  return outcome;
}

std::string describe_fault(const Trial& trial, const char* address) {
  const auto place = static_cast<size_t>(address - arena());
  const size_t index = place / (2 * kRoomBytes);
  const Call& call = trial.call();
  if (index >= call.signature().contract().arguments.size()) return "crashes outside its arrays";
  const size_t bytes = call.signature().element_bytes(index);
  return fmt::format(
      "touches element {} of {}, whose contract gives it {}",
      (address - static_cast<const char*>(call.address(index))) / static_cast<int64_t>(bytes),
      call.argument(index).name.view(), trial.size_bytes(index) / bytes);
}

using Contents = std::array<std::string, contracts::kMostArguments>;

// The arrays, without the parts that the routine may write.
Contents constant_parts(const Trial& trial) {
  const Call& call = trial.call();
  Contents contents;
  for (const size_t index : Each(call.signature().arrays())) {
    if (call.argument(index).role == contracts::Role::kScratch) continue;
    contents[index].assign(static_cast<const char*>(call.address(index)), trial.size_bytes(index));
    // For row-major calls, LAPACKE copies whole matrices back.
    const bool is_copied = call.is_row_major() && call.signature().interface() != Interface::kCblas;
    if (is_copied && call.argument(index).is_output) contents[index].clear();
    if ((call.written() & bit(index)) == 0 || contents[index].empty()) continue;
    const contracts::Footprint footprint = call.footprint(index);
    const size_t bytes = call.signature().element_bytes(index);
    for (int64_t line = footprint.first_line(); line < footprint.end_line(); ++line) {
      const auto [begin, end] = footprint.run(line);
      std::memset(&contents[index][static_cast<size_t>(begin) * bytes], 0,
                  static_cast<size_t>(end - begin) * bytes);
    }
  }
  return contents;
}

std::optional<std::string> check_legal_call(Trial& trial) {
  const Contents before = constant_parts(trial);
  const Outcome result = run_guarded(trial);
  if (result.end == Outcome::End::kFaulted) return describe_fault(trial, result.fault_address);
  if (result.end == Outcome::End::kRefused) {
    return fmt::format("is legal by its contract, but {} refuses its argument {}",
                       result.refuser.data(), result.info);
  }
  const Contents after = constant_parts(trial);
  for (const size_t index : Each(trial.call().signature().arrays())) {
    if (before[index] == after[index]) continue;
    return fmt::format("writes where its contract says it does not in {}",
                       trial.call().argument(index).name.view());
  }
  return std::nullopt;
}

// If an array's size depends on a result, first run with oversized arrays to learn that result.
bool lay_out_exactly(Trial& trial) {
  if (!trial.lay_out(against_guard)) return false;
  const std::span<const contracts::Argument> arguments =
      trial.call().signature().contract().arguments;
  if (trial.call().is_query() ||
      std::ranges::none_of(arguments, &contracts::Argument::sizes_others))
    return true;
  trial.assume_largest_results();
  if (!trial.lay_out(against_guard)) return false;
  if (run_guarded(trial).end == Outcome::End::kReturned) trial.assume_results_of_last_run();
  return trial.lay_out(against_guard);
}

// Runs the trial with the array one element short.
bool touches_last_element(Trial& trial, size_t index) {
  if (!lay_out_exactly(trial)) return false;
  const size_t bytes = trial.call().signature().element_bytes(index);
  if (trial.size_bytes(index) == 0) return true;
  char* const start = static_cast<char*>(against_guard(index, trial.size_bytes(index)));
  std::memmove(start + bytes, start, trial.size_bytes(index) - bytes);
  trial.call().set_address(index, start + bytes);
  return run_guarded(trial).end == Outcome::End::kFaulted;
}

// Checks that some contents make the routine touch each array's last element, since the checker
// reports a short array without trying the call. Skips scratch arrays, unsure arrays (the checker
// does try those), and arrays whose length the caller passes.
std::optional<std::string> check_tightness(Trial& trial) {
  constexpr int kMostDraws = 12;
  const Call& call = trial.call();
  for (const size_t index : Each(call.referenced() & ~call.unsure())) {
    if (call.argument(index).role == contracts::Role::kScratch ||
        call.signature().has_length(index))
      continue;
    int draws = 0;
    for (; draws < kMostDraws && !touches_last_element(trial, index); ++draws) trial.redraw();
    if (draws < kMostDraws) continue;
    return fmt::format("does not touch the last of the {} elements that its contract gives {}",
                       call.extent(index), call.argument(index).name.view());
  }
  return std::nullopt;
}

// Whether a library may accept a call that the contract calls illegal. The checker lets the library
// judge a short length, so a contract has the largest minimum of any version. Versions differ on
// nearly empty problems.
bool may_be_accepted(const Call& call) {
  bool is_tiny = false;
  uint64_t lengths = 0;
  for (const size_t index : Each(call.signature().passed())) {
    const contracts::Role role = call.argument(index).role;
    if (role == contracts::Role::kLength) lengths |= bit(index);
    if (role == contracts::Role::kInteger && call.value(index) < 2) is_tiny = true;
  }
  return (call.illegal() & ~call.unsure() & ~(is_tiny ? lengths : 0)) == 0;
}

}  // namespace

void use_libraries(const std::vector<std::string>& paths) { chosen_libraries = load(paths); }

bool is_extension(const contracts::Routine& routine) {
  const std::string symbol = symbol_name(routine.name.view(), Interface::kFortran);
  return find_symbol(system_reference(), symbol) == nullptr;
}

uint64_t find_tight_workspaces(Trial& trial) {
  uint64_t tight = 0;
  const contracts::Signature& signature = trial.call().signature();
  for (const size_t index : Each(signature.arrays() & signature.workspaces())) {
    if (touches_last_element(trial, index)) tight |= bit(index);
  }
  return tight;
}

bool can_verify(const contracts::EntryPoint& point) {
  const contracts::Routine& routine = contracts::routines()[point.routine];
  return find_in_reference(routine, point.interface) != nullptr;
}

Verdict verify(Trial& trial, Choices& choices, bool checks_tightness) {
  const Call& call = trial.call();
  // Some routines use their arrays before they refuse an argument.
  if (!trial.lay_out([](size_t index, size_t) { return against_guard(index, kRoomBytes); }))
    return {};
  // Other libraries may report a refusal only by printing, unless the routine has `info`.
  const bool shows_refusal =
      call.index_of("info") != contracts::kNoArgument || chosen_libraries.empty();
  const bool tests_rules = call.signature().contract().validates && shows_refusal &&
                           call.signature().interface() == Interface::kFortran && choices.one_in(3);
  if (tests_rules) trial.disturb(choices);

  if (is_untried(call)) return {};

  Verdict verdict;
  if (call.illegal() != 0) {
    if (!may_be_accepted(call) && run_guarded(trial).end != Outcome::End::kRefused) {
      verdict.problem = fmt::format("is accepted, but its contract refuses {}",
                                    call.argument(*Each(call.illegal())).name.view());
    }
  } else if (lay_out_exactly(trial)) {
    verdict = {.reached = true, .problem = check_legal_call(trial)};
    if (checks_tightness && !verdict.problem) verdict.problem = check_tightness(trial);
  }
  if (verdict.problem)
    verdict.problem =
        fmt::format("{} {}\n  called with {}", call.name(), *verdict.problem, call.scalars());
  return verdict;
}

// These replace the libraries' error handlers, which print, and end the process with status 0.

extern "C" void xerbla_(const char* routine, const int* argument, size_t length) {
  outcome = {.end = Outcome::End::kRefused, .info = *argument};
  std::copy_n(routine, std::min(length, outcome.refuser.size() - 1), outcome.refuser.begin());
  siglongjmp(way_out, 1);
}

// This one returns, so that LAPACKE frees its copies. LAPACKE's argument checks vary too much to
// compare with the contracts.
extern "C" void LAPACKE_xerbla(const char* /*routine*/, int /*info*/) {}

}  // namespace tensan::fuzz
