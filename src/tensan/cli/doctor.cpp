// `tensan doctor`: builds and runs small programs to test this machine's compilers, sanitizers,
// OpenMP and BLAS.

#include <fmt/format.h>

#include <array>

#include "tensan/base/text/text.h"
#include "tensan/base/text/writer.h"
#include "tensan/cli/commands.h"
#include "tensan/cli/doctor/probes.h"
#include "tensan/cli/doctor/workbench.h"
#include "tensan/diag/options.h"

namespace tensan::cli {
namespace {

struct Diagnosis {
  std::string detail;
  std::string cure = {};  // Empty if all is well.
};

struct Sanitizer {
  std::string_view name;
  std::string_view flag;
  std::string_view probe;
  std::string_view report;
};
constexpr std::array kSanitizers = {
    Sanitizer{"ASan", "-fsanitize=address", probes::kHeapOverflow, "heap-buffer-overflow"},
    Sanitizer{"UBSan", "-fsanitize=undefined", probes::kSignedOverflow, "signed integer overflow"},
    Sanitizer{"TSan", "-fsanitize=thread", probes::kRace, "data race"}};

constexpr const char* kInstallRuntimes =
    "install Clang's runtimes; on Debian: apt-get install libclang-rt-19-dev";
constexpr const char* kInstallLibomp =
    "install LLVM's OpenMP, which has Archer; on Debian: apt-get install libomp-19-dev";

bool has_runtimes(const Workbench& bench, const std::string& clang) {
  const Attempt asked = bench.run({clang, "-print-resource-dir"});
  const std::filesystem::path resources = internal::trim(asked.output);
  std::error_code error;
  return std::filesystem::exists(resources / "include/sanitizer/asan_interface.h", error);
}

// As the CMake presets do, chooses the newest Clang that has the sanitizers' runtimes. If none has
// them, gives the newest, so that the probes can say what it lacks.
std::optional<std::string> find_clang(const Workbench& bench) {
  constexpr int kNewest = 40;
  constexpr int kOldest = 18;
  Words found;
  for (int version = kNewest; version >= kOldest; --version) {
    if (auto path = find_on_path(fmt::format("clang++-{}", version))) found.push_back(*path);
  }
  if (found.empty()) return find_on_path("clang++");
  for (const std::string& clang : found) {
    if (has_runtimes(bench, clang)) return clang;
  }
  return found.front();
}

class Doctor {
 public:
  void examine() {
    const auto clang = try_compiler("Clang", find_clang(bench_), "clang-19");
    const auto gcc = try_compiler("GCC", find_on_path("g++"), "g++");
    const auto either = clang ? clang : gcc;
    for (const Sanitizer& each : kSanitizers) {
      with(clang, each.name, [&] { return try_sanitizer(*clang, each); });
    }
    with(clang, "libFuzzer", [&] { return try_fuzzer(*clang); });
    with(clang, "ASan's symbolizer", [&] { return try_sanitizer_symbols(*clang); });
    with(clang, "Archer", [&] { return try_archer(*clang); });
    with(either, "tensan run", [&] { return try_run(*either); });
    if (with(either, "BLAS", [&] { return try_blas(*either); })) {
      with(clang, "fork, libomp", [&] { return try_fork(*clang); });
      // libgomp fails this on any machine, so a failure is only a note.
      with(gcc, "fork, libgomp", [&] { return try_fork(*gcc); }, "note");
    }
    fmt::print("{}, {} not tried\n", internal::counted(failures_, "problem"), skipped_);
  }

 private:
  bool show(std::string_view name, const Diagnosis& diagnosis,
            std::string_view failure = "FAILED") {
    internal::StringWriter detail;
    detail.write_escaped(diagnosis.detail);
    const bool is_well = diagnosis.cure.empty();
    fmt::print("{:8}{:19}{}\n", is_well ? "ok" : failure, name, detail.take());
    if (!is_well) fmt::print("{:27}cure: {}\n", "", diagnosis.cure);
    if (!is_well && failure == "FAILED") ++failures_;
    std::fflush(stdout);
    return is_well;
  }

  template <class Try>
  bool with(const std::optional<std::string>& compiler, std::string_view name, const Try& attempt,
            std::string_view failure = "FAILED") {
    if (compiler) return show(name, attempt(), failure);
    fmt::print("{:8}{:19}it needs a compiler that is missing\n", "skipped", name);
    ++skipped_;
    return false;
  }

  std::optional<std::string> try_compiler(std::string_view name,
                                          const std::optional<std::string>& path,
                                          std::string_view package) {
    Diagnosis diagnosis = {
        "it is not on PATH",
        fmt::format("install one that has C++20; on Debian: apt-get install {}", package)};
    if (path) {
      Attempt attempt = bench_.build(*path, probes::kCpp20, {});
      if (attempt.succeeded()) attempt = bench_.run({bench_.probe()});
      diagnosis.detail = *path + " cannot build a C++20 program: " + attempt.complaint();
      if (attempt.succeeded()) {
        diagnosis = {fmt::format("{}, version {}", *path,
                                 internal::trim(bench_.run({*path, "-dumpversion"}).output))};
      }
    }
    return show(name, diagnosis) ? path : std::nullopt;
  }

  // Starts the probe many times, because under high address randomisation only some starts fail.
  Attempt start_repeatedly(bool randomises_addresses) const {
    constexpr int kStarts = 20;
    Attempt attempt = {.status = 0, .output = {}};
    for (int start = 0; start < kStarts && attempt.succeeded(); ++start) {
      attempt = bench_.run({bench_.probe()},
                           {.timeout_s = 10, .randomises_addresses = randomises_addresses});
    }
    return attempt;
  }

  Diagnosis try_sanitizer(const std::string& compiler, const Sanitizer& sanitizer) const {
    const Attempt built = bench_.build(compiler, sanitizer.probe, {std::string(sanitizer.flag)});
    if (!built.succeeded()) return {"it does not link: " + built.complaint(), kInstallRuntimes};
    if (const Attempt clean = start_repeatedly(true); !clean.succeeded()) {
      return {"a correct program fails: " + clean.complaint(),
              start_repeatedly(false).succeeded()
                  ? "it starts without address randomisation: sysctl vm.mmap_rnd_bits=28, or run "
                    "under setarch -R, or use Clang 18 or later"
                  : "lift any limit on virtual memory (ulimit -v), allow ptrace in a container, "
                    "and clear LD_PRELOAD and *SAN_OPTIONS"};
    }
    if (bench_.run({bench_.probe(), "fault"}).says(sanitizer.report))
      return {"it starts, and finds a planted fault"};
    return {"it misses a planted fault", "clear ASAN_OPTIONS, UBSAN_OPTIONS and TSAN_OPTIONS"};
  }

  Diagnosis try_fuzzer(const std::string& compiler) const {
    const Attempt built = bench_.build(compiler, probes::kFuzzTarget, {"-fsanitize=fuzzer"});
    if (!built.succeeded()) return {"it does not link: " + built.complaint(), kInstallRuntimes};
    const Attempt fuzzed = bench_.run({bench_.probe(), "-seed=1", "-max_total_time=20"});
    if (fuzzed.says("deadly signal")) return {"it finds a planted crash"};
    return {"it misses a planted crash: " + fuzzed.complaint(),
            "use the runtimes of the same Clang version"};
  }

  Diagnosis try_sanitizer_symbols(const std::string& compiler) const {
    const Attempt built = bench_.build(compiler, probes::kHeapOverflow, {"-fsanitize=address"});
    if (!built.succeeded()) return {"ASan does not link", kInstallRuntimes};
    if (bench_.run({bench_.probe(), "fault"}).says("probe.cpp:3"))
      return {"reports have files and lines"};
    return {"reports have no files or lines",
            "install llvm-symbolizer (on Debian: apt-get install llvm-19), or name it in "
            "ASAN_SYMBOLIZER_PATH"};
  }

  Diagnosis try_archer(const std::string& compiler) const {
    const Attempt built =
        bench_.build(compiler, probes::kOpenMpRace, {"-fsanitize=thread", "-fopenmp"});
    if (!built.succeeded())
      return {"OpenMP does not link with TSan: " + built.complaint(), kInstallLibomp};
    const std::filesystem::path archer =
        std::filesystem::canonical(compiler).parent_path() / "../lib/libarcher.so";
    const Conditions conditions = {
        .environment = {
            "OMP_TOOL_LIBRARIES=" + archer.lexically_normal().string() + ":libarcher.so",
            "TSAN_OPTIONS=suppressions='" +
                bench_.write_file("tsan.supp", "called_from_lib:libomp.so\n") + "'"}};
    if (const Attempt clean = bench_.run({bench_.probe()}, conditions); !clean.succeeded()) {
      return {"TSan reports a correct OpenMP program: " + clean.complaint(), kInstallLibomp};
    }
    if (!bench_.run({bench_.probe(), "fault"}, conditions).says("data race")) {
      return {"TSan misses a planted race in a parallel region",
              "clear ARCHER_OPTIONS and OMP_THREAD_LIMIT"};
    }
    return {"TSan passes a correct parallel region, and finds a race in another"};
  }

  Diagnosis try_run(const std::string& compiler) const {
    bench_.build(compiler, probes::kCrash, {});
    const Attempt checked =
        bench_.run({std::filesystem::read_symlink("/proc/self/exe"), "run", "--", bench_.probe()},
                   {.environment = {"TENSAN_OPTIONS=symbolizer='" + options().symbolizer + "'"}});
    if (!checked.says("read of address 0x0")) {
      return {"it misses a planted crash: " + checked.complaint(),
              "install tensan whole, with its library, and mount /proc"};
    }
    if (checked.says("probe.cpp:1")) return {"it reports a planted crash, with its file and line"};
    return {"its reports have no files or lines",
            "install llvm-symbolizer or addr2line; on Debian: apt-get install llvm-19"};
  }

  Diagnosis try_blas(const std::string& compiler) const {
    Attempt attempt = bench_.build(compiler, probes::kBlas, {"-ldl"});
    if (attempt.succeeded()) attempt = bench_.run({bench_.probe()});
    constexpr const char* kCure =
        "install OpenBLAS with 32-bit integers; on Debian: apt-get install libopenblas0-pthread";
    if (!attempt.succeeded()) return {"it does not work: " + attempt.complaint(), kCure};
    return {attempt.output, attempt.says("64-bit integers") ? kCure : ""};
  }

  Diagnosis try_fork(const std::string& compiler) const {
    const Attempt built = bench_.build(compiler, probes::kBlas, {"-fopenmp", "-ldl"});
    if (!built.succeeded()) return {"OpenMP does not link: " + built.complaint(), kInstallLibomp};
    const Attempt forked = bench_.run({bench_.probe(), "fork"}, {.timeout_s = 3});
    if (forked.succeeded()) return {"a child can use OpenMP and BLAS after its parent has"};
    return {"a child cannot use OpenMP and BLAS after its parent has: " + forked.complaint(),
            "use libomp with OpenBLAS's pthread build; or spawn workers, or keep a child to one "
            "thread"};
  }

  Workbench bench_;
  size_t failures_ = 0;
  size_t skipped_ = 0;
};

}  // namespace

void run_doctor() { Doctor().examine(); }

}  // namespace tensan::cli
