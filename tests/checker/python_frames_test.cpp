#include "tensan/checker/core/python_frames.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "tensan/checker/core/script_store.h"
#include "tests/support/failing_calls.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

struct ModelFrame {
  std::u32string file;
  std::u32string function;
  int line;
};
using ModelStack = std::vector<ModelFrame>;  // Innermost first.

struct Letter {
  char32_t code;
  const char* utf8;
  const char* in_dump;
};
constexpr std::array<Letter, 7> kLetters = {{{U'a', "a", "a"},
                                             {U'/', "/", "/"},
                                             {U' ', " ", " "},
                                             {U'"', "\"", "\""},
                                             {0xe9, "\xc3\xa9", "\\xe9"},
                                             {0x4e2d, "\xe4\xb8\xad", "\\u4e2d"},
                                             {0x1f600, "\xf0\x9f\x98\x80", "\\U0001f600"}}};

std::string spell(const std::u32string& text, const char* Letter::* form) {
  std::string result;
  for (const char32_t code : text)
    result += *std::ranges::find(kLetters, code, &Letter::code).*form;
  return result;
}

ModelStack any_script(test::Random& random) {
  const auto any_text = [&] {
    std::u32string text(1 + random.below(6), 0);
    for (char32_t& code : text) code = kLetters[random.below(kLetters.size())].code;
    return text;
  };
  ModelStack stack(random.below(internal::ScriptStack::kMaxFrames + 8));
  for (ModelFrame& frame : stack)
    frame = {any_text(), any_text(), 1 + static_cast<int>(random.below(9999))};
  return stack;
}

// Stands in for CPython: what it exports, and the objects that it keeps for a thread.
class FakePython {
 public:
  using Object = std::array<const void*, 24>;
  using Places = std::array<size_t, 9>;
  static constexpr size_t kLineWord = 23;

  // Fakes faulthandler's dump function. Its `thread` argument points at the ModelStack.
  void* with_dump(ModelStack& stack) {
    exports_ = {{"_Py_DumpTraceback", function(+[](int fd, void* thread) {
                   std::string text = "Stack (most recent call first):\n";
                   for (const ModelFrame& frame : *static_cast<ModelStack*>(thread)) {
                     text += fmt::format("  File \"{}\", line {} in {}\n",
                                         spell(frame.file, &Letter::in_dump), frame.line,
                                         spell(frame.function, &Letter::in_dump));
                   }
                   internal::write_to_file(fd, text);
                 })}};
    return &stack;
  }

  void* with_frame_objects(const ModelStack& stack, bool is_310 = false) {
    export_strings("PyFrame_GetLineNumber");
    exports_.insert({{"PyCode_NewWithPosOnlyArgs", this}, {"PyCode_Type", &code_type_}});
    if (is_310) exports_["Py_NewRef"] = this;
    return link(stack, {1, 22, 3, 3, 4, is_310 ? 12U : 13U, 13, 14, 1});
  }

  // 3.11 and 3.12, where a thread reaches its frames through a _PyCFrame.
  void* with_c_frame(const ModelStack& stack, bool is_312) {
    constexpr size_t kCurrent = 7;
    export_strings(is_312 ? "PyUnstable_InterpreterFrame_GetLine" : "unused");
    exports_["PyCode_Addr2Line"] = function(+[](void* /*code*/, int offset) { return offset; });
    export_version(is_312 ? 0x030c01f0 : 0x030b09f0);
    void* const thread = is_312
                             ? link(stack, {1, 17, kCurrent, 1, 0, 7, 14, 15, 1}, Entries::kOwned)
                             : link(stack, {1, 19, kCurrent, 6, 4, 7, 14, 15, 1});
    const void*& current = (*static_cast<Object*>(thread))[kCurrent];
    Object& c_frame = objects_.emplace_back();
    c_frame[is_312 ? 0 : 1] = std::exchange(current, &c_frame);
    return thread;
  }

  // From 3.13. `places` says where _Py_DebugOffsets has each member of Words.
  void* with_debug_offsets(const ModelStack& stack, unsigned long version, const Places& places) {
    export_strings("PyUnstable_InterpreterFrame_GetLine");
    exports_["PyCode_NewWithPosOnlyArgs"] = this;
    exports_["PyFrame_GetLineNumber"] = exports_["PyUnstable_InterpreterFrame_GetLine"];
    export_version(version);
    exports_["_PyRuntime"] = &offsets_;
    for (size_t i = 0; i < places.size(); ++i) offsets_[places[i]] = (i + 1) * sizeof(void*);
    return link(stack, {1, 2, 3, 4, 5, 6, 7, 8, 9}, Entries::kWithoutCode);
  }

  // The list of threads has another before the one with the stack, which has kHandle.
  static constexpr pthread_t kHandle = 0x7f0000001000;
  void* first_thread() { return &objects_.front(); }

  // Where an instruction is, as 3.11 has it. Each line has one byte of code.
  static uintptr_t position_of(const void* code, int line) {
    return internal::address_of(code) + 184 + static_cast<uintptr_t>(line);
  }

  std::map<std::string_view, void*>& exports() { return exports_; }

  PythonFrames reader() const {
    return PythonFrames([&](std::string_view name) {
      const auto found = exports_.find(name);
      return found != exports_.end() ? found->second : nullptr;
    });
  }

 private:
  struct Words {
    size_t next_thread, handle, current, previous, code, position, file, function, type;
  };

  // Where native code calls Python, 3.12 has a frame that C owns. Newer versions have one whose
  // "code" is another object, and also tag the references to code.
  enum class Entries : uint8_t { kNone, kOwned, kWithoutCode };

  void export_version(unsigned long version) {
    version_ = version;
    exports_.insert({{"Py_Version", &version_}, {"PyCode_Type", &code_type_}});
  }

  template <class Function>
  static void* function(Function* pointer) {
    return reinterpret_cast<void*>(pointer);
  }

  void export_strings(std::string_view line_function) {
    exports_ = {{"PyUnicode_GetLength", function(+[](void* text) -> ssize_t {
                   return std::ssize(*static_cast<std::u32string*>(text));
                 })},
                {"PyUnicode_ReadChar", function(+[](void* text, ssize_t index) -> uint32_t {
                   return static_cast<std::u32string*>(text)->at(static_cast<size_t>(index));
                 })},
                {line_function, function(+[](void* frame) {
                   return *static_cast<const int*>((*static_cast<Object*>(frame))[kLineWord]);
                 })}};
  }

  void* link(const ModelStack& stack, const Words& words, Entries entries = Entries::kNone) {
    const bool has_entry_frames = entries == Entries::kWithoutCode;
    Object& other_thread = objects_.emplace_back();
    Object& thread = objects_.emplace_back();
    other_thread[words.next_thread] = &thread;
    thread[words.handle] = internal::pointer_to(kHandle);
    const void** next = &thread[words.current];
    const auto add_frame = [&](const void* code) -> Object& {
      Object& frame = objects_.emplace_back();
      frame[words.code] = code;
      *std::exchange(next, &frame[words.previous]) = &frame;
      return frame;
    };
    for (const ModelFrame& each : stack) {
      if (has_entry_frames && each.line % 3 == 0) add_frame(&objects_.emplace_back());
      if (has_entry_frames && each.line % 5 == 0) add_frame(nullptr);
      Object& code = objects_.emplace_back();
      code[words.file] = &each.file;
      code[words.function] = &each.function;
      code[words.type] = &code_type_;
      const int tag = has_entry_frames ? each.line % 4 : 0;
      const auto add_line = [&]() -> Object& {
        Object& frame = add_frame(reinterpret_cast<const char*>(&code) + tag);
        frame[kLineWord] = &each.line;
        frame[words.position] = internal::pointer_to(position_of(&code, each.line));
        return frame;
      };
      add_line();
      if (entries == Entries::kOwned) reinterpret_cast<char*>(&add_line())[70] = 3;
    }
    return &thread;
  }

  std::map<std::string_view, void*> exports_;
  std::deque<Object> objects_;
  std::array<uint64_t, 64> offsets_ = {};
  unsigned long version_ = 0;
  uint64_t code_type_ = 0;
};

void expect_to_start_with(const ModelStack& model, const internal::ScriptStack& read) {
  for (size_t i = 0; const internal::FrameView& frame : read.frames()) {
    EXPECT_EQ(frame.file, spell(model[i].file, &Letter::utf8));
    EXPECT_EQ(frame.function, spell(model[i].function, &Letter::utf8));
    EXPECT_EQ(frame.line, model[i++].line);
  }
}

template <class Install>
void expect_to_read_any_stack(const Install& install) {
  test::for_each_seed(100, [&](test::Random& random) {
    ModelStack model = any_script(random);
    FakePython python;
    void* const thread = install(python, model);
    const auto read = std::make_unique<internal::ScriptStack>();
    python.reader().read(thread, *read);
    ASSERT_EQ(read->frames().size(), std::min(model.size(), internal::ScriptStack::kMaxFrames));
    expect_to_start_with(model, *read);
    if (python.exports().contains("_Py_DumpTraceback")) return;

    const PythonFrames reader = python.reader();
    EXPECT_EQ(reader.find_thread(python.first_thread(), FakePython::kHandle), thread);
    EXPECT_EQ(reader.find_thread(python.first_thread(), FakePython::kHandle + 1), nullptr);
    reader.walk(thread, SIZE_MAX, [&](const PythonFrames::Frame& frame) {
      EXPECT_EQ(frame.position, FakePython::position_of(frame.code, reader.line_of(frame)));
    });
  });
}

TEST(PythonFrames, ReadsTheInterpretersOwnDump) {
  expect_to_read_any_stack(
      [](FakePython& python, ModelStack& stack) { return python.with_dump(stack); });
}

TEST(PythonFrames, WalksFrameObjects) {
  for (const bool is_310 : {false, true}) {
    expect_to_read_any_stack([&](FakePython& python, ModelStack& stack) {
      return python.with_frame_objects(stack, is_310);
    });
  }
}

TEST(PythonFrames, WalksFromACFrame) {
  for (const bool is_312 : {false, true}) {
    expect_to_read_any_stack(
        [&](FakePython& python, ModelStack& stack) { return python.with_c_frame(stack, is_312); });
  }
}

TEST(ScriptStore, KeepsEachStackOnceAndAfterItsFramesAreGone) {
  test::for_each_seed(20, [](test::Random& random) {
    const auto store = std::make_unique<ScriptStore>();
    const ModelStack model = any_script(random);
    StackId id = 0;
    {
      FakePython python;
      void* const thread = python.with_frame_objects(model);
      id = store->keep(python.reader(), thread);
      EXPECT_EQ(store->keep(python.reader(), thread), id);
    }
    const auto read = std::make_unique<internal::ScriptStack>();
    store->read(id, *read);
    ASSERT_EQ(read->frames().size(), std::min(model.size(), ScriptStore::kMostFrames));
    expect_to_start_with(model, *read);
  });
}

TEST(ScriptStore, ThreadsTellEveryLineOfOneFunctionApart) {
  constexpr int kLines = 3000;
  constexpr size_t kCurrentWord = 3;
  constexpr size_t kPositionWord = 13;
  const auto store = std::make_unique<ScriptStore>();
  const ModelStack model = {{U"a", U"a", 1}};
  FakePython python;
  const auto& shared_thread = *static_cast<FakePython::Object*>(python.with_frame_objects(model));
  const PythonFrames reader = python.reader();
  test::on_threads(3, [&](size_t /*number*/) {
    FakePython::Object frame = *static_cast<const FakePython::Object*>(shared_thread[kCurrentWord]);
    FakePython::Object thread = {};
    thread[kCurrentWord] = &frame;
    const auto read = std::make_unique<internal::ScriptStack>();
    for (int line = 0; line < kLines; ++line) {
      frame[FakePython::kLineWord] = &line;
      frame[kPositionWord] = internal::pointer_to(static_cast<uintptr_t>(line));
      read->assign({});
      store->read(store->keep(reader, &thread), *read);
      ASSERT_EQ(read->frames().size(), line > 0 ? 1 : 0);
      for (const internal::FrameView& kept : read->frames()) ASSERT_EQ(kept.line, line);
    }
  });
}

TEST(ScriptStore, NewCodeAtAnOldAddressIsNotTakenForTheOld) {
  const auto store = std::make_unique<ScriptStore>();
  ModelStack model = {{U"a", U"a", 1}};
  FakePython python;
  void* const thread = python.with_frame_objects(model);
  for (const std::u32string_view file : {U"a", U"a/a"}) {
    model[0].file = file;
    const auto read = std::make_unique<internal::ScriptStack>();
    store->read(store->keep(python.reader(), thread), *read);
    ASSERT_EQ(read->frames().size(), 1);
    expect_to_start_with(model, *read);
  }
}

constexpr FakePython::Places kPlacesIn313 = {21, 24, 23, 29, 30, 31, 35, 36, 45};

TEST(PythonFrames, WalksByTheOffsetsForDebuggers) {
  expect_to_read_any_stack([](FakePython& python, ModelStack& stack) {
    return python.with_debug_offsets(stack, 0x030d02f0, kPlacesIn313);
  });
  expect_to_read_any_stack([](FakePython& python, ModelStack& stack) {
    return python.with_debug_offsets(stack, 0x030e00f0, {24, 27, 26, 32, 33, 34, 40, 41, 51});
  });
  expect_to_read_any_stack([](FakePython& python, ModelStack& stack) {
    return python.with_debug_offsets(stack, 0x030f00f0, {24, 30, 26, 40, 41, 42, 48, 49, 59});
  });
}

// One "file|line|function;" for each frame.
std::string frames_of(const FakePython& python, void* thread) {
  const auto read = std::make_unique<internal::ScriptStack>();
  python.reader().read(thread, *read);
  std::string text;
  for (const internal::FrameView& frame : read->frames())
    text += fmt::format("{}|{}|{};", frame.file, frame.line, frame.function);
  return text;
}

TEST(PythonFrames, LeavesOutCodeThatHasNoLine) {
  const ModelStack model = {{U"a", U"a", 0}, {U"a", U"a", -1}, {U"/", U"a", 1}};
  for (const bool is_312 : {false, true}) {
    FakePython python;
    EXPECT_EQ(frames_of(python, python.with_c_frame(model, is_312)), "/|1|a;");
  }
}

TEST(PythonFrames, DoesNotGuessAtAnUnknownVersion) {
  const ModelStack model = {{U"a", U"a", 1}};
  for (const unsigned long version : {0x031000f0UL, 0x036300f0UL}) {
    FakePython python;
    EXPECT_EQ(frames_of(python, python.with_debug_offsets(model, version, kPlacesIn313)), "");
  }
}

TEST(PythonFrames, ReadsNothingIfTheInterpreterLacksAnExport) {
  const ModelStack model = {{U"a", U"a", 1}};
  for (const char* name : {"PyUnicode_GetLength", "PyUnicode_ReadChar", "PyFrame_GetLineNumber",
                           "PyCode_NewWithPosOnlyArgs"}) {
    FakePython python;
    void* const thread = python.with_frame_objects(model);
    python.exports().erase(name);
    EXPECT_EQ(frames_of(python, thread), "") << name;
  }
  for (const char* name :
       {"Py_Version", "_PyRuntime", "PyCode_Type", "PyUnstable_InterpreterFrame_GetLine"}) {
    FakePython python;
    void* const thread = python.with_debug_offsets(model, 0x030d02f0, kPlacesIn313);
    python.exports().erase("PyFrame_GetLineNumber");
    python.exports().erase(name);
    EXPECT_EQ(frames_of(python, thread), "") << name;
  }
}

// Reads a dump that consists of `text`.
std::string parse_dump(std::string text) {
  FakePython python;
  python.exports()["PyUnstable_DumpTraceback"] = reinterpret_cast<void*>(+[](int fd, void* dump) {
    ASSERT_GE(fd, 0);
    internal::write_to_file(fd, *static_cast<std::string*>(dump));
  });
  return frames_of(python, &text);
}

TEST(PythonFrames, TakesOnlyWholeFramesFromADump) {
  const std::initializer_list<std::pair<const char*, const char*>> cases = {
      {"", ""},
      {"  File \"a\", line 1 in f\n  File \"b\", line 2 in cut_sho", "a|1|f;"},
      {"  File \"\", line 12 in \n", "|12|;"},
      {"  File \"a\", line ??? in f\n", "a|0|f;"},
      {"  File \"a in b\", line 1 in c\", line 2 in f\n", "a in b\", line 1 in c|2|f;"},
      {"  File ???, line 1 in f\n", ""},
      {"  File \", line 1 in f\n", ""},
      {"  File \"a\", line 1\n", ""},
      {"  Frame \"a\", line 1 in f\n", ""},
      {"  ...\n", ""}};
  for (const auto& [dump, frames] : cases) EXPECT_EQ(parse_dump(dump), frames) << dump;
}

TEST(PythonFrames, KeepsABackslashThatStartsNoEscape) {
  for (const std::string name : {"\\", "\\x", "\\x4", "\\x4g", "\\n41", "\\u004", "ax41", "\\\\"})
    EXPECT_EQ(parse_dump("  File \"a\", line 1 in " + name + "\n"), "a|1|" + name + ";");
  EXPECT_EQ(parse_dump("  File \"\\x410\", line 1 in \\x41\n"), "A0|1|A;");
}

TEST(PythonFrames, ReadsNothingIfTheDumpCannotBeStored) {
  for (const char* call : {"memfd_create", "pread"}) {
    const test::FailingCalls failing(call, {.error = EIO});
    EXPECT_EQ(parse_dump("  File \"a\", line 1 in f\n"), "") << call;
  }
}

}  // namespace
}  // namespace tensan::checker
