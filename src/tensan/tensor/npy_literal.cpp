#include "tensan/tensor/npy_literal.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::internal {
namespace {

constexpr int kDeepestLiteral = 200;  // Python's own limit.

// Empty unless all of `digits` are digits of that base, and the number fits.
std::optional<int64_t> digits_in_base(std::string_view digits, int base) {
  int64_t value = 0;
  const char* end = std::to_address(digits.end());
  const auto [stop, status] = std::from_chars(std::to_address(digits.begin()), end, value, base);
  if (status != std::errc() || stop != end || digits.starts_with('-')) return std::nullopt;
  return value;
}

class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : rest_(text) {}

  Literal whole() {
    Literal result;
    read(result, 0);
    skip_space();
    if (!rest_.empty()) refuse("nothing more");
    return result;
  }

 private:
  using enum Literal::Type;

  [[noreturn]] void refuse(std::string_view expected) const {
    fail("malformed header: expected {}, got {}", expected,
         rest_.empty() ? "the end" : quote(rest_.substr(0, 24)));
  }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view token) {
    return rest_.starts_with(token) && !take(token.size()).empty();
  }

  bool skip_newline() { return skip("\r\n") || skip("\n") || skip("\r"); }

  void skip_space() {
    do {
      take(rest_.find_first_not_of(" \t\f"));
      if (rest_.starts_with('#')) take(rest_.find_first_of("\r\n"));
    } while (skip_newline() || skip("\\\n") || skip("\\\r"));
  }

  bool accept(std::string_view token) {
    skip_space();
    return skip(token);
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(quote(token));
  }

  void read(Literal& literal, int depth) {
    if (depth > kDeepestLiteral) refuse("an integer or a string after so many brackets");
    skip_space();
    const std::string_view start = rest_;
    if (skip("{")) {
      read_items(literal, kDictionary, "}", depth);
    } else if (skip("[")) {
      read_items(literal, kList, "]", depth);
    } else if (skip("(")) {
      read_items(literal, kTuple, ")", depth);
    } else if (skip("True") || skip("False")) {
      literal.type = kBool;
      literal.integer = start.starts_with('T') ? 1 : 0;
    } else if (skip("+") || skip("-")) {
      read(literal, depth + 1);
      if (literal.type != kInteger || literal.source.find_first_of("+-") != std::string_view::npos)
        refuse("an integer after a sign");
      if (start.starts_with('-')) literal.integer = -literal.integer;
    } else if (is_at_string()) {
      literal.type = kString;
      for (; is_at_string(); skip_space()) read_string(literal.text);
    } else if (!skip("None")) {
      literal.type = kInteger;
      literal.integer = read_integer();
    }
    literal.source = trim(start.substr(0, start.size() - rest_.size()));
  }

  void read_items(Literal& literal, Literal::Type type, std::string_view closer, int depth) {
    literal.type = type;
    while (!accept(closer)) {
      read(literal.items.emplace_back(), depth + 1);
      if (type == kDictionary) {
        expect(":");
        read(literal.items.emplace_back(), depth + 1);
      }
      if (accept(",")) continue;
      expect(closer);
      // Without a comma, parentheses only group.
      if (type == kTuple && literal.items.size() == 1)
        literal = Literal(std::move(literal.items[0]));
      return;
    }
  }

  int64_t read_integer() {
    if (rest_.find_first_of("0123456789") != 0) refuse("an integer, a string, True or False");
    const std::string_view written = take(rest_.find_first_not_of("0123456789abcdefABCDEFxXoO_"));
    std::string digits(written);
    int base = 10;
    if (const size_t kind = std::string_view("xXoObB").find(digits[1]);
        digits[0] == '0' && kind != std::string_view::npos) {
      base = kind < 2 ? 16 : (kind < 4 ? 8 : 2);
      digits.erase(0, 2);
    }
    std::erase(digits, '_');
    const std::optional<int64_t> value = digits_in_base(digits, base);
    if (!value || written.ends_with('_') || written.find("__") != std::string_view::npos ||
        (base == 10 && written[0] == '0' && *value != 0)) {
      fail("malformed header: {} is not an integer of Python's, or it overflows", quote(written));
    }
    accept("L");
    return *value;
  }

  bool is_at_string() const {
    return rest_.substr(rest_.find_first_of("uUrR") == 0 ? 1 : 0, 1).find_first_of("'\"") == 0;
  }

  void read_string(std::string& text) {
    const bool is_raw = skip("r") || skip("R");
    take(rest_.find_first_of("'\""));
    const std::string_view quotes =
        take(rest_.starts_with("'''") || rest_.starts_with(R"(""")") ? 3 : 1);
    while (!skip(quotes)) {
      if (rest_.empty()) refuse("the end of a string");
      if (!is_raw && skip("\\")) {
        read_escape(text);
      } else {
        text += take(rest_.starts_with('\\') ? 2 : 1);
      }
    }
  }

  void read_escape(std::string& text) {
    if (skip_newline()) return;
    constexpr std::string_view kLetters = "abfnrtv\\'\"";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
    if (rest_.find_first_of(kLetters) == 0) {
      text += kMeanings[kLetters.find(take(1))];
      return;
    }
    const size_t hex_digits = skip("x") ? 2 : (skip("u") ? 4 : (skip("U") ? 8 : 0));
    const size_t length =
        hex_digits > 0 ? hex_digits : std::min<size_t>(3, rest_.find_first_not_of("01234567"));
    const std::optional<int64_t> code =
        digits_in_base(rest_.substr(0, length), hex_digits > 0 ? 16 : 8);
    if (!code) refuse("a character's code after a backslash");
    take(length);
    // No valid key or dtype has a non-ASCII character, so all of those become 0x7f.
    text += static_cast<char>(std::min<int64_t>(*code, 0x7f));
  }

  std::string_view rest_;
};

}  // namespace

Literal parse_literal(std::string_view text) { return LiteralParser(text).whole(); }

}  // namespace tensan::internal
