// Runs part of a test in a fresh process, and shows how it ended.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace tensan::test {

struct Outcome {
  testing::AssertionResult exited_with(int code) const;
  testing::AssertionResult died_by(int signal) const;

  // `pattern` is an extended regular expression. A dot matches a newline too, and a tilde stands
  // for any text within a line.
  testing::AssertionResult says(std::string_view pattern) const;
  size_t count(std::string_view text) const;

  int status = 0;
  std::string output;  // Standard error.
};

// Runs `body` with the given TENSAN_OPTIONS, and then exits with 0. As with any death test, the new
// process runs the test from its start, and gets empty outcomes from earlier calls: what comes
// between two calls must not ASSERT or throw.
Outcome run_alone(const std::string& options, const std::function<void()>& body);

// A folder for the length of a test. Its processes share it.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(std::string_view name) const { return folder_ / name; }

  // Returns the path.
  std::string write(std::string_view name, std::string_view bytes) const;

  // The contents of the files whose names start with `prefix`.
  std::string read(std::string_view prefix) const;

  // Writes a symbolizer that quickly calls every address "the_function", and returns its path.
  std::string write_symbolizer() const;

 private:
  std::filesystem::path folder_;
  bool owned_ = false;
};

}  // namespace tensan::test
