#pragma once

#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/plain.h"

namespace tensan::internal {

// For reference kernels: element i of the output is element source(position of i) of
// the first input.
template <class SourceOf>
void gather_plainly(const KernelArgs& args, const SourceOf& source) {
  const OutputView& output = args.outputs[0];
  for (int64_t i = 0; i < count_of(output); ++i) {
    copy_elements(args.inputs[0], source(unravel(i, output.shape)), output, i);
  }
}

void add_strided_ops(OpList& list);
void add_joining_ops(OpList& list);
void add_pad(OpList& list);
void add_triangle_ops(OpList& list);

}  // namespace tensan::internal
