#include "tensan/checker/interpose/runtime/python.h"

#include <unistd.h>

#include <atomic>

#include "tensan/checker/core/python_frames.h"
#include "tensan/checker/core/script_store.h"
#include "tensan/checker/interpose/runtime/careful_reads.h"

namespace tensan::checker {
namespace {

struct Interpreter {
  int (*is_initialised)();
  void* (*this_thread)();
  int (*holds_lock)();
  void* (*release_lock)();
  void (*take_lock)(void* thread);
  void* (*running_thread)();
  void* (*first_interpreter)();
  void* (*next_interpreter)(void* interpreter);
  void* (*first_thread)(void* interpreter);
  AddressRange runtime_state;
  PythonFrames frames;
};

constinit Interpreter interpreter = {};
constinit std::atomic<bool> has_interpreter{false};
constinit ScriptStore kept_scripts;

}  // namespace

bool look_for_python(const Module& module) {
  Interpreter found = {};
  if (has_interpreter || !module.find("PyGILState_GetThisThreadState", found.this_thread) ||
      !module.find("Py_IsInitialized", found.is_initialised) ||
      !module.find("PyGILState_Check", found.holds_lock) ||
      !module.find("PyEval_SaveThread", found.release_lock) ||
      !module.find("PyEval_RestoreThread", found.take_lock)) {
    return false;
  }
  if (!module.find("PyThreadState_GetUnchecked", found.running_thread))
    module.find("_PyThreadState_UncheckedGet", found.running_thread);
  module.find("PyInterpreterState_Head", found.first_interpreter);
  module.find("PyInterpreterState_Next", found.next_interpreter);
  module.find("PyInterpreterState_ThreadHead", found.first_thread);
  const uintptr_t state = address_of(module.find("_PyRuntime"));
  found.runtime_state = {state, state + module.size_of("_PyRuntime")};
  found.frames = PythonFrames([&](std::string_view name) { return module.find(name); });
  interpreter = found;
  has_interpreter = true;
  interpreter_begin = address_of(module.begin());
  interpreter_bytes = address_of(module.end()) - address_of(module.begin());
  return true;
}

void* python_thread() {
  return has_interpreter && interpreter.is_initialised() != 0 ? interpreter.this_thread() : nullptr;
}

bool is_in_python() { return python_thread() != nullptr; }

bool holds_interpreter_lock() { return is_in_python() && interpreter.holds_lock() != 0; }

bool surely_holds_interpreter_lock() {
  return is_in_python() && interpreter.running_thread != nullptr &&
         interpreter.running_thread() == python_thread() &&
         interpreter.next_interpreter(interpreter.first_interpreter()) == nullptr;
}

// The lock is part of _PyRuntime, and nothing else there is waited for with a timeout.
AddressRange interpreter_lock() {
  return has_interpreter ? interpreter.runtime_state : AddressRange();
}

void* python_thread_of(pthread_t handle) {
  if (!has_interpreter || interpreter.first_thread == nullptr || interpreter.is_initialised() == 0)
    return nullptr;
  for (void* each = interpreter.first_interpreter(); each != nullptr;
       each = interpreter.next_interpreter(each)) {
    if (void* const thread = interpreter.frames.find_thread(interpreter.first_thread(each), handle))
      return thread;
  }
  return nullptr;
}

// Even a thread's own frames can be freed under it, by an interpreter that is shutting down.
StackId keep_python_stack(void* thread) {
  if (thread == nullptr) return 0;
  StackId id = 0;
  try_reading([&] { id = kept_scripts.keep(interpreter.frames, thread); });
  return id;
}

void read_kept_python_stack(StackId id, internal::ScriptStack& stack) {
  kept_scripts.read(id, stack);
}

void read_python_stack(internal::ScriptStack& stack) {
  read_python_stack_of(python_thread(), stack);
}

void read_python_stack_of(void* thread, internal::ScriptStack& stack) {
  if (thread != nullptr) interpreter.frames.read(thread, stack);
}

PythonPause::PythonPause(const void* caller) {
  if (gettid() == getpid() && holds_interpreter_lock() &&
      Module(caller) == Module(reinterpret_cast<void*>(interpreter.release_lock))) {
    thread_state_ = interpreter.release_lock();
  }
}

PythonPause::~PythonPause() {
  if (thread_state_ != nullptr) interpreter.take_lock(thread_state_);
}

}  // namespace tensan::checker
