#include "tensan/report/read/json_scanner.h"

#include <fmt/format.h>

#include <utility>

#include "tensan/base/text/text.h"
#include "tensan/report/finding.h"
#include "tensan/report/json.h"

namespace tensan::reporting {
namespace {

constexpr size_t kMostOpenObjects = 64;
constexpr size_t kMostHeldBytes = size_t{2} << 20;

// A brace starts an object if a key or the end of the line follows it.
size_t find_object(std::string_view text) {
  size_t brace = text.find('{');
  for (; brace != text.npos; brace = text.find('{', brace + 1)) {
    std::string_view rest = text.substr(brace + 1);
    take_while(rest, is_blank);
    if (rest.empty() || rest[0] == '"') break;
  }
  return brace;
}

bool take_scalar(std::string_view& text) {
  std::string_view rest = text;
  const std::string_view word = take_while(
      rest, [](char letter) { return is_word_part(letter) || has("+-.", {&letter, 1}); });
  const bool is_number = !word.empty() && (is_digit(word[0]) || word[0] == '-');
  if (!is_number && !is_any(word, {"true", "false", "null", "NaN", "Infinity"})) return false;
  text = rest;
  return true;
}

}  // namespace

bool JsonScanner::may_start_in(std::string_view text) { return find_object(text) != text.npos; }

std::string JsonScanner::add(const Line& line, Found& found) {
  line_ = line.number;
  std::string other;
  for (std::string_view text = line.text; !text.empty();) {
    if (objects_.empty()) {
      const size_t start = std::min(find_object(text), text.size());
      other += text.substr(0, start);
      text.remove_prefix(start);
      if (text.empty()) break;
    }
    if (!take_token(text, found)) finish(found);
  }
  if (is_in_string_ && line.is_whole) finish(found);

  if (text_.size() > kMostHeldBytes) {
    // A long string is handed over in parts, each of whole lines if it can be.
    if (const size_t end = string_.rfind("\\n"); is_in_string_ && !objects_.back().expects_key) {
      const size_t length = end == string_.npos ? string_.size() : end + 2;
      strings_.push_back({objects_.back().key, string_.substr(0, length), line_});
      string_.erase(0, length);
    }
    if (string_.size() > kMostHeldBytes) string_.clear();
    text_.clear();
    for (Object& object : objects_) object.start = text_.npos;
    release_strings(found);
  }
  return other;
}

// Consumes one token. If the text cannot be JSON, consumes nothing and returns false.
bool JsonScanner::take_token(std::string_view& text, Found& found) {
  const std::string_view start = text;
  const auto keep = [&] { text_ += start.substr(0, start.size() - text.size()); };
  if (is_in_string_ || skip(text, "\"")) {
    take_rest_of_string(text);
  } else if (text[0] == '{') {
    if (objects_.size() == kMostOpenObjects) return false;
    objects_.push_back({.start = text_.size(), .first_string = strings_.size(), .line = line_});
    text.remove_prefix(1);
  } else if (skip(text, "}")) {
    keep();
    end_object(found);
    return true;
  } else if (skip(text, "[")) {
    ++objects_.back().open_arrays;
  } else if (skip(text, "]")) {
    --objects_.back().open_arrays;
    if (!string_.empty()) end_string();
  } else if (skip(text, ",")) {
    objects_.back().expects_key = objects_.back().open_arrays == 0;
  } else if (skip(text, ":")) {
    objects_.back().expects_key = false;
  } else if (!take_while(text, is_blank).empty()) {
    return true;
  } else if (objects_.back().expects_key || !take_scalar(text)) {
    return false;
  } else if (objects_.back().open_arrays > 0 && objects_.back().key == "MESSAGE") {
    // systemd's journal gives a line that has colour codes as a list of bytes.
    const int64_t byte =
        internal::parse_integer(start.substr(0, start.size() - text.size())).value_or(' ');
    string_ += fmt::format("\\x{:02x}", byte & 0xff);
  }
  keep();
  return true;
}

void JsonScanner::take_rest_of_string(std::string_view& text) {
  is_in_string_ = true;
  string_ += take_while(text, [&](char letter) {
    if (std::exchange(is_escaped_, false)) return true;
    is_escaped_ = letter == '\\';
    return letter != '"';
  });
  if (skip(text, "\"")) end_string();
}

void JsonScanner::end_string() {
  is_in_string_ = is_escaped_ = false;
  std::string text = std::exchange(string_, {});
  Object& object = objects_.back();
  if (object.expects_key) {
    object.key = clipped(text);
    object.has_version = object.has_version || text == "version";
    object.has_stacks = object.has_stacks || text == "stacks";
    if (text == "tensanStack/v1" && objects_.size() > 1) objects_.end()[-2].is_sarif_result = true;
    return;
  }
  if (is_any(object.key, {"kind", "ruleId"})) object.kind = clipped(text);
  if (is_any(object.key, {"severity", "level"})) object.is_error = text == "error";
  if (!text.empty()) strings_.push_back({object.key, std::move(text), line_});
}

void JsonScanner::end_object(Found& found) {
  const Object object = std::move(objects_.back());
  objects_.pop_back();
  const bool is_kept = object.start != text_.npos;
  if (object.is_sarif_result || (object.has_stacks && !is_kept)) {
    salvage(object, found);
  } else if (object.has_stacks) {
    if (std::optional<Group> group = parse_group(std::string_view(text_).substr(object.start))) {
      found.findings.push_back({*std::move(group), object.line});
      strings_.resize(object.first_string);
      text_.resize(object.start);
    } else if (object.has_version) {
      salvage(object, found);
    }
  }
  if (!objects_.empty()) return;
  text_.clear();
  release_strings(found);
}

// An error that cannot be read whole still counts, with its kind.
void JsonScanner::salvage(const Object& object, Found& found) {
  if (!object.is_error || object.kind.empty()) return;
  if (!object.has_version && !object.has_stacks && !object.is_sarif_result) return;
  const Finding finding = {.kind = {object.kind},
                           .message = "only the kind of this finding could be read",
                           .tool = std::string(kTensan),
                           .is_cut_short = true};
  found.findings.push_back({{finding}, object.line});
  strings_.resize(std::min(strings_.size(), object.first_string));
}

void JsonScanner::release_strings(Found& found) {
  for (String& string : strings_) found.strings.push_back(std::move(string));
  strings_.clear();
  for (Object& object : objects_) object.first_string = 0;
}

void JsonScanner::finish(Found& found) {
  if (is_in_string_) end_string();
  for (const Object& object : std::exchange(objects_, {})) salvage(object, found);
  text_.clear();
  release_strings(found);
}

}  // namespace tensan::reporting
