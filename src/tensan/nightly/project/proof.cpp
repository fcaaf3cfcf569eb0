#include "tensan/nightly/project/proof.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <array>
#include <map>
#include <set>

#include "tensan/base/text/scan.h"
#include "tensan/base/text/text.h"
#include "tensan/nightly/project/cmake.h"

namespace tensan::nightly {
namespace {

struct PlantedFault {
  std::string_view sanitizer;
  std::string_view report;
  std::string_view source;
};

constexpr std::array kPlantedFaults = {
    PlantedFault{"address", "AddressSanitizer: heap-buffer-overflow", R"(
      #include <stdlib.h>
      int main(int argc, char** argv) {
        volatile char* block = malloc(8);
        block[argc + 7] = 0;
        return 0;
      })"},
    // A project may have turned one check off on purpose, so there are several.
    PlantedFault{"undefined", "runtime error: ", R"(
      int main(int argc, char** argv) {
        volatile int largest = 2147483647, table[2] = {0, 0};
        table[0] = largest + argc;
        table[1] = argc << (argc + 40);
        return table[argc + 1] & 0;
      })"},
    PlantedFault{"thread", "ThreadSanitizer: data race", R"(
      #include <pthread.h>
      volatile long shared;
      long is_written;
      void* write_it(void* unused) {
        shared = 1;
        __atomic_store_n(&is_written, 1, __ATOMIC_RELAXED);
        return unused;
      }
      int main(void) {
        pthread_t thread;
        if (pthread_create(&thread, 0, write_it, 0) != 0) return 1;
        while (!__atomic_load_n(&is_written, __ATOMIC_RELAXED)) {}
        shared = 2;
        return pthread_join(thread, 0);
      })"}};

// The compiler, and the flags that bear on sanitizers.
Words sanitizer_words(const Words& command) {
  Words words = {command[0]};
  for (size_t i = 1; i < command.size(); ++i) {
    if (internal::starts_with_any(
            command[i], {"-fsanitize", "-fno-sanitize", "--param=asan", "--param=tsan"})) {
      words.push_back(command[i]);
    } else if (internal::is_any(command[i - 1], {"-mllvm", "--param"}) &&
               internal::has(command[i], "san")) {
      extend(words, {command[i - 1], command[i]});
    }
  }
  return words;
}

// Empty if the fault is reported, and otherwise what was printed instead.
std::optional<std::string> try_fault(Words command, const PlantedFault& fault, const Build& build) {
  const ScratchFolder scratch;
  write_bytes(scratch / "fault.c", fault.source);
  if (internal::has(shell_line(command), "fuzzer")) command.emplace_back("-fno-sanitize=fuzzer");
  extend(command, {"-w", "-pthread", "-x", "c", scratch / "fault.c", "-o", scratch / "fault"});
  Finished finished = run_keeping_output(command);
  if (finished.status != 0) return finished.output;
  finished = run_keeping_output({scratch / "fault"}, environment_of(build));
  if (internal::has(finished.output, fault.report)) return std::nullopt;
  return finished.output;
}

}  // namespace

bool prove_sanitizers(const Build& build) {
  if (build.sanitizers.empty()) return true;
  std::map<Words, std::set<std::string>> targets_by_flags;
  for (const auto& [target, command] : compilations_in(build)) {
    const auto names_it = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), target.c_str(), 0) == 0;
    };
    if (std::ranges::none_of(build.uninstrumented, names_it))
      targets_by_flags[sanitizer_words(command)].insert(target);
  }
  if (targets_by_flags.empty()) {
    fmt::print("tensan: no C or C++ source in this build is meant to have a sanitizer\n");
    return false;
  }
  for (const PlantedFault& fault : kPlantedFaults) {
    if (std::ranges::count(build.sanitizers, fault.sanitizer) == 0) continue;
    for (const auto& [flags, targets] : targets_by_flags) {
      const std::optional<std::string> output = try_fault(flags, fault, build);
      if (!output) continue;
      fmt::print(
          "{}tensan: the {} sanitizer is not active in: {}\n"
          "  a planted fault went unreported with their flags: {}\n"
          "  keep the project from overriding the flags, or else list these targets as\n"
          "  `uninstrumented` in tensan.toml\n",
          *output, fault.sanitizer, fmt::join(targets, ", "), shell_line(flags));
      return false;
    }
    fmt::print("tensan: the {} sanitizer is active: it reported a planted fault\n",
               fault.sanitizer);
  }
  return true;
}

}  // namespace tensan::nightly
