#include <cstdio>
#include <exception>
#include <string_view>

#include "sanitizers/specimens/specimen.h"

int main(int argc, char** argv) {
  const std::string_view variant = argc == 2 ? argv[1] : "";
  if (variant != "faulty" && variant != "fixed") {
    std::fprintf(stderr, "usage: %s faulty|fixed\n", argv[0]);
    return 2;
  }
  try {
    run_specimen(variant == "faulty");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
  return 0;
}
