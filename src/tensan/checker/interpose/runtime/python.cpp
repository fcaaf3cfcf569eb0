#include "tensan/checker/interpose/runtime/python.h"

#include <unistd.h>

#include <atomic>

#include "tensan/checker/core/python_frames.h"

namespace tensan::checker {
namespace {

struct Interpreter {
  int (*is_initialised)();
  void* (*this_thread)();
  int (*holds_lock)();
  void* (*release_lock)();
  void (*take_lock)(void* thread);
  PythonFrames frames;
};

constinit Interpreter interpreter = {};
constinit std::atomic<bool> has_interpreter{false};

}  // namespace

void look_for_python(const Module& module) {
  Interpreter found = {};
  if (has_interpreter || !module.find("PyGILState_GetThisThreadState", found.this_thread) ||
      !module.find("Py_IsInitialized", found.is_initialised) ||
      !module.find("PyGILState_Check", found.holds_lock) ||
      !module.find("PyEval_SaveThread", found.release_lock) ||
      !module.find("PyEval_RestoreThread", found.take_lock)) {
    return;
  }
  found.frames = PythonFrames([&](std::string_view name) { return module.find(name); });
  interpreter = found;
  has_interpreter = true;
}

void* python_thread() {
  return has_interpreter && interpreter.is_initialised() != 0 ? interpreter.this_thread() : nullptr;
}

bool is_in_python() { return python_thread() != nullptr; }

bool holds_interpreter_lock() { return is_in_python() && interpreter.holds_lock() != 0; }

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
