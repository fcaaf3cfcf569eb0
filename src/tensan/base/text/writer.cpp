#include "tensan/base/text/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>
#include "tensan/base/descriptor.h"

namespace tensan::internal {

void Writer::push_back(char letter) {
  if (size_ == buffer_.size()) flush();
  if (size_ < buffer_.size()) buffer_[size_++] = letter;
}

void Writer::write(std::string_view text) {
  while (!text.empty()) {
    if (size_ == buffer_.size()) flush();
    const size_t count = text.copy(buffer_.data() + size_, buffer_.size() - size_);
    if (count == 0) return;
    size_ += count;
    text.remove_prefix(count);
  }
}

void Writer::vprint(fmt::string_view format, fmt::format_args args) {
  fmt::vformat_to(std::back_inserter(*this), format, args);
}

void Writer::write_escaped(std::string_view text) {
  const auto is_control = [](char letter) {
    return static_cast<unsigned char>(letter) < 0x20 || letter == 0x7f;
  };
  while (!text.empty()) {
    const auto plain = static_cast<size_t>(std::ranges::find_if(text, is_control) - text.begin());
    write(text.substr(0, plain));
    if (plain == text.size()) return;
    print("\\x{:02x}", static_cast<int>(text[plain]));
    text.remove_prefix(plain + 1);
  }
}

void Writer::write_quoted(std::string_view text) {
  constexpr size_t kLongest = 256;
  push_back('\'');
  write_escaped(text.substr(0, kLongest));
  write(text.size() > kLongest ? "...'" : "'");
}

int write_to_file(int fd, std::string_view text) {
  constexpr int kPatienceMilliseconds = 1000;
  return write_all(fd, text, kPatienceMilliseconds);
}

void FileWriter::flush() {
  if (const int error = write_to_file(fd_, buffered()); error != 0) error_ = error;
  clear();
}

void StringWriter::flush() {
  text_ += buffered();
  clear();
}

std::string StringWriter::take() {
  flush();
  return std::move(text_);
}

}  // namespace tensan::internal
