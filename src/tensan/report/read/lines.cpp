#include "tensan/report/read/lines.h"

#include <algorithm>
#include <utility>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/report/finding.h"

namespace tensan::reporting {
namespace {

constexpr char kEscape = '\x1b';
constexpr std::string_view kNoBreakSpace = "\u00a0";

// A log that was copied from a web page has no-break spaces.
void make_spaces_plain(std::string& text) {
  if (!has(text, kNoBreakSpace)) return;
  std::string plain;
  std::string_view rest = text;
  for (; has(rest, kNoBreakSpace); rest = after(rest, kNoBreakSpace))
    plain.append(before(rest, kNoBreakSpace)).push_back(' ');
  text = plain.append(rest);
}

// `text` starts just after the escape character.
void skip_escape_sequence(std::string_view& text) {
  const auto is_parameter = [](char letter) { return letter >= ' ' && letter <= '?'; };
  if (skip(text, "]")) {  // A title or a link, which ends with a bell or another sequence.
    take_while(text, [](char letter) { return letter != '\a' && letter != kEscape; });
    skip(text, "\a");
    return;
  }
  skip(text, "[");
  take_while(text, is_parameter);
  text.remove_prefix(std::min<size_t>(1, text.size()));
}

}  // namespace

void LineSplitter::feed(std::string_view bytes) {
  if (encoding_) return decode(bytes);
  undecoded_ += bytes;
  if (undecoded_.size() < internal::kBytesThatShowEncoding) return;
  encoding_ = internal::encoding_of(undecoded_);
  decode(std::exchange(undecoded_, {}));
}

void LineSplitter::finish() {
  if (!encoding_) {
    encoding_ = internal::encoding_of(undecoded_);
    decode(std::exchange(undecoded_, {}));
  }
  if (!pending_.empty()) emit(std::exchange(pending_, {}), /*is_whole=*/false);
}

void LineSplitter::decode(std::string_view bytes) {
  if (!encoding_->is_wide()) return split(bytes);
  std::string_view rest = undecoded_ += bytes;
  decoded_.clear();
  if (const int error = append_as_utf8(rest, *encoding_, decoded_); error != 0)
    fail("this system cannot convert {}: {}", encoding_->name, errno_text(error));
  undecoded_ = std::string(rest);
  split(decoded_);
}

// A line ends at \n, or at any number of \r and the \n after them, if there is one.
void LineSplitter::split(std::string_view text) {
  size_t next_feed = text.find('\n');
  size_t next_return = text.find('\r');
  size_t start = 0;
  for (size_t end = 0; (end = std::min(next_feed, next_return)) != text.npos; start = end + 1) {
    const std::string_view rest_of_line = text.substr(start, end - start);
    if (!pending_.empty()) {
      emit(pending_.append(rest_of_line), /*is_whole=*/true);
      pending_.clear();
    } else if (!rest_of_line.empty() || !follows_return_) {
      emit(rest_of_line, /*is_whole=*/true);
    }
    follows_return_ = end == next_return;
    (follows_return_ ? next_return : next_feed) = text.find(text[end], end + 1);
  }
  keep(text.substr(start));
}

void LineSplitter::keep(std::string_view start_of_line) {
  pending_ += start_of_line;
  if (pending_.size() <= kLongestLineBytes) return;
  // Emit the start of an overlong line, but keep its end: a report may begin there, after a flood
  // of progress marks.
  const size_t flood = pending_.size() - (kLongestLineBytes / 16);
  emit(std::string_view(pending_).substr(0, flood), /*is_whole=*/false);
  pending_.erase(0, flood);
}

void LineSplitter::emit(std::string_view line, bool is_whole) {
  while (skip(line, internal::kByteOrderMark)) {
  }
  if (line.find(kEscape) == line.npos && line.find('\0') == line.npos && !has(line, kNoBreakSpace))
    return sink_(line, is_whole);
  // Without its NULs, UTF-16 that was appended to another log can be read too.
  skip(line, "\xff\xfe");
  without_nuls_ = line;
  std::erase(without_nuls_, '\0');
  make_spaces_plain(without_nuls_);
  line = without_nuls_;
  cleaned_.clear();
  for (size_t place = 0; (place = line.find(kEscape)) != line.npos;) {
    cleaned_ += line.substr(0, place);
    line.remove_prefix(place + 1);
    skip_escape_sequence(line);
  }
  sink_(cleaned_.append(line), is_whole);
}

}  // namespace tensan::reporting
