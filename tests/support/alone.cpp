#include "tests/support/alone.h"

#include <regex.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace tensan::test {
namespace {

constexpr const char* kFolderVariable = "TENSAN_TEST_SCRATCH";

// A matcher that accepts anything, and keeps it.
struct Keep {
  using is_gtest_matcher = void;
  // NOLINTBEGIN(readability-identifier-naming)
  bool MatchAndExplain(const std::string& text, std::ostream* /*listener*/) const {
    *kept = text;
    return true;
  }
  void DescribeTo(std::ostream* /*out*/) const {}
  void DescribeNegationTo(std::ostream* /*out*/) const {}
  // NOLINTEND(readability-identifier-naming)
  std::string* kept;
};

testing::AssertionResult verdict(bool holds, const Outcome& outcome) {
  const bool was_killed = WIFSIGNALED(outcome.status);
  return (holds ? testing::AssertionSuccess() : testing::AssertionFailure())
         << (was_killed ? "it was killed by signal " : "it exited with status ")
         << (was_killed ? WTERMSIG(outcome.status) : WEXITSTATUS(outcome.status))
         << ", and the output is:\n"
         << outcome.output;
}

}  // namespace

testing::AssertionResult Outcome::exited_with(int code) const {
  return verdict(WIFEXITED(status) && WEXITSTATUS(status) == code, *this);
}

testing::AssertionResult Outcome::died_by(int signal) const {
  return verdict(WIFSIGNALED(status) && WTERMSIG(status) == signal, *this);
}

testing::AssertionResult Outcome::says(std::string_view pattern) const {
  std::string expression;
  for (const char letter : pattern) expression += letter == '~' ? "[^\n]*" : std::string(1, letter);
  regex_t compiled;
  if (regcomp(&compiled, expression.c_str(), REG_EXTENDED | REG_NOSUB) != 0) std::abort();
  const bool matches = regexec(&compiled, output.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return verdict(matches, *this);
}

size_t Outcome::count(std::string_view text) const {
  size_t found = 0;
  for (size_t at = output.find(text); at != std::string::npos; at = output.find(text, at + 1)) {
    ++found;
  }
  return found;
}

Outcome run_alone(const std::string& options, const std::function<void()>& body) {
  Outcome outcome;
  const auto run = [&] {
    constexpr rlimit kNoCoreDumps = {};
    setrlimit(RLIMIT_CORE, &kNoCoreDumps);
    setenv("TENSAN_OPTIONS", options.c_str(), 1);
    body();
    std::exit(0);
  };
  const auto keep_status = [&](int status) {
    outcome.status = status;
    return true;
  };
  EXPECT_EXIT(run(), keep_status, Keep{&outcome.output});
  return outcome;
}

Scratch::Scratch() {
  const char* inherited = std::getenv(kFolderVariable);
  std::string name = std::filesystem::temp_directory_path() / "tensan-XXXXXX";
  owned_ = inherited == nullptr;
  folder_ = owned_ ? mkdtemp(name.data()) : inherited;
  if (owned_) setenv(kFolderVariable, folder_.c_str(), 1);
}

Scratch::~Scratch() {
  if (!owned_) return;
  unsetenv(kFolderVariable);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Scratch::write(std::string_view name, std::string_view bytes) const {
  std::ofstream(path(name), std::ios::binary) << bytes;
  std::filesystem::permissions(path(name), std::filesystem::perms::owner_all);
  return path(name);
}

std::string Scratch::write_symbolizer() const {
  return write("symbolizer", R"(#!/bin/sh
for word; do
  case $word in 0x*) printf '%s\nthe_function\nfile.c:1\n' "$word" ;; esac
done
)");
}

std::string Scratch::read(std::string_view prefix) const {
  std::ostringstream all;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    if (entry.path().filename().string().starts_with(prefix) && entry.file_size() > 0) {
      all << std::ifstream(entry.path()).rdbuf();
    }
  }
  return all.str();
}

}  // namespace tensan::test
