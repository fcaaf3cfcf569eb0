#include "tensan/checker/core/python_frames.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <tuple>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"
#include "tensan/base/text/unicode.h"

namespace tensan::checker {
namespace {

constexpr size_t kMostScriptFrames = 100;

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

// Up to 3.12 the offsets are those of the headers. From 3.13 the interpreter lists them for
// debuggers, in _Py_DebugOffsets, and the numbers here are places in that list.
std::optional<PythonFrames::Layout> PythonFrames::find_layout(
    const std::function<void*(std::string_view)>& find) {
  const auto* const version = static_cast<const unsigned long*>(find("Py_Version"));
  if (version == nullptr) {
    // Py_Version came with 3.11, Py_NewRef with 3.10, and positional-only arguments with 3.8.
    if (find("PyCode_NewWithPosOnlyArgs") == nullptr) return std::nullopt;
    return Layout{8, 176, 24, 24, 32, find("Py_NewRef") != nullptr ? 96U : 104U, 104, 112};
  }
  const auto listed = [&](const std::array<size_t, 9>& places) -> std::optional<Layout> {
    const auto* const list = static_cast<const uint64_t*>(find("_PyRuntime"));
    if (list == nullptr) return std::nullopt;
    return std::apply([&](auto... place) { return Layout{list[place]...}; }, places);
  };
  switch (*version >> 16) {
    case 0x030b: return Layout{8, 152, 56, 48, 32, 56, 112, 120, 8, /*frame_in_c_frame=*/8};
    case 0x030c: return Layout{8, 136, 56, 8, 0, 56, 112, 120, 8, 0, /*owner=*/70};
    case 0x030d: return listed({21, 24, 23, 29, 30, 31, 35, 36, 45});
    case 0x030e: return listed({24, 27, 26, 32, 33, 34, 40, 41, 51});
    case 0x030f: return listed({24, 30, 26, 40, 41, 42, 48, 49, 59});
    default: return std::nullopt;
  }
}

PythonFrames::PythonFrames(const std::function<void*(std::string_view)>& find)
    : code_type_(find("PyCode_Type")) {
  const auto bind = [&]<class Function>(std::string_view name, Function*& function) {
    function = reinterpret_cast<Function*>(find(name));
    return function != nullptr;
  };
  if (!bind("_Py_DumpTraceback", dump_)) bind("PyUnstable_DumpTraceback", dump_);
  const bool has_lines = find("Py_Version") == nullptr
                             ? bind("PyFrame_GetLineNumber", line_of_frame_)
                             : bind("PyUnstable_InterpreterFrame_GetLine", line_of_frame_) ||
                                   bind("PyCode_Addr2Line", line_of_offset_);
  if (has_lines && code_type_ != nullptr && bind("PyUnicode_GetLength", length_of_) &&
      bind("PyUnicode_ReadChar", letter_of_)) {
    layout_ = find_layout(find);
  }
}

void PythonFrames::read(void* thread, internal::ScriptStack& stack) const {
  if (dump_ != nullptr) return read_dump(thread, stack);
  walk(thread, kMostScriptFrames, [&](const Frame& frame) {
    if (line_of(frame) == 0) return;  // The interpreter has made this code up.
    FileName file;
    FunctionName function;
    write_file(file, frame);
    write_function(function, frame);
    stack.add({function.view(), file.view(), line_of(frame)});
  });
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

int PythonFrames::line_of(const Frame& frame) const {
  constexpr uintptr_t kFirstInstructionIn311 = 184;
  if (line_of_frame_ != nullptr) return std::max(0, line_of_frame_(frame.object));
  const auto offset =
      static_cast<intptr_t>(frame.position) -
      static_cast<intptr_t>(internal::address_of(frame.code) + kFirstInstructionIn311);
  return std::max(0, line_of_offset_(frame.code, static_cast<int>(offset)));
}

void PythonFrames::write_text(internal::Writer& out, void* text) const {
  for (ssize_t i = 0; i < length_of_(text); ++i) write_utf8(out, letter_of_(text, i));
}

void PythonFrames::write_file(internal::Writer& out, const Frame& frame) const {
  write_text(out, frame.file);
}

void PythonFrames::write_function(internal::Writer& out, const Frame& frame) const {
  if (layout_) write_text(out, field(frame.code, layout_->function));
}

void* PythonFrames::find_thread(void* first, pthread_t handle) const {
  constexpr int kMostThreads = 100000;  // Ends the search if the list is changing.
  void* thread = first;
  for (int count = 0; layout_ && thread != nullptr && count < kMostThreads; ++count) {
    if (word(thread, layout_->thread_handle) == handle) return thread;
    thread = field(thread, layout_->next_thread);
  }
  return nullptr;
}

}  // namespace tensan::checker
