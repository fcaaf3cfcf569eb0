// The fuzz target for the operators that a program registers.

#include <cstdio>
#include <cstdlib>

#include "tensan/base/text/text.h"
#include "tensan/check/driver.h"
#include "tensan/diag/fuzzing.h"
#include "tensan/ops/registry.h"

namespace {

tensan::CheckOptions& fuzz_options() {
  static tensan::CheckOptions options;
  return options;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  tensan::internal::start_fuzzing({*argv, *argv + *argc});
  // NAME_check, beside NAME_fuzzer, replays a case.
  const std::string_view program = (*argv)[0];
  fuzz_options().program = tensan::internal::shell_word(
      std::string(program.substr(0, program.rfind("_fuzzer"))) + "_check");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<const tensan::OpRecord*> kRecords = tensan::registered_ops();
  if (kRecords.empty()) {
    std::fputs("tensan: no operator is registered; use TENSAN_REGISTER_OP\n", stderr);
    std::_Exit(2);
  }
  tensan::internal::fuzz_operators(kRecords, {data, size}, fuzz_options());
  return 0;
}
