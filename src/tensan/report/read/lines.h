#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tensan/base/text/unicode.h"

namespace tensan::reporting {

// Turns bytes, in pieces of any size, into lines of UTF-8 without line ends, byte order marks,
// no-break spaces or a terminal's escape sequences.
class LineSplitter {
 public:
  // A longer line comes in several parts.
  static constexpr size_t kLongestLineBytes = size_t{1} << 20;

  // A line is whole if its end was seen.
  using Sink = std::function<void(std::string_view line, bool is_whole)>;

  explicit LineSplitter(Sink sink) : sink_(std::move(sink)) {}

  void feed(std::string_view bytes);
  void finish();

 private:
  void decode(std::string_view bytes);
  void split(std::string_view text);
  void keep(std::string_view start_of_line);
  void emit(std::string_view line, bool is_whole);

  Sink sink_;
  std::optional<internal::Encoding> encoding_;
  std::string undecoded_;
  std::string decoded_;
  std::string pending_;
  std::string without_nuls_;
  std::string cleaned_;
  bool follows_return_ = false;
};

}  // namespace tensan::reporting
