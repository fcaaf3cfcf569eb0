#include "fuzz/workspace_harness.h"

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <functional>
#include <vector>

#include "fuzz/verdict.h"
#include "tensan/base/build.h"
#include "tensan/base/sanitizers/asan.h"
#include "tensan/check/compare.h"
#include "tensan/diag/fuzzing.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/registry.h"
#include "tensan/tensor/workspace.h"

namespace tensan::fuzz {
namespace {

struct PlannedSlice {
  size_t size_bytes;
  std::function<std::span<std::byte>(const Workspace&)> find;
};

void require(bool condition, std::string_view what) {
  if (!condition) report_wrong(fmt::format("a workspace slice {}", what));
}

template <class T>
void add_slice(Sampler& sampler, WorkspaceLayout& layout, std::vector<PlannedSlice>& slices) {
  if (sampler.between(0, 15) == 15) {
    // An impossible length must be refused, and leave the layout as it was.
    const int64_t count = sampler.coin() ? -sampler.between(1, 9)
                                         : (INT64_MAX / int64_t{sizeof(T)}) - sampler.between(0, 3);
    const size_t size_before = layout.size_bytes();
    try {
      layout.add<T>("impossible", count);
    } catch (const Error&) {
      require(layout.size_bytes() == size_before, "that was refused changed the layout");
      return;
    }
    require(false, "of impossible length was accepted");
  }
  const int64_t count = sampler.between(0, sampler.coin() ? 5000 : 70);
  slices.push_back({static_cast<size_t>(count) * sizeof(T),
                    [slice = layout.add<T>("slice", count)](const Workspace& workspace) {
                      return std::as_writable_bytes(workspace[slice]);
                    }});
}

void check_layout(Sampler& sampler) {
  WorkspaceLayout layout;
  std::vector<PlannedSlice> slices;
  for (int64_t left = sampler.between(0, 8); left > 0; --left) {
    if (sampler.between(0, 7) == 7) {
      add_slice<std::array<char, 3>>(sampler, layout, slices);
    } else {
      visit(sampler.dtype(kAnyDType), [&]<class T> { add_slice<T>(sampler, layout, slices); });
    }
  }
  if (sampler.coin()) layout.allow_read_ahead<double>(sampler.between(0, 100));

  if (internal::is_replaying()) {
    std::string sizes;
    for (const PlannedSlice& slice : slices) sizes += fmt::format(" {}", slice.size_bytes);
    internal::show_input("a workspace with slices of these bytes:" + sizes);
  }
  const Workspace workspace(layout);
  const std::byte* previous_end = nullptr;
  for (const PlannedSlice& slice : slices) {
    const std::span<std::byte> bytes = slice.find(workspace);
    require(bytes.size() == slice.size_bytes, "has the wrong size");
    require(reinterpret_cast<uintptr_t>(bytes.data()) % WorkspaceLayout::kAlignmentBytes == 0,
            "is misaligned");
    require(previous_end == nullptr || bytes.data() >= previous_end, "overlaps the one before");
    previous_end = bytes.data() + bytes.size();
    require(
        static_cast<size_t>(previous_end - slices[0].find(workspace).data()) <= layout.size_bytes(),
        "ends outside the block");
    if constexpr (internal::kAsan) {
      require(internal::accessible_bytes(bytes.data(), bytes.size() + 1) == bytes.size() &&
                  internal::accessible_bytes(bytes.data() - 1, 1) == 0,
              "is not fenced exactly");
    }
    std::memset(bytes.data(), 0, bytes.size());  // Must leave every canary alone.
  }
}

}  // namespace

std::vector<OpRecord> workspace_users() {
  return {find_op("bipartite_matching"), find_op("index_copy"), find_op("svd")};
}

void fuzz_workspace(std::span<const uint8_t> input, std::span<const OpRecord> records) {
  // On one thread, an input's coverage is the same each time.
  static Engine engine(parse_options("engine=naive"));
  const EngineScope scope(engine);

  Sampler sampler(input);
  const auto choice = static_cast<size_t>(sampler.between(0, std::ssize(records)));
  if (choice == 0) return check_layout(sampler);
  const OpCall call = internal::sample_call(records[choice - 1], sampler);
  if (internal::is_replaying()) internal::show_input(to_string(call));
  if (const auto finding = internal::compare_with_reference(call)) internal::report(*finding);
}

}  // namespace tensan::fuzz
