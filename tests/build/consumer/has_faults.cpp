// Commits the fault that the sanitizer named on the command line should catch.

#include <climits>
#include <string_view>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  const std::string_view sanitizer = argv[1];
  std::vector<int> values(static_cast<size_t>(argc));
  int* data = values.data();
  if (sanitizer == "address") data[argc] = 1;
  if (sanitizer == "undefined") data[0] = INT_MAX - 1 + argc;
  if (sanitizer == "thread") {
    std::thread other([&] { data[0] = 1; });
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    data[0] = 2;
    other.join();
  }
  return 0;
}
