// The built-in operators. Each family has a folder, whose files add their records to a list.
#pragma once

#include <array>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "tensan/ops/record.h"

namespace tensan::internal {

struct OpList {
  void add(OpRecord&& record);

  std::vector<OpRecord> records;
  StridedViews strided = StridedViews::kInputs;  // The least `strided` of the added records.
};

// X(heading in the docs, public header, function that adds the records)
#define TENSAN_OP_FAMILIES(X)                    \
  X("Unary", "elementwise", add_unary_ops)       \
  X("Binary", "elementwise", add_binary_ops)     \
  X("Reduction", "reduction", add_reduction_ops) \
  X("Layout", "layout", add_layout_ops)          \
  X("Indexing", "indexing", add_indexing_ops)    \
  X("Ordering", "ordering", add_ordering_ops)    \
  X("Network", "network", add_network_ops)       \
  X("Detection", "detection", add_detection_ops) \
  X("Linear algebra", "linalg", add_linear_algebra_ops)

#define TENSAN_X(title, folder, function) void function(OpList& list);
TENSAN_OP_FAMILIES(TENSAN_X)
#undef TENSAN_X

struct OpFamily {
  std::string_view title;
  std::string_view folder;
  void (*add_to)(OpList& list);
};

inline constexpr std::array kOpFamilies = {
#define TENSAN_X(title, folder, function) OpFamily{title, folder, function},
    TENSAN_OP_FAMILIES(TENSAN_X)
#undef TENSAN_X
};

// The record's `strided`, if it is built in. Otherwise kNone, even for a copy of a built-in record,
// whose kernel may have been replaced.
StridedViews strided_views(const OpRecord& record);

// These run a built-in operator by name. The public functions, such as sum(), wrap them.
Tensor call_op(const char* name, std::initializer_list<Tensor> inputs, const Params& params = {});
std::vector<Tensor> call_for_all(const char* name, std::initializer_list<Tensor> inputs,
                                 const Params& params = {});

}  // namespace tensan::internal
