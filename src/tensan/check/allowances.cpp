#include "tensan/check/allowances.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tensan/ops/dispatch.h"

namespace tensan::internal {

std::vector<Allowance> allowances_for(const OpRecord& record) {
  std::vector<Allowance> all;
  const auto add = [&](std::string_view field, std::string_view condition) -> OpRecord& {
    return all
        .emplace_back(Allowance{
            record,
            fmt::format("{} in the record would allow this; set it only if {}", field, condition)})
        .record;
  };
  // Padding comes before alignment, which also leaves a gap after an operand.
  if (record.readable_padding_bytes < kMostPromisedBytes) {
    add("a larger .readable_padding_bytes", "every caller pads its tensors by that much")
        .readable_padding_bytes += (kMostPromisedBytes - record.readable_padding_bytes) / 64 * 64;
  }
  if (record.alignment_bytes < kMostPromisedBytes) {
    add("a larger .alignment_bytes", "every caller aligns its tensors to that").alignment_bytes =
        kMostPromisedBytes;
  }
  if (!record.rounding_varies_with_threads) {
    add(".rounding_varies_with_threads = true", "its results need not be reproducible")
        .rounding_varies_with_threads = true;
  }
  const auto add_precision = [&](WorkingPrecision format, std::string_view name) {
    if (record.working_precision >= format) return;
    add(fmt::format(".working_precision = WorkingPrecision::{}", name),
        "the kernel computes in that format")
        .working_precision = format;
  };
  add_precision(WorkingPrecision::kFloat16, "kFloat16");
  add_precision(WorkingPrecision::kBFloat16, "kBFloat16");
  if (record.gradient == nullptr) return all;

  // Each later output alone, and then all of them.
  const auto later = std::span(record.outputs).subspan(record.outputs.empty() ? 0 : 1);
  const auto add_saved = [&](std::span<const std::string_view> names) {
    auto& saved = add(fmt::format(R"(.saved_outputs = {{"{}"}})", fmt::join(names, R"(", ")")),
                      "nothing but the gradient uses that")
                      .saved_outputs;
    saved.insert(saved.end(), names.begin(), names.end());
  };
  for (size_t i = 0; i < later.size(); ++i) add_saved(later.subspan(i, 1));
  if (later.size() > 1) add_saved(later);
  return all;
}

}  // namespace tensan::internal
