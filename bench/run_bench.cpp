// Usage: run_bench [calls|heap|locks|torch|scipy|build|valgrind|peers]...
// Measures programs under `tensan run` against themselves unchecked, and under other tools.
// $PYTHON chooses the interpreter that has PyTorch, and $SCIPY_PYTHON the one that has SciPy.
//
// A shared machine's speed changes from second to second. So both sides stay running and take short
// rounds in turn, and each figure is the median over pairs of neighbouring rounds.

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <fstream>
#include <set>

#include "child_figures.h"
#include "measure.h"
#include "turns.h"

namespace {

// In shell commands, $BIN is this program's folder.
constexpr std::string_view kChecked = R"("$BIN/tensan" run -- )";

// Other ways to check the heap of a program that is not rebuilt.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kPeers = {{
    {"--heap=guard", R"("$BIN/tensan" run --heap=guard -- )"},
    {"preloaded ASan", R"sh(env ASAN_OPTIONS=detect_leaks=0:alloc_dealloc_mismatch=0 )sh"
                       R"sh(LD_PRELOAD="$(g++ -print-file-name=libasan.so) libstdc++.so.6" )sh"},
    {"Valgrind", "valgrind -q --undef-value-errors=no "},
}};

constexpr std::string_view kTorch = "torch";
constexpr std::string_view kTorchRounds = R"("$PYTHON" "$SOURCE/bench/torch_rounds.py")";
constexpr std::string_view kScipyTests =
    R"("$SCIPY_PYTHON" -B -m pytest -q -p no:cacheprovider -m 'not slow' )"
    "--continue-on-collection-errors --pyargs ";

class Workload {
 public:
  Workload(std::string_view launcher, std::string_view name) {
    const std::string command =
        fmt::format("exec {}{} {} 2>/dev/null", launcher,
                    name == kTorch ? kTorchRounds : R"("$BIN/run_workloads")", name);
    std::array<int, 2> ends = {};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) process_ = fork();
    if (process_ < 0) throw std::runtime_error("cannot start " + command);
    if (process_ == 0) {
      dup2(ends[1], STDIN_FILENO);
      dup2(ends[1], STDOUT_FILENO);
      _exit(execl("/bin/sh", "sh", "-c", command.c_str(), nullptr));
    }
    close(ends[1]);
    channel_ = fdopen(ends[0], "r");
    round();  // To warm up.
  }
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  ~Workload() {
    std::fclose(channel_);
    waitpid(process_, nullptr, 0);
  }

  double round() {
    double nanoseconds = 0;
    if (write(fileno(channel_), "", 1) != 1 || std::fscanf(channel_, "%lf", &nanoseconds) != 1) {
      throw std::runtime_error("a workload failed");
    }
    return nanoseconds;
  }

 private:
  pid_t process_ = -1;
  std::FILE* channel_ = nullptr;
};

class Pairs {
 public:
  void add(double plain, double checked) {
    plain_.push_back(plain);
    ratios_.push_back(checked / plain);
    added_.push_back(checked - plain);
  }

  double plain() const { return median(plain_); }
  double ratio() const { return median(ratios_); }
  double added() const { return median(added_); }

 private:
  std::vector<double> plain_;
  std::vector<double> ratios_;
  std::vector<double> added_;
};

// Speed varies with a process's memory layout, so several processes are measured.
Pairs compare(std::string_view name, int processes, int rounds,
              std::string_view launcher = kChecked) {
  Pairs pairs;
  for (int process = 0; process < processes; ++process) {
    Workload plain("", name);
    Workload checked(launcher, name);
    for (int round = 0; round < rounds; ++round) {
      const double first = (round % 2 == 0 ? plain : checked).round();
      const double second = (round % 2 == 0 ? checked : plain).round();
      round % 2 == 0 ? pairs.add(first, second) : pairs.add(second, first);
    }
  }
  return pairs;
}

void show(std::string_view name, double plain, std::string_view unit, const std::string& outcome) {
  fmt::print("{:36} {:9.2f} {:4} {}\n", name, plain, unit, outcome);
  std::fflush(stdout);
}

std::string against(double figure, double target, std::string_view unit) {
  return fmt::format("  (at most {:g}{}: {})", target, unit, verdict(figure <= target));
}

void show_ratio(std::string_view name, const Pairs& pairs, double scale, std::string_view unit,
                double target) {
  show(name, pairs.plain() / scale, unit,
       fmt::format("{:.3f}x", pairs.ratio()) + against(pairs.ratio(), target, "x"));
}

// A `target` of 0 means that there is no target.
void show_added(std::string_view name, const Pairs& pairs, double target = 0) {
  show(name, pairs.plain(), "ns",
       fmt::format("{:+.1f} ns", pairs.added()) +
           (target > 0 ? against(pairs.added(), target, " ns") : ""));
}

void measure_calls() {
  show_ratio("dgemm, 500x500", compare("dgemm-500", 8, 8), 1e6, "ms", 1.02);
  show_ratio("dgesdd, 500x500", compare("dgesdd-500", 8, 8), 1e6, "ms", 1.02);
  show_added("dgemm, 4x4", compare("dgemm-4", 8, 40), 100);
  show_added("  with new scalars in every call", compare("dgemm-4-new", 4, 40));
}

// Uses one thread: Valgrind runs only one at a time, and OpenBLAS's idle threads spin.
void measure_valgrind() {
  for (const auto& [title, name] : {std::pair("dgemm under Valgrind", "dgemm-500-once"),
                                    {"dgesdd under Valgrind", "dgesdd-500"}}) {
    const double plain = Workload("env OPENBLAS_NUM_THREADS=1 ", name).round();
    show(title, plain / 1e6, "ms",
         fmt::format("{:.0f}x",
                     Workload("env OPENBLAS_NUM_THREADS=1 valgrind -q ", name).round() / plain));
  }
}

// The checker's slowdown must not grow with the number of threads or blocks. The limit allows 25%
// for noise.
void measure_heap() {
  const Pairs alone = compare("malloc", 4, 40);
  const double limit = std::ceil(12.5 * alone.ratio()) / 10;
  show_ratio("malloc and free", alone, 1, "ns", 2);
  show_ratio("  of mixed sizes and lifetimes", compare("malloc-mixed", 4, 40), 1, "ns", 2);
  show_ratio("  on two threads at once", compare("malloc-threads", 4, 40), 1, "ns", limit);
  show_ratio("  among ten million blocks", compare("malloc-many", 2, 80), 1, "ns", limit);
  show_added("dgemm, 4x4, among ten million blocks", compare("dgemm-4-many", 2, 160), 100);
}

void measure_locks() {
  show_added("mutex lock and unlock", compare("mutex", 4, 40), 10);
  show_added("  in a forked child", compare("mutex-child", 4, 40), 10);
  show_added("read lock and unlock", compare("rwlock", 4, 40), 10);
  show_ratio("empty parallel region", compare("region", 8, 8), 1, "ns", 1.05);
}

// Returns its times, and its peaks of memory in KiB.
std::array<Pairs, 2> compare_command(std::string_view command, std::string_view checker = kChecked,
                                     int rounds = 3) {
  const auto line = [&](std::string_view launcher) {
    return fmt::format(R"(cd "$SCRATCH" && exec {}{} >/dev/null 2>&1)", launcher, command);
  };
  std::array<Pairs, 2> results;
  for (int round = 0; round < rounds; ++round) {
    const auto [plain, checked] = run_in_turns(line(""), line(checker));
    results[0].add(plain.seconds, checked.seconds);
    results[1].add(plain.peak_kib, checked.peak_kib);
  }
  return results;
}

void measure_torch() {
  constexpr size_t kRounds = 30;
  show_ratio("small PyTorch operators", compare(kTorch, 3, kRounds), 1e6, "ms", 1.3);
  std::ofstream(std::filesystem::path(std::getenv("SCRATCH")) / "rounds")
      << std::string(kRounds, ' ');
  show_ratio("  peak memory", compare_command(fmt::format("{} <rounds", kTorchRounds))[1], 1024,
             "MiB", 1.2);
}

void measure_scipy() {
  const auto [time, memory] = compare_command(fmt::format("{}scipy.linalg", kScipyTests));
  show_ratio("SciPy's linalg tests", time, 1, "s", 1.05);
  show_ratio("  peak memory", memory, 1024, "MiB", 1.2);
}

// Valgrind would take hours over all of SciPy's tests, so the peers get one file of them.
void measure_peers() {
  const std::string tests = fmt::format("{}scipy.linalg.tests.test_decomp_cholesky", kScipyTests);
  const auto show_one = [](std::string_view name, const Pairs& pairs, double scale,
                           const char* unit) {
    show(name, pairs.plain() / scale, unit, fmt::format("{:.2f}x", pairs.ratio()));
  };
  const auto measure = [&](std::string_view name, std::string_view launcher) {
    fmt::print("{}\n", name);
    show_one("  malloc and free", compare("malloc", 1, 5, launcher), 1, "ns");
    show_one("  small PyTorch operators", compare(kTorch, 1, 3, launcher), 1e6, "ms");
    const auto [time, memory] = compare_command(tests, launcher, /*rounds=*/1);
    show_one("  SciPy's Cholesky tests", time, 1, "s");
    show_one("  their peak memory", memory, 1024, "MiB");
  };
  measure("--heap=canary", kChecked);
  for (const auto& [name, launcher] : kPeers) measure(name, launcher);
}

// A build cannot take turns, since Ninja gives each compiler a process group of its own.
void measure_build() {
  const auto seconds = [](std::string_view launcher) {
    return figures_of(
        fmt::format(
            R"(cd "$SCRATCH" && rm -rf tree && cmake -S "$SOURCE" --preset release -B tree )"
            "-DTENSAN_UP_TO=diag -DTENSAN_BUILD_TESTS=OFF -DCMAKE_UNITY_BUILD=OFF >/dev/null && "
            "/usr/bin/time -f %e {}cmake --build tree 2>&1 >/dev/null | tail -1",
            launcher),
        1)[0];
  };
  Pairs time;
  for (int round = 0; round < 3; ++round) time.add(seconds(""), seconds(kChecked));
  show_ratio("a parallel build of tensan::diag", time, 1, "s", 1.1);
}

}  // namespace

int main(int argc, char** argv) {
  const std::filesystem::path folder =
      std::filesystem::read_symlink("/proc/self/exe").parent_path();
  std::filesystem::create_directories(folder / "../run_bench");
  setenv("BIN", folder.c_str(), 1);
  setenv("SCRATCH", (folder / "../run_bench").c_str(), 1);
  setenv("SOURCE", TENSAN_SOURCE_DIR, 1);
  setenv("TENSAN_OPTIONS", "halt_on_error=0", 1);  // NumPy's tests make an illegal call on purpose.
  for (const char* name : {"PYTHON", "SCIPY_PYTHON"}) setenv(name, "/usr/bin/python3", 0);
  setenv("CCACHE_DISABLE", "1", 1);

  fmt::print("{:36} {:>9}      checked\n", "", "unchecked");
  const std::set<std::string_view> chosen(argv + 1, argv + argc);
  for (const auto& [name, measure] : {std::pair("calls", &measure_calls),
                                      {"heap", &measure_heap},
                                      {"locks", &measure_locks},
                                      {"torch", &measure_torch},
                                      {"scipy", &measure_scipy},
                                      {"build", &measure_build},
                                      {"valgrind", &measure_valgrind},
                                      {"peers", &measure_peers}}) {
    if (chosen.empty() || chosen.contains(name)) measure();
  }
  return all_met ? 0 : 1;
}
