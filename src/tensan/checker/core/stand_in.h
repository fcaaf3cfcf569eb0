// Finds out whether a routine goes past the end of an array, without letting it do harm there.
#pragma once

#include <cstddef>

namespace tensan::checker {

// A copy of the array, placed so that it ends where untouched pages (the tail) begin. mincore then
// tells whether any thread has read or written those pages.
//
// It has no destructor, since an error handler may leave the routine by longjmp.
class StandIn {
 public:
  // Returns false if there is no memory, or if this kernel cannot tell.
  bool make(void* array, size_t available_bytes, size_t wanted_bytes);

  void* address() const { return copy_; }

  // Copies the routine's changes back to the array, and frees the copy. Returns whether the routine
  // went past the end.
  bool finish();

 private:
  bool has_touched_tail() const;

  char* array_;
  size_t size_bytes_;
  char* mapping_;  // Starts with a snapshot of the array, against which finish() finds the changes.
  char* copy_;
  char* tail_;
  size_t tail_bytes_;
};

}  // namespace tensan::checker
