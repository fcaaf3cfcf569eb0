// contract_fuzzer, with contracts that give rwork 4-byte elements in every precision.

#include <vector>

#include "fuzz/contracts/harness.h"

namespace {

using namespace tensan::contracts;

const Contract& with_narrow_rwork(const Routine& routine) {
  static std::vector<Argument> arguments;
  static Contract contract;
  contract = routine.contract();
  arguments.assign(contract.arguments.begin(), contract.arguments.end());
  for (Argument& argument : arguments) {
    if (argument.name.view() == "rwork") argument.element = Element::kInteger;
  }
  contract.arguments = arguments;
  return contract;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_contracts({data, size}, with_narrow_rwork);
  return 0;
}
