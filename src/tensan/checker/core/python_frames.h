// Reads a thread's Python frames, without the interpreter's lock and without allocating.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>

#include "tensan/diag/unwind/script_stack.h"

namespace tensan::checker {

class PythonFrames {
 public:
  PythonFrames() = default;

  // `find(name)` gives what the interpreter exports under that name, or null.
  explicit PythonFrames(const std::function<void*(std::string_view)>& find);

  void read(void* thread, internal::ScriptStack& stack) const;

 private:
  struct Layout;

  void read_dump(void* thread, internal::ScriptStack& stack) const;
  void walk(void* thread, internal::ScriptStack& stack) const;
  void* field(void* object, size_t place) const;
  void write_text(internal::Writer& out, void* text) const;

  void add_code(void* file, void* function, int line, internal::ScriptStack& stack) const;
  void walk_frame_objects(void* thread, internal::ScriptStack& stack) const;

  // The traceback dumper that faulthandler uses. Most builds export it.
  void (*dump_)(int fd, void* thread) = nullptr;

  // Up to 3.10 a frame is an object, whose layout is in the public headers.
  bool has_frame_objects_ = false;

  // From 3.13 the interpreter lists its structures' offsets for debuggers.
  const uint64_t* offsets_ = nullptr;
  const Layout* layout_ = nullptr;
  void* code_type_ = nullptr;
  int (*line_of_)(void* frame) = nullptr;
  ssize_t (*length_of_)(void* text) = nullptr;
  uint32_t (*letter_of_)(void* text, ssize_t index) = nullptr;
};

}  // namespace tensan::checker
