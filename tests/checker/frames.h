// Functions with frames of several shapes, which call one another in a given order.
#pragma once

#include <alloca.h>

#include <array>
#include <cstddef>

namespace tensan::test {

// Each function calls `*next` with the rest of the list.
struct Link {
  void (*call)(const Link* next);
};

using FrameShapes = std::array<Link, 3>;
extern const FrameShapes kFramesWithPointer;
extern const FrameShapes kFramesWithoutPointer;

// Each file that uses these passes a type of its own, and so gets copies built with its own flags.
template <class Tag, size_t kBytes>
[[gnu::noinline]] void with_locals(const Link* next) {
  std::array<char, kBytes> locals;
  asm volatile("" : : "r"(locals.data()) : "memory");
  next->call(next + 1);
  asm volatile("" : : "r"(locals.data()) : "memory");
}

template <class Tag>
[[gnu::noinline]] void with_alloca(const Link* next) {
  size_t size = 72;
  asm volatile("" : "+r"(size));
  void* const space = alloca(size);
  next->call(next + 1);
  asm volatile("" : : "r"(space) : "memory");
}

template <class Tag>
constexpr FrameShapes make_frame_shapes() {
  return {{{with_locals<Tag, 8>}, {with_locals<Tag, 20000>}, {with_alloca<Tag>}}};
}

}  // namespace tensan::test
