#pragma once

namespace tensan::checker {

// The C library declares some parameters non-null, and yet answers a null one with an error code.
// The compiler would remove our test of such a parameter, unless it goes through here first.
template <class T>
T* nullable(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

}  // namespace tensan::checker
