#include "tensan/check/case.h"

#include <algorithm>
#include <charconv>

#include "tensan/base/random.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::internal {

std::string to_string(const Case& each) {
  std::string text = fmt::format("{}:{}:", to_string(each.dtype), each.size);
  for (const uint8_t choice : each.choices) text += fmt::format("{:02x}", choice);
  return text;
}

Case parse_case(std::string_view text) {
  const auto refuse = [&] {
    fail("expected a case such as float32:0:01ff, as a report gives it, got {}", quote(text));
  };
  const std::vector<std::string_view> fields = split(text, ':');
  if (fields.size() < 2 || fields.size() > 3) refuse();
  const std::string_view digits = fields.size() == 3 ? fields[2] : "";
  Case result = {parse_dtype(fields[0]), parse_integer(fields[1]).value_or(-1)};
  if (result.size < 0 || result.size > Case::kLargestSize || digits.size() % 2 != 0 ||
      digits.size() > 2 * Case::kMostChoices) {
    refuse();
  }
  for (size_t i = 0; i < digits.size(); i += 2) {
    const char* end = digits.data() + i + 2;
    if (std::from_chars(digits.data() + i, end, result.choices.emplace_back(), 16).ptr != end)
      refuse();
  }
  return result;
}

CaseList::CaseList(const OpRecord& record, const CheckOptions& options) : options_(options) {
  // float32 comes first, as the likeliest to matter.
  for (const DType dtype : kAllDTypes) {
    if (record.dtypes.contains(dtype))
      dtypes_.insert(dtype == DType::kFloat32 ? dtypes_.begin() : dtypes_.end(), dtype);
  }
  const int64_t count = std::ssize(dtypes_);
  small_count_ = (options.cases + count - 1) / count * count;
  const int64_t wanted = std::max(4, options.cases / 50);
  large_count_ = options.size > 0 ? std::max(count, wanted) : 0;
  thorough_count_ = std::max<int64_t>(1, wanted / count);
}

Case CaseList::operator[](int64_t index) const {
  Case result = {dtypes_[static_cast<size_t>(index) % dtypes_.size()]};
  // The first large case is larger still, in case a kernel's threshold is unusually high.
  if (index >= small_count_)
    result.size = std::min(options_.size * (index == small_count_ ? 2 : 1), Case::kLargestSize);
  if (round_of(index) == 0 && result.size == 0) return result;  // The simplest case.
  Random random(Random(options_.seed).next() ^ static_cast<uint64_t>(index));
  constexpr size_t kChoices = 256;
  for (size_t i = 0; i < kChoices; ++i)
    result.choices.push_back(static_cast<uint8_t>(random.below(256)));
  return result;
}

}  // namespace tensan::internal
