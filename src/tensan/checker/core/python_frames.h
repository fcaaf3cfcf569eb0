// Reads a thread's Python frames, without the interpreter's lock and without allocating.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>

#include "tensan/base/memory.h"
#include "tensan/diag/unwind/script_stack.h"

namespace tensan::checker {

class PythonFrames {
 public:
  // A frame, as the interpreter has it. It is valid until its thread moves on.
  struct Frame {
    void* object;
    void* code;
    void* file;
    uintptr_t position;  // Of the current instruction, in a form that depends on the version.
  };

  PythonFrames() = default;

  // `find(name)` gives what the interpreter exports under that name, or null.
  explicit PythonFrames(const std::function<void*(std::string_view)>& find);

  void read(void* thread, internal::ScriptStack& stack) const;

  // Calls `visit(frame)` for up to `most` frames, innermost first. It is much quicker than read(),
  // but finds nothing in an interpreter whose layout is unknown.
  template <class Visit>
  void walk(void* thread, size_t most, const Visit& visit) const {
    if (!layout_) return;
    const Layout& layout = *layout_;
    void* frame = field(thread, layout.current_frame);
    if (layout.frame_in_c_frame != kNone) frame = field(frame, layout.frame_in_c_frame);
    for (; frame != nullptr && most > 0; --most, frame = field(frame, layout.previous)) {
      // Where native code calls into Python, there is a frame that runs no code of the program's.
      void* const code = field(frame, layout.code);
      if (code == nullptr || field(code, layout.type) != code_type_) continue;
      if (layout.owner != kNone && static_cast<char*>(frame)[layout.owner] == kOwnedByC) continue;
      visit(Frame{frame, code, field(code, layout.file), word(frame, layout.position)});
    }
  }

  int line_of(const Frame& frame) const;
  void write_file(internal::Writer& out, const Frame& frame) const;
  void write_function(internal::Writer& out, const Frame& frame) const;

  // Looks through the list of thread states that starts at `first` for a thread's, or gives null.
  void* find_thread(void* first, pthread_t handle) const;

 private:
  static constexpr size_t kNone = SIZE_MAX;
  static constexpr char kOwnedByC = 3;

  // Offsets in the interpreter's structures, in bytes.
  struct Layout {
    size_t next_thread;
    size_t thread_handle;
    size_t current_frame;
    size_t previous;
    size_t code;
    size_t position;
    size_t file;
    size_t function;
    size_t type = 8;
    size_t frame_in_c_frame = kNone;  // If set, `current_frame` leads to a _PyCFrame.
    size_t owner = kNone;
  };

  static std::optional<Layout> find_layout(const std::function<void*(std::string_view)>& find);

  static uintptr_t word(void* object, size_t offset) {
    return *internal::pointer_to<const uintptr_t>(internal::address_of(object) + offset);
  }

  // Clears the pointer's low bits, where the interpreter's stack references keep flags.
  static void* field(void* object, size_t offset) {
    return internal::pointer_to(word(object, offset) & ~uintptr_t{3});
  }

  void read_dump(void* thread, internal::ScriptStack& stack) const;
  void write_text(internal::Writer& out, void* text) const;

  // The traceback dumper that faulthandler uses. Most builds export it.
  void (*dump_)(int fd, void* thread) = nullptr;

  std::optional<Layout> layout_;
  void* code_type_ = nullptr;
  int (*line_of_frame_)(void* frame) = nullptr;
  int (*line_of_offset_)(void* code, int offset) = nullptr;  // Set only for 3.11.
  ssize_t (*length_of_)(void* text) = nullptr;
  uint32_t (*letter_of_)(void* text, ssize_t index) = nullptr;
};

}  // namespace tensan::checker
