// Formatted output through a fixed buffer. All but StringWriter is async-signal-safe.
#pragma once

#include <fmt/format.h>

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "tensan/base/text/format.h"

namespace tensan::internal {

class Writer {
 public:
  using value_type = char;  // NOLINT(readability-identifier-naming): for std::back_inserter.

  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  void push_back(char letter);
  void write(std::string_view text);

  template <class... Args>
  void print(fmt::format_string<const Args&...> format, const Args&... args) {
    vprint(format_text(format), fmt::make_format_args(args...));
  }
  void vprint(fmt::string_view format, fmt::format_args args);

  // Writes control characters as \xNN, so that users' text cannot drive a terminal or forge a line.
  void write_escaped(std::string_view text);

  // Escaped, in single quotes, and cut short if it is very long.
  void write_quoted(std::string_view text);

 protected:
  explicit Writer(std::span<char> buffer) : buffer_(buffer) {}
  ~Writer() = default;

  std::string_view buffered() const { return {buffer_.data(), size_}; }
  void clear() { size_ = 0; }

 private:
  // Makes room in a full buffer, if it can.
  virtual void flush() {}

  std::span<char> buffer_;
  size_t size_ = 0;
};

// The buffer is in a base class so that it is constructed before the Writer that refers to it.
template <size_t kSize>
struct WriterStorage {
  std::span<char> all() { return storage; }
  std::array<char, kSize> storage;
};

// Keeps the first kCapacity characters.
template <size_t kCapacity>
class FixedText final : WriterStorage<kCapacity + 1>, public Writer {
 public:
  FixedText() : Writer(this->all().first(kCapacity)) {}

  using Writer::clear;
  std::string_view view() const { return buffered(); }
  const char* c_str() {
    this->storage[view().size()] = '\0';
    return this->storage.data();
  }
};

// Output that the descriptor refuses is dropped.
// Returns 0 or an errno value.
int write_to_file(int fd, std::string_view text);

class FileWriter final : WriterStorage<4096>, public Writer {
 public:
  explicit FileWriter(int fd) : Writer(all()), fd_(fd) {}
  ~FileWriter() { flush(); }

  void flush() override;

  // The errno value of the last write that failed, or 0.
  int error() const { return error_; }

 private:
  const int fd_;
  int error_ = 0;
};

class StringWriter final : WriterStorage<1024>, public Writer {
 public:
  StringWriter() : Writer(all()) {}

  std::string take();

 private:
  void flush() override;

  std::string text_;
};

}  // namespace tensan::internal
