#include "tensan/nightly/project/fuzzer.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "tensan/base/system/clock.h"
#include "tensan/base/text/scan.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/nightly/project/cmake.h"
#include "tensan/nightly/publish.h"
#include "tensan/report/read/log_reader.h"
#include "tensan/report/signature.h"

namespace tensan::nightly {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHashLetters = 40;

std::string hash_of(const fs::path& input) {
  const Finished sum = run_keeping_output({"sh", "-c", R"(sha1sum <"$0")", input});
  if (sum.status != 0) internal::fail("sha1sum failed: {}", sum.output);
  return sum.output.substr(0, kHashLetters);
}

bool is_named_by_hash(const fs::path& input) {
  const std::string name = input.filename();
  return name.size() == kHashLetters && std::ranges::all_of(name, internal::is_hex_digit);
}

// A file as libFuzzer has written it. An earlier run may have been stopped before filing it.
bool is_fresh_crash(const fs::path& input) {
  return internal::starts_with_any(input.filename().string(),
                                   {"crash-", "leak-", "oom-", "timeout-"});
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  if (!is_directory(folder)) return files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

// The same for two runs that fail in the same way, and empty for one that passes.
std::string fault_of(const Finished& run) {
  if (run.status == 0) return {};
  reporting::Groups groups;
  reporting::LogReader reader("the fuzzer's output", groups);
  reader.feed(run.output);
  reader.finish();
  const reporting::GroupList found = groups.take();
  return found.empty() ? std::to_string(run.status) : reporting::Signature(found[0].example).key();
}

}  // namespace

Fuzzer::Fuzzer(const Config& config, std::string name, const fs::path& corpus)
    : config_(config),
      name_(std::move(name)),
      inputs_(corpus / name_),
      crashes_(corpus / "crashes" / name_),
      unconfirmed_(corpus / "unconfirmed" / name_),
      environment_(environment_of(config.fuzzing.build)),
      program_(fuzzers_in(config.fuzzing.build)[name_]) {
  if (program_.empty())
    internal::fail("this build has no target {} that is linked with libFuzzer",
                   internal::quote(name_));
}

// Naming each new function would run the symbolizer, which takes much of a short run.
Words Fuzzer::command(const Words& arguments) const {
  Words words = {program_, "-timeout=60", "-print_funcs=0"};
  extend(words, config_.fuzzing.options);
  extend(words, arguments);
  return words;
}

Finished Fuzzer::run_one(const fs::path& input) const {
  const ScratchFolder scratch;
  return run_keeping_output(
      command({"-artifact_prefix=" + (scratch / "").string(), fs::absolute(input)}), environment_);
}

// A short input is put in the commands, so that they work in any checkout.
void Fuzzer::show_failure(const fs::path& input, const Finished& run) const {
  constexpr size_t kLongestQuotedBytes = 1024;
  const std::string given =
      file_size(input) > kLongestQuotedBytes
          ? internal::shell_word(input.string())
          : "base64:" + run_keeping_output({"base64", "--wrap=0", fs::absolute(input)}).output;
  fmt::print(
      "{0}tensan: to replay this run: {1} {2} --replay {3}\n"
      "To make it a regression test: {1} {2} --keep {3}\n",
      run.output, config_.fuzz_command, name_, given);
}

bool Fuzzer::replay(const fs::path& input) const {
  const Finished run = run_one(input);
  run.status == 0 ? fmt::print("{}", run.output) : show_failure(input, run);
  return run.status == 0;
}

bool Fuzzer::retry_saved_crashes() {
  bool all_pass = true;
  for (const fs::path& folder : {crashes_, unconfirmed_}) {
    for (const fs::path& input : files_in(folder)) {
      if (is_fresh_crash(input) && folder == crashes_) continue;
      if (const Finished run = run_one(input); run.status != 0) {
        show_failure(input, run);
        known_faults_.insert(fault_of(run));
        all_pass = false;
      } else if (folder == crashes_) {  // Under this name it is never pruned.
        fmt::print("No longer fails: {}\n", input.string());
        fs::rename(input, inputs_ / ("regression-" + input.filename().string()));
      }
    }
  }
  return all_pass;
}

// Replaces the file if a smaller input fails in the same way.
void Fuzzer::minimise(const fs::path& input, const std::string& fault) const {
  const fs::path smaller = input.string() + ".smaller";
  internal::Environment environment = environment_;
  environment.prepend("ASAN_OPTIONS", "symbolize=0");
  Words words = {"timeout", "60"};
  extend(words, command({"-minimize_crash=1", "-max_total_time=5",
                         "-exact_artifact_path=" + smaller.string(), input}));
  run_keeping_output(words, environment);
  if (!exists(smaller) || fault_of(run_one(smaller)) != fault) return;
  fmt::print("The input is minimised from {} bytes to {}.\n", file_size(input), file_size(smaller));
  fs::rename(smaller, input);
}

void Fuzzer::keep_crash(const fs::path& found) {
  const std::string fault = fault_of(run_one(found));
  const ScratchFolder scratch;
  const fs::path input = scratch / "input";
  fs::copy_file(found, input);
  if (fault.empty()) {
    const fs::path kept = unconfirmed_ / hash_of(input);
    write_bytes(kept, read_bytes(input));
    fmt::print("The input does not fail by itself. It is kept as {}\n", kept.string());
  } else if (known_faults_.insert(fault).second) {
    if (!found.filename().string().starts_with("timeout-")) minimise(input, fault);
    const fs::path kept = crashes_ / hash_of(input);
    write_bytes(kept, read_bytes(input));
    fmt::print("It is kept as {}\n", kept.string());
    replay(kept);
  }
  fs::remove(found);
}

// Removes the inputs that libFuzzer generated and that add no coverage.
bool Fuzzer::prune() const {
  const ScratchFolder scratch;
  const auto longest = static_cast<size_t>(config_.fuzzing.longest_input_bytes);
  make_folder(scratch / "useful");
  const Finished merge = run_keeping_output(
      command({"-merge=1", fmt::format("-max_len={}", longest),
               "-artifact_prefix=" + (scratch / "").string(), scratch / "useful", inputs_}),
      environment_);
  if (merge.status != 0) {
    for (const std::string_view line : internal::split(merge.output, '\n')) {
      if (!line.starts_with('#')) fmt::print("{}\n", line);  // Those would pass for progress.
    }
    return false;
  }
  for (const fs::path& input : files_in(inputs_)) {
    const bool was_merged = longest == 0 || file_size(input) <= longest;
    if (was_merged && is_named_by_hash(input) && !exists(scratch / "useful" / input.filename()))
      fs::remove(input);
  }
  fmt::print("The corpus is pruned to {} inputs.\n", files_in(inputs_).size());
  return true;
}

bool Fuzzer::fuzz(int64_t seconds) {
  make_folder(inputs_);
  make_folder(crashes_);
  bool has_passed = retry_saved_crashes();

  // libFuzzer stops at a crash. There may be other faults, so it starts again a few times.
  constexpr int kMostStarts = 4;
  const fs::path seeds = fs::absolute(with_name(config_.fuzzing.seeds, name_));
  const internal::Stopwatch clock;
  for (int start = 0; start < kMostStarts; ++start) {
    const int64_t left = seconds - static_cast<int64_t>(clock.seconds());
    if (start > 0 && left <= 0) break;
    Words words = command(
        {seconds == 0 ? "-runs=0" : fmt::format("-max_total_time={}", std::max<int64_t>(left, 1)),
         fmt::format("-max_len={:.0f}", config_.fuzzing.longest_input_bytes),
         "-print_final_stats=1", "-artifact_prefix=" + (crashes_ / "").string(), inputs_});
    if (is_directory(seeds)) words.push_back(seeds);
    const bool is_clean = run_showing_output(words, environment_) == 0;
    has_passed = has_passed && is_clean;
    const size_t known_before = known_faults_.size();
    for (const fs::path& input : files_in(crashes_)) {
      if (input.filename().string().starts_with("slow-unit-")) fs::remove(input);
      if (is_fresh_crash(input)) keep_crash(input);
    }
    has_passed = has_passed && known_faults_.size() == known_before;
    if (is_clean) return (seconds == 0 || prune()) && has_passed;
  }
  return false;
}

std::string read_input(const std::string& given) {
  std::string_view text = given;
  if (!internal::skip(text, "base64:")) return read_bytes(given);
  const ScratchFolder scratch;
  write_bytes(scratch / "text", text);
  const Finished decoded = run_keeping_output({"base64", "--decode", scratch / "text"});
  if (decoded.status != 0) internal::fail("{} is not base64", internal::quote(given));
  return decoded.output;
}

fs::path add_seed(const Config& config, const std::string& fuzzer, std::string_view input) {
  const ScratchFolder scratch;
  write_bytes(scratch / "input", input);
  fs::path kept = fs::path(with_name(config.fuzzing.seeds, fuzzer)) /
                  ("regression-" + hash_of(scratch / "input"));
  write_bytes(kept, input);
  return kept;
}

}  // namespace tensan::nightly
