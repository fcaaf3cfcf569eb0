// Stands in for libFuzzer: runs the target once on each file named. Flags are ignored.

#include <cstdint>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <span>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv);

int main(int argc, char** argv) {
  LLVMFuzzerInitialize(&argc, &argv);
  int count = 0;
  for (const char* path : std::span(argv + 1, argv + argc)) {
    if (path[0] == '-') continue;
    std::ifstream file(path, std::ios::binary);
    if (!file) {
      std::perror(path);
      return 2;
    }
    std::fprintf(stderr, "Running: %s\n", path);
    const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    ++count;
  }
  if (count > 0) return 0;
  std::fputs(
      "This build has no fuzzing engine. Name the inputs to replay, or build with Clang to fuzz.\n",
      stderr);
  return 2;
}
