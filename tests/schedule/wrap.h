#pragma once

// Defines the function that the linker puts in the way of `name`. CMakeLists.txt reads the names
// from the lines that start with this.
#define WRAP(name, result, ...)                 \
  extern "C" result __real_##name(__VA_ARGS__); \
  extern "C" result __wrap_##name(__VA_ARGS__)
