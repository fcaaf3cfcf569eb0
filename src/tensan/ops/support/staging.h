// Presents an operand in the element type that a kernel works in, and with the axes that it works
// along moved to the end. When neither changes anything, that is the operand's own memory.
// Otherwise it is a whole copy, so operands that can be large go through elements.h or rows.h.
#pragma once

#include "tensan/ops/support/elements.h"
#include "tensan/tensor/scratch.h"
#include "tensan/tensor/walk.h"

namespace tensan::internal {

class StagedInput : public InputView {
 public:
  // An absent input stays absent. The shape is the original's, whatever the order of the elements.
  StagedInput(const InputView& view, DType staged_dtype, AxisSet last_axes = 0);

 private:
  Scratchpad moved_;
  Scratchpad converted_;
};

// The elements reach the output at the end of the scope, unless an exception ends it.
class StagedOutput : public OutputView {
 public:
  StagedOutput(const OutputView& view, DType staged_dtype, AxisSet last_axes = 0);
  StagedOutput(const StagedOutput&) = delete;
  StagedOutput& operator=(const StagedOutput&) = delete;
  ~StagedOutput();

 private:
  const DType target_dtype_;
  std::byte* const target_;
  const Walk order_;
  const int exceptions_;
  Scratchpad moved_;
  Scratchpad converted_;
};

template <class T>
struct Source : StagedInput {
  explicit Source(const InputView& view, AxisSet last_axes = 0)
      : StagedInput(view, kDTypeOf<T>, last_axes) {}

  const T* at(int64_t index) const { return reinterpret_cast<const T*>(data) + index; }
  T operator[](int64_t index) const { return *at(index); }
};

template <class T>
struct Sink : StagedOutput {
  explicit Sink(const OutputView& view, AxisSet last_axes = 0)
      : StagedOutput(view, kDTypeOf<T>, last_axes) {}

  T* at(int64_t index) const { return reinterpret_cast<T*>(data) + index; }
  T& operator[](int64_t index) const { return *at(index); }
};

}  // namespace tensan::internal
