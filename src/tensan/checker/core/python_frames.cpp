#include "tensan/checker/core/python_frames.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <charconv>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"
#include "tensan/base/text/unicode.h"

namespace tensan::checker {
namespace {

constexpr int kMostScriptFrames = 100;

using FileName = internal::FixedText<512>;
using FunctionName = internal::FixedText<128>;

// Undoes the dump's escapes: it writes \xNN, \uNNNN or \UNNNNNNNN for all but printable ASCII.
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

// Parses one line of the dump, such as `  File "train.py", line 12 in step`.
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
  FileName file;
  FunctionName function;
  write_unescaped(file, line.substr(kBeforeFile.size(), file_end - kBeforeFile.size()));
  write_unescaped(function, line.substr(number_end + kBeforeFunction.size()));
  stack.add({function.view(), file.view(), number});
}

}  // namespace

// Where each offset is in _Py_DebugOffsets, in words.
struct PythonFrames::Layout {
  uint64_t version;
  size_t current_frame;
  size_t previous_frame;
  size_t code;
  size_t file;
  size_t function;
  size_t type;
};

PythonFrames::PythonFrames(const std::function<void*(std::string_view)>& find) {
  const auto bind = [&]<class Function>(std::string_view name, Function*& function) {
    function = reinterpret_cast<Function*>(find(name));
    return function != nullptr;
  };
  static constexpr std::array<Layout, 2> kLayouts = {
      {{0x030d, 23, 29, 30, 35, 36, 45}, {0x030e, 26, 32, 33, 40, 41, 51}}};
  if (bind("_Py_DumpTraceback", dump_) || bind("PyUnstable_DumpTraceback", dump_)) return;
  if (!bind("PyUnicode_GetLength", length_of_) || !bind("PyUnicode_ReadChar", letter_of_)) return;
  const auto* const version = static_cast<const unsigned long*>(find("Py_Version"));
  // Detects 3.8 to 3.10. Py_Version came with 3.11. Positional-only arguments, which moved the
  // fields that we read, came with 3.8.
  has_frame_objects_ = version == nullptr && find("PyCode_NewWithPosOnlyArgs") != nullptr &&
                       bind("PyFrame_GetLineNumber", line_of_);
  offsets_ = static_cast<const uint64_t*>(find("_PyRuntime"));
  code_type_ = find("PyCode_Type");
  const bool has_all = version != nullptr && offsets_ != nullptr &&
                       bind("PyUnstable_InterpreterFrame_GetLine", line_of_);
  for (const Layout& layout : kLayouts) {
    if (has_all && layout.version == *version >> 16) layout_ = &layout;
  }
}

void PythonFrames::read(void* thread, internal::ScriptStack& stack) const {
  if (dump_ != nullptr) read_dump(thread, stack);
  if (has_frame_objects_) walk_frame_objects(thread, stack);
  if (layout_ != nullptr) walk(thread, stack);
}

void PythonFrames::read_dump(void* thread, internal::ScriptStack& stack) const {
  const internal::Descriptor file(internal::sys::memfd_create("tensan", MFD_CLOEXEC));
  if (!file) return;
  dump_(file.get(), thread);
  std::array<char, 5120> buffer;
  const ssize_t size = internal::sys::pread(file.get(), buffer.data(), buffer.size(), 0);
  std::string_view text(buffer.data(), size > 0 ? static_cast<size_t>(size) : 0);
  while (text.find('\n') != text.npos) add_frame(stack, internal::take_field(text, '\n'));
}

// Reads a pointer field and clears its low bits, where the interpreter's stack
// references keep flags.
void* PythonFrames::field(void* object, size_t place) const {
  char* const pointer = *reinterpret_cast<char**>(static_cast<char*>(object) + offsets_[place]);
  return pointer - (reinterpret_cast<uintptr_t>(pointer) % 4);
}

void PythonFrames::write_text(internal::Writer& out, void* text) const {
  for (ssize_t i = 0; i < length_of_(text); ++i) write_utf8(out, letter_of_(text, i));
}

// Skips frames that have no code object, which occur where native code calls into Python.
void PythonFrames::walk(void* thread, internal::ScriptStack& stack) const {
  void* frame = field(thread, layout_->current_frame);
  for (int count = 0; frame != nullptr && count < kMostScriptFrames;
       ++count, frame = field(frame, layout_->previous_frame)) {
    void* const code = field(frame, layout_->code);
    if (code == nullptr || field(code, layout_->type) != code_type_) continue;
    add_code(field(code, layout_->file), field(code, layout_->function), line_of_(frame), stack);
  }
}

void PythonFrames::walk_frame_objects(void* thread, internal::ScriptStack& stack) const {
  // In words: PyThreadState's frame, PyFrameObject's f_back and f_code, and PyCodeObject's
  // co_filename and co_name.
  constexpr size_t kFrame = 3;
  constexpr size_t kBack = 3;
  constexpr size_t kCode = 4;
  constexpr size_t kFile = 13;
  constexpr size_t kName = 14;
  const auto word = [](void* object, size_t place) { return static_cast<void**>(object)[place]; };
  void* frame = word(thread, kFrame);
  for (int count = 0; frame != nullptr && count < kMostScriptFrames;
       ++count, frame = word(frame, kBack)) {
    void* const code = word(frame, kCode);
    add_code(word(code, kFile), word(code, kName), line_of_(frame), stack);
  }
}

void PythonFrames::add_code(void* file, void* function, int line,
                            internal::ScriptStack& stack) const {
  FileName file_name;
  FunctionName function_name;
  write_text(file_name, file);
  write_text(function_name, function);
  stack.add({function_name.view(), file_name.view(), line});
}

}  // namespace tensan::checker
