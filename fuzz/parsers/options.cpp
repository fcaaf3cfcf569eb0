#include <array>

#include "fuzz/parsers/harnesses.h"
#include "fuzz/parsers/words.h"
#include "fuzz/verdict.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/error.h"
#include "tensan/diag/fuzzing.h"

namespace tensan::fuzz {
namespace {

bool are_equal(const Options& first, const Options& second) {
  bool equal = true;
#define TENSAN_OPTION(type, name, ...) equal = equal && first.name == second.name;
#include "tensan/diag/options.def"
#undef TENSAN_OPTION
  return equal;
}

}  // namespace

void fuzz_options(std::span<const uint8_t> input, std::string (*format)(const Options&)) {
  constexpr auto kWords = std::to_array<std::string_view>({
#define TENSAN_OPTION(type, name, ...) ":" #name "=",
#include "tensan/diag/options.def"
#undef TENSAN_OPTION
      "shuffle", "openmp", "true", "auto", "1e-3", "9223372036854775807", "nan", "\"", "'",
      ":json_path='a:b'", "\"c: 'd\""});
  const std::string text = spell_out(input, kWords);
  if (internal::is_replaying())
    internal::show_input("TENSAN_OPTIONS=" + internal::shell_word(text));
  Options options;
  try {
    options = parse_options(text);
  } catch (const Error&) {
    return;
  }
  const std::string written = format(internal::validated(options));
  bool reads_back = false;
  try {
    reads_back = are_equal(parse_options(written), options);
  } catch (const Error&) {
    reads_back = false;
  }
  if (!reads_back) report_wrong("options do not read back\n  from " + internal::quote(written));
}

}  // namespace tensan::fuzz
