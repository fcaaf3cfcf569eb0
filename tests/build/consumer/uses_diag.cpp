#include <tensan/diag/error.h>

int main() {
  const std::string trace = tensan::Error("made here").trace().to_string();
  return trace.find("main") != std::string::npos ? 0 : 1;
}
