// Access to the CPython interpreter, if the process has one.
#pragma once

#include "tensan/checker/core/elf.h"
#include "tensan/checker/core/requests.h"
#include "tensan/checker/core/stack_store.h"
#include "tensan/diag/unwind/script_stack.h"

namespace tensan::checker {

// Takes note of the module if it is the interpreter, and then returns true.
bool look_for_python(const Module& module);

// All of these concern the calling thread, and are async-signal-safe.
bool is_in_python();
bool holds_interpreter_lock();
void read_python_stack(internal::ScriptStack& stack);
void* python_thread();  // Null outside Python.

// Stricter than holds_interpreter_lock(), which may say yes if there are several interpreters.
bool surely_holds_interpreter_lock();

// The interpreter's own module. It is empty if the process has none.
inline constinit std::atomic<uintptr_t> interpreter_begin{0};
inline constinit std::atomic<uintptr_t> interpreter_bytes{0};
inline bool has_python() { return interpreter_bytes.load(kRelaxed) != 0; }
inline bool is_in_interpreter(const void* address) {
  return address_of(address) - interpreter_begin.load(kRelaxed) < interpreter_bytes.load(kRelaxed);
}

// A wait with a timeout on a futex in this range is a wait for the interpreter's lock.
AddressRange interpreter_lock();

// The state of another thread, or null. Call it inside try_reading.
void* python_thread_of(pthread_t handle);

// Keeps a thread's frames in case a report needs them, or gives 0. `thread` may be null.
StackId keep_python_stack(void* thread);
void read_kept_python_stack(StackId id, internal::ScriptStack& stack);

// Reads another thread's frames. They cannot change while the calling thread holds
// the interpreter's lock.
void read_python_stack_of(void* thread, internal::ScriptStack& stack);

// Releases the interpreter's lock for a scope, so that other Python threads can run. It does so
// only if `caller` is in the interpreter itself, since an extension module may rely on holding
// the lock. And only on the main thread, since at exit Python ends any other thread that tries
// to retake it.
class PythonPause {
 public:
  explicit PythonPause(const void* caller);
  PythonPause(const PythonPause&) = delete;
  PythonPause& operator=(const PythonPause&) = delete;
  ~PythonPause();

 private:
  void* thread_state_ = nullptr;
};

}  // namespace tensan::checker
