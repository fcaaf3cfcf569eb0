#include "tensan/preload/support/python.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <charconv>

#include "tensan/diag/text.h"

namespace tensan::preload {
namespace {

struct Interpreter {
  int (*is_initialised)();
  void* (*this_thread)();
  int (*holds_lock)();
  void* (*release_lock)();
  void (*take_lock)(void* thread);
  void (*dump_stack)(int fd, void* thread);  // What faulthandler uses. It needs no lock.
};

constinit Interpreter interpreter = {};
constinit std::atomic<bool> has_interpreter{false};

template <class Function>
bool find(const Module& module, std::string_view name, Function& function) {
  function = reinterpret_cast<Function>(module.find(name));
  return function != nullptr;
}

void write_utf8(internal::Writer& out, uint32_t code) {
  const int later_bytes = code < 0x80 ? 0 : (code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3));
  constexpr std::array<uint32_t, 4> kLeads = {0, 0xc0, 0xe0, 0xf0};
  out.push_back(
      static_cast<char>(kLeads[static_cast<size_t>(later_bytes)] | (code >> (6 * later_bytes))));
  for (int i = later_bytes - 1; i >= 0; --i)
    out.push_back(static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f)));
}

// The dump has \xNN, \uNNNN and \UNNNNNNNN for all but printable ASCII.
void write_unescaped(internal::Writer& out, std::string_view text) {
  while (!text.empty()) {
    const size_t kind =
        text.size() > 1 && text[0] == '\\' ? std::string_view("xuU").find(text[1]) : text.npos;
    const size_t length = kind == text.npos ? 0 : 2 + (size_t{2} << kind);
    uint32_t code = 0;
    const bool is_escape =
        length > 0 && length <= text.size() &&
        std::from_chars(&text[2], &text[0] + length, code, 16).ptr == &text[0] + length;
    is_escape ? write_utf8(out, code) : out.push_back(text[0]);
    text.remove_prefix(is_escape ? length : 1);
  }
}

// `  File "train.py", line 12 in step`.
void add_frame(internal::ScriptStack& stack, std::string_view line) {
  constexpr std::string_view kBeforeFile = "  File \"";
  constexpr std::string_view kBeforeNumber = "\", line ";
  constexpr std::string_view kBeforeFunction = " in ";
  const size_t file_end = line.rfind(kBeforeNumber);
  const size_t number_end = line.find(kBeforeFunction, file_end);
  if (!line.starts_with(kBeforeFile) || number_end == line.npos || file_end < kBeforeFile.size())
    return;
  int number = 0;
  std::from_chars(&line[file_end + kBeforeNumber.size()], &line[number_end], number);
  internal::FixedText<512> file;
  internal::FixedText<128> function;
  write_unescaped(file, line.substr(kBeforeFile.size(), file_end - kBeforeFile.size()));
  write_unescaped(function, line.substr(number_end + kBeforeFunction.size()));
  stack.add({function.view(), file.view(), number});
}

}  // namespace

void look_for_python(const Module& module) {
  Interpreter found = {};
  if (has_interpreter || !find(module, "PyGILState_GetThisThreadState", found.this_thread) ||
      !find(module, "Py_IsInitialized", found.is_initialised) ||
      !find(module, "PyGILState_Check", found.holds_lock) ||
      !find(module, "PyEval_SaveThread", found.release_lock) ||
      !find(module, "PyEval_RestoreThread", found.take_lock)) {
    return;
  }
  if (!find(module, "_Py_DumpTraceback", found.dump_stack))
    find(module, "PyUnstable_DumpTraceback", found.dump_stack);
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
  if (thread == nullptr || interpreter.dump_stack == nullptr) return;
  const int fd = memfd_create("tensan", MFD_CLOEXEC);
  if (fd < 0) return;
  interpreter.dump_stack(fd, thread);
  std::array<char, 5120> buffer;
  const ssize_t size = pread(fd, buffer.data(), buffer.size(), 0);
  close(fd);
  std::string_view text(buffer.data(), size > 0 ? static_cast<size_t>(size) : 0);
  while (text.find('\n') != text.npos) add_frame(stack, internal::take_field(text, '\n'));
}

PythonPause::PythonPause(const void* caller) {
  if (holds_interpreter_lock() &&
      Module(caller) == Module(reinterpret_cast<void*>(interpreter.release_lock))) {
    thread_state_ = interpreter.release_lock();
  }
}

PythonPause::~PythonPause() {
  if (thread_state_ != nullptr) interpreter.take_lock(thread_state_);
}

}  // namespace tensan::preload
