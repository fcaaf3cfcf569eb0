// Finds out whether a routine goes past the end of an array, without letting it do harm there.
#pragma once

#include <cstddef>

namespace tensan::checker {

// A copy of the array that ends where fresh pages begin. The kernel can tell whether any of those
// has been read or written, by whichever thread.
//
// It has no destructor, since an error handler may leave the routine by longjmp.
class StandIn {
 public:
  // Returns false if there is no memory, or if this kernel cannot tell.
  bool make(void* array, size_t available_bytes, size_t wanted_bytes);

  void* address() const { return copy_; }

  // Gives the array what the routine changed, and frees the copy. Returns whether the routine went
  // past the end.
  bool finish();

 private:
  bool has_touched_tail() const;

  char* array_;
  size_t size_bytes_;
  char* mapping_;  // It starts with the array as it was.
  char* copy_;
  char* tail_;
  size_t tail_bytes_;
};

}  // namespace tensan::checker
