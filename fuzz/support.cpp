// Start-up code for every fuzz target.

#include <vector>

#include "tensan/diag/fuzzing.h"

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  tensan::internal::start_fuzzing({*argv, *argv + *argc});
#ifdef TENSAN_LINKS_LIBFUZZER
  // The entropic schedule does work for each input in the corpus whenever it meets a new feature,
  // and naming each new function needs the symbolizer. Later flags override these.
  static auto& arguments = *new std::vector<char*>(*argv, *argv + *argc + 1);
  for (const char* flag : {"-entropic=0", "-print_funcs=0"}) {
    arguments.insert(arguments.begin() + 1, const_cast<char*>(flag));
    ++*argc;
  }
  *argv = arguments.data();
#endif
  return 0;
}
