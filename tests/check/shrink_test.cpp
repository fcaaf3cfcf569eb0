#include "tensan/check/shrink.h"

#include <algorithm>

#include "tensan/check/audit.h"
#include "tensan/ops/registry.h"
#include "tensan/ops/sampler.h"
#include "tests/support/errors.h"
#include "tests/support/samples.h"

namespace tensan::test {
namespace {

using internal::Case;

Shape shape_of(const Case& source) { return Sampler(source.choices, source.size).shape(); }

TEST(Shrink, FindsTheSmallestShapeThatStillFails) {
  const auto fails = [](const Case& source) -> std::optional<Case> {
    Sampler sampler(source.choices, source.size);
    const Shape shape = sampler.shape();
    if (shape.rank() < 2 || shape.element_count() == 0 || shape[-1] < 3 || shape[-1] % 2 == 0)
      return std::nullopt;
    return Case{
        source.dtype, source.size, {sampler.choices_made().begin(), sampler.choices_made().end()}};
  };
  int shrunk = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const std::optional<Case> start = fails({DType::kFloat32, 0, random_choices(seed)});
    if (!start) continue;
    ++shrunk;
    EXPECT_EQ(shape_of(internal::shrink(*start, 60, fails)).element_count(), 3)
        << to_string(shape_of(*start));
  }
  EXPECT_GT(shrunk, 10);
}

TEST(Cases, SurviveBeingWrittenDown) {
  const Case source = {DType::kComplex64, 17, {0, 1, 255}};
  EXPECT_EQ(to_string(source), "complex64:17:0001ff");
  EXPECT_EQ(to_string(internal::parse_case("complex64:17:0001FF")), to_string(source));
  for (const char* text :
       {"float32", "float32:-1:", "float32:0:0", "float32:0:-1", "float32:0:0g", "float32:0:00:"}) {
    EXPECT_ERROR(internal::parse_case(text), "expected a case such as");
  }
}

TEST(Cases, CoverTheAwkwardShapesAndLayouts) {
  const OpRecord& record = find_op("erf");
  const CheckOptions options;
  const internal::CaseList cases(record, options);
  std::array<int, 7> seen = {};
  for (int64_t i = 0; i < cases.size(); ++i) {
    const Tensor x = internal::make_call(record, cases[i], 0)->inputs()[0];
    const int64_t count = x.shape().element_count();
    const std::array facts = {
        count == 0,
        x.shape().rank() == 0,
        count > 64 && count % 2 == 1,
        !x.is_contiguous(),
        count > 1 &&
            std::ranges::count(x.strides().begin(), x.strides().begin() + x.shape().rank(), 0) > 0,
        x.is_contiguous() && reinterpret_cast<uintptr_t>(x.raw_data()) % 16 != 0,
        count > 65536};
    for (size_t k = 0; k < facts.size(); ++k) seen[k] += facts[k] ? 1 : 0;
  }
  EXPECT_GE(std::ranges::min(seen), 2) << testing::PrintToString(seen);
}

}  // namespace
}  // namespace tensan::test
