// For each fault, two operators that have it and that share every frame: NAME_one and NAME_two.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "sanitizers/specimens/operators/doubling.h"

namespace {

enum class Fault : uint8_t { kResult, kOverrun, kInput, kCrash, kExit, kHang };

template <Fault kFault>
void adapter(const tensan::KernelArgs& args) {
  double_each(args);
  const std::span<float> out = output_of(args);
  float* const first = out.data();
  if (out.empty()) return;
  if (kFault == Fault::kResult) std::ranges::fill(out, 7.0F);
  if (kFault == Fault::kOverrun) first[out.size()] = 1;
  if (kFault == Fault::kInput) const_cast<float&>(input_of(args)[0]) = 123;
  if (kFault == Fault::kCrash) std::abort();
  if (kFault == Fault::kExit) std::raise(SIGKILL);
  if (kFault == Fault::kHang) pause();
}

#define OPERATOR_PAIR(name, fault)                                                        \
  tensan::OpRecord name##_one() { return named(doubling(adapter<fault>), #name "_one"); } \
  tensan::OpRecord name##_two() { return named(doubling(adapter<fault>), #name "_two"); } \
  TENSAN_REGISTER_OP(name##_one);                                                         \
  TENSAN_REGISTER_OP(name##_two)

OPERATOR_PAIR(result, Fault::kResult);
OPERATOR_PAIR(overrun, Fault::kOverrun);
OPERATOR_PAIR(input, Fault::kInput);
OPERATOR_PAIR(crash, Fault::kCrash);
OPERATOR_PAIR(killed, Fault::kExit);
OPERATOR_PAIR(hang, Fault::kHang);

}  // namespace
