// suppressions_fuzzer, with a matcher that tests a last `$` only where the pattern first occurs.

#include <string_view>

#include "fuzz/parsers/harnesses.h"

namespace {

bool first_occurrence_matches(std::string_view pattern, std::string_view text) {
  if (!pattern.ends_with('$') || pattern.size() == 1 || pattern.find_first_of("^*") != pattern.npos)
    return tensan::internal::pattern_matches(pattern, text);
  pattern.remove_suffix(1);
  const size_t place = text.find(pattern);
  return place != text.npos && place + pattern.size() == text.size();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_suppressions({data, size}, first_occurrence_matches);
  return 0;
}
