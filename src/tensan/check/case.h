#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/check/check.h"

namespace tensan::internal {

// Everything that a generator (OpRecord::sample) needs to make the same arguments again.
struct Case {
  static constexpr size_t kMostChoices = 1024;
  static constexpr int64_t kLargestSize = int64_t{1} << 27;

  DType dtype;
  int64_t size = 0;  // For Sampler.
  std::vector<uint8_t> choices = {};
};

// "float32:0:01ff".
std::string to_string(const Case& each);
Case parse_case(std::string_view text);  // Throws Error.

// The cases of one audit. Each round has one for each dtype, and the large ones come last.
class CaseList {
 public:
  CaseList(const OpRecord& record, const CheckOptions& options);

  int64_t size() const { return small_count_ + large_count_; }
  int64_t round_of(int64_t index) const { return index / std::ssize(dtypes_); }
  Case operator[](int64_t index) const;

  // Large cases are slow, so only the first few get the rarer checks.
  bool is_thorough(int64_t index) const {
    return index >= small_count_ && index < small_count_ + thorough_count_;
  }
  bool is_large(int64_t index) const { return index >= small_count_; }

 private:
  const CheckOptions& options_;
  std::vector<DType> dtypes_;
  int64_t small_count_;
  int64_t large_count_;
  int64_t thorough_count_;
};

}  // namespace tensan::internal
