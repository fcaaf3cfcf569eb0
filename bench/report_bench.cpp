// How fast `tensan report` reads logs of 1 GB, and in how much memory. Its peer is a grep for the
// reports' first lines, which groups nothing.

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <fstream>
#include <string>

#include "child_figures.h"
#include "measure.h"

namespace {

constexpr size_t kLogBytes = 1'000'000'000;
constexpr double kLeastMegabytesPerSecond = 100;
constexpr double kMostMegabytes = 100;
constexpr size_t kFaults = 50;

std::string chatter(size_t i) {
  return fmt::format(
      "[ RUN      ] Suite.Case/{0}\nstep {0}: loss=0.{0} lr=1e-3 on shard {1} of /data/train\n", i,
      i % 8);
}

std::string text_report(size_t i) {
  std::string text = fmt::format(
      "=={}==ERROR: AddressSanitizer: heap-use-after-free on address {:#x}\n", i + 1, i * 64);
  for (const char* label : {"READ of size 4 at 0x5020 thread T0", "freed by thread T0 here:",
                            "previously allocated by thread T0 here:"}) {
    text += fmt::format("{}\n", label);
    for (size_t frame = 0; frame < 12; ++frame) {
      text += fmt::format(
          "    #{0} {1:#x} in app::Layer<float>::step{0}(Tensor const&) "
          "/ci/app/src/layer{0}.cpp:{2}:7\n",
          frame, 0x55d0c1000000 + i + frame, 10 + (i % kFaults));
    }
    text += "\n";
  }
  return text + "SUMMARY: AddressSanitizer: heap-use-after-free\n";
}

std::string json_report(size_t i) {
  std::string text = fmt::format(
      R"({{"version":1,"kind":"crash","severity":"error","message":"SIGSEGV","pid":{},"stacks":[{{"frames":[)",
      i);
  for (size_t frame = 0; frame < 12; ++frame) {
    text += fmt::format(
        R"*({3}{{"address":"{1:#x}","function":"app::Layer<float>::step{0}(Tensor const&)",)*"
        R"("file":"/ci/app/src/layer{0}.cpp","line":{2},"module":"/ci/app/bin/train","offset":"0x1f3a{0}"}})",
        frame, 0x55d0c1000000 + i + frame, 10 + (i % kFaults), frame > 0 ? "," : "");
  }
  return text + R"(],"label":""}]})" + "\n";
}

std::string test_run(size_t i) { return i % 997 == 0 ? text_report(i) : chatter(i); }

std::string from_ci(size_t i) {
  std::string text;
  bool starts_line = true;
  for (const char letter : test_run(i)) {
    if (starts_line) text += "2026-01-31T08:15:00.1234567Z 12: \x1b[1m";
    starts_line = letter == '\n';
    text += starts_line ? "\x1b[0m\r\n" : std::string(1, letter);
  }
  return text;
}

std::string in_utf16(size_t i) {
  std::string text;
  for (const char letter : test_run(i)) text += {letter, '\0'};
  return text;
}

struct Shape {
  const char* name;
  std::string (*piece)(size_t);
};

void measure(const Shape& shape, const std::filesystem::path& log) {
  {
    std::string block;
    for (size_t i = 0; block.size() < kLogBytes / 100; ++i) block += shape.piece(i);
    std::ofstream file(log, std::ios::binary);
    for (int i = 0; i < 100; ++i) file << block;
  }
  const double megabytes = static_cast<double>(std::filesystem::file_size(log)) / 1e6;
  const auto run = [](const std::string& command) {
    return figures_of(
        "/usr/bin/time -q -f '%e %M' " + command + " \"$LOG\" 2>&1 >\"$LOG.out\"; true", 2);
  };
  const std::vector<double> peer =
      run("grep -c -a -E 'ERROR: [A-Za-z]*Sanitizer|runtime error:|\"kind\"'");
  const std::vector<double> ours = run("\"$TENSAN\" report --json /dev/null --html /dev/null");
  const double groups = figures_of("grep -c 'x error: ' \"$LOG.out\"", 1)[0];
  const double speed = megabytes / ours[0];
  const double memory = ours[1] * 1024 / 1e6;
  fmt::print(
      "{:40} {:5.0f} MB/s in {:4.1f} MB, {:4.1f} times grep's time: {}\n", shape.name, speed,
      memory, ours[0] / peer[0],
      verdict(speed >= kLeastMegabytesPerSecond && memory < kMostMegabytes && groups == kFaults));
}

}  // namespace

int main() try {
  namespace fs = std::filesystem;
  const fs::path log = fs::temp_directory_path() / fmt::format("report_bench.{}", getpid());
  setenv("LOG", log.c_str(), 1);
  setenv("TENSAN", (fs::read_symlink("/proc/self/exe").parent_path() / "tensan").c_str(), 1);
  for (const Shape& shape :
       std::to_array<Shape>({{"a test run", test_run},
                             {"with timestamps, CTest, colour and CRLF", from_ci},
                             {"in UTF-16", in_utf16},
                             {"nothing but reports", text_report},
                             {"nothing but tensan's JSON", json_report}})) {
    measure(shape, log);
  }
  fs::remove(log);
  fs::remove(log.string() + ".out");
  return all_met ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
