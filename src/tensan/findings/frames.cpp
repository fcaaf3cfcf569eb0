#include "tensan/findings/frames.h"

#include <array>

#include "tensan/base/text/scan.h"

namespace tensan::internal {
namespace {

struct OwnSource {
  std::string_view folder;
  std::string_view file;  // Empty for the whole folder.
  SourceRole role;
};

constexpr std::array kOwnSources = {
#define TENSAN_FOLDER(folder, role) OwnSource{folder "/", "", SourceRole::role},
#define TENSAN_FORMER_FOLDER TENSAN_FOLDER
#define TENSAN_FILE(folder, file, role) OwnSource{folder "/", file, SourceRole::role},
#include "tensan/layout.def"
#undef TENSAN_FILE
#undef TENSAN_FORMER_FOLDER
#undef TENSAN_FOLDER
};

constexpr std::string_view kCallOperator = "operator()";

// Clang links its interceptors into the program, under the names of what they intercept.
bool is_intercepted(std::string_view name) {
  return starts_with_any(name, {"operator new", "operator delete", "pthread_"}) ||
         is_any(name, {"malloc",   "calloc",        "realloc",       "reallocarray",
                       "free",     "aligned_alloc", "memalign",      "posix_memalign",
                       "memcpy",   "memmove",       "memset",        "memcmp",
                       "memchr",   "bcmp",          "strlen",        "strnlen",
                       "strcpy",   "strncpy",       "strcat",        "strncat",
                       "strcmp",   "strncmp",       "strchr",        "strrchr",
                       "strstr",   "strdup",        "strndup",       "printf",
                       "fprintf",  "sprintf",       "snprintf",      "vprintf",
                       "vfprintf", "vsprintf",      "vsnprintf",     "puts",
                       "fputs",    "fread",         "fwrite",        "read",
                       "write",    "close",         "printf_common", "MemcmpInterceptorCommon",
                       "abort",    "raise",         "gsignal",       "_start"});
}

// Removes the bracketed text at the end, if it ends with `close`.
bool drop_brackets(std::string_view& text, char open, char close) {
  if (!text.ends_with(close)) return false;
  int depth = 0;
  take_last_while(text, [&](char letter) {
    depth += letter == close ? 1 : (letter == open ? -1 : 0);
    return depth > 0;
  });
  text.remove_suffix(std::min<size_t>(1, text.size()));
  return true;
}

bool is_installed_path(std::string_view path) {
  return path.starts_with('<') ||
         has_any(path, {"/lib/python", "/lib64/python", "/bin/python", "/libpython"});
}

// Code that is compiled into the program's own module but is not the program's: a sanitizer's
// runtime, the C++ library's headers, or tensan's glue.
bool is_glue(const FrameView& frame) {
  return starts_with_any(frame.function,
                         {"__asan", "__tsan", "__msan", "__lsan", "__ubsan", "__sanitizer",
                          "__interceptor", "___interceptor", "__clang_call_terminate"}) ||
         has(frame.file, "/include/c++/") || role_of(frame.file) == SourceRole::kGlue;
}

}  // namespace

// The most specific entry wins: one for the file itself, or else the deepest folder.
SourceRole role_of(std::string_view path) {
  const auto depth = [](const OwnSource& source) {
    return source.file.empty() ? source.folder.size() : SIZE_MAX;
  };
  const OwnSource* best = nullptr;
  for (std::string_view rest = path; !(rest = after(rest, "tensan/")).empty();) {
    for (const OwnSource& source : kOwnSources) {
      const bool matches = rest.starts_with(source.folder) &&
                           (source.file.empty() || source.file == file_name(rest));
      if (matches && (best == nullptr || depth(source) > depth(*best))) best = &source;
    }
  }
  return best != nullptr ? best->role : SourceRole::kOrdinary;
}

bool is_in_libc(const FrameView& frame) {
  if (starts_with_any(file_name(frame.module), {"libc.so", "libc-", "libpthread", "ld-linux"}))
    return true;
  // With debug information installed, glibc's frames have source paths, relative to its own tree.
  std::string_view file = frame.file;
  if (has(file, "/glibc-")) return true;
  if (!skip(file, "./")) skip(file, "../");
  return has(file, "sysdeps/") ||
         starts_with_any(file, {"csu/", "nptl/", "libio/", "stdio-common/", "malloc/malloc.c",
                                "stdlib/abort.c", "stdlib/exit.c", "assert/assert.c"});
}

bool is_runtime(const FrameView& frame) {
  return is_glue(frame) ||
         starts_with_any(frame.function,
                         {"__cxa_", "__libc_", "__GI_", "__assert_fail", "fuzzer::", "std::"}) ||
         (frame.line == 0 && is_intercepted(before(frame.function, "("))) ||
         has_any(frame.file,
                 {"/libsanitizer/", "/compiler-rt/", "/libstdc++-v3/", "/bits/string_fortified.h",
                  "vg_replace_", "hg_intercepts.c", "drd_pthread_intercepts.c"}) ||
         starts_with_any(
             file_name(frame.module),
             {"libasan.", "libtsan.", "libubsan.", "liblsan.", "libclang_rt.", "libstdc++.",
              "libc++.", "libc++abi.", "libgcc_s.", "libtensan_checker.", "vgpreload_"}) ||
         is_in_libc(frame);
}

bool is_machinery(const FrameView& frame) {
  const SourceRole role = role_of(frame.file);
  return role == SourceRole::kMachinery || role == SourceRole::kRunsTasks || is_glue(frame);
}

bool is_installed(const FrameView& frame) {
  return is_installed_path(frame.file.empty() ? frame.module : frame.file);
}

bool is_in_interpreter(const FrameView& frame) {
  return starts_with_any(file_name(frame.module), {"python", "libpython"});
}

bool is_in_thread_wrapper(const FrameView& frame) { return has(frame.file, "/bits/gthr-"); }

bool has_own_source(const FrameView& frame) {
  return frame.line > 0 && !is_runtime(frame) && !is_installed(frame);
}

bool is_in_installed_module(const FrameView& frame) { return is_installed_path(frame.module); }

bool is_entry_point(const FrameView& frame) {
  const std::string_view name = base_name(frame.function);
  const SourceRole role = role_of(frame.file);
  return is_any(name, {"main", "LLVMFuzzerTestOneInput", "TestBody"}) ||
         role == SourceRole::kRunsTasks ||
         (role == SourceRole::kRunsKernels && name == "run_kernel");
}

std::string_view base_name(std::string_view function) {
  if (function.starts_with("_ZZ")) return kCallOperator;  // A lambda that was not demangled.
  std::string_view name = before(before(function, " [clone "), " [with ");
  // Strip the qualifiers and parameters here, and the template arguments below.
  std::string_view rest = name.substr(0, name.rfind(')') == name.npos ? 0 : name.rfind(')') + 1);
  if (!has(name.substr(rest.size()), "::") && !has(name.substr(rest.size()), ">") &&
      drop_brackets(rest, '(', ')')) {
    name = rest;
  }
  if (const size_t place = name.rfind("operator"); place != name.npos) {
    const std::string_view symbol = name.substr(place + std::string_view("operator").size());
    if (symbol.empty() || (symbol.starts_with("()") && !has(symbol, "::"))) return kCallOperator;
    if (!is_word_part(symbol[0]) && !has(symbol, "::")) return name.substr(place);
  }
  if (name.starts_with('<')) return name;  // Python's "<module>".
  drop_brackets(name, '<', '>');
  drop_brackets(name, '[', ']');
  name = take_last_while(name, [](char letter) { return letter != ':' && letter != ' '; });
  // The optimiser's copies of a C function are called "f.part.0" and the like.
  if (name.size() > 1) name = name.substr(0, name.find('.', 1));
  return name == "__invoke" || name == "_FUN" ? kCallOperator : name;
}

}  // namespace tensan::internal
