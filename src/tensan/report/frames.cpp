#include "tensan/report/frames.h"

#include <fmt/core.h>

#include "tensan/report/read/scan.h"

namespace tensan::reporting {
namespace {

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

}  // namespace

bool is_in_libc(const Frame& frame) {
  if (starts_with_any(file_name(frame.module), {"libc.so", "libc-", "libpthread", "ld-linux"}))
    return true;
  // With debug information installed it has sources, which are relative to glibc's own tree.
  std::string_view file = frame.file;
  if (has(file, "/glibc-")) return true;
  if (!skip(file, "./")) skip(file, "../");
  return has(file, "sysdeps/") ||
         starts_with_any(file, {"csu/", "nptl/", "libio/", "stdio-common/", "malloc/malloc.c",
                                "stdlib/abort.c", "stdlib/exit.c", "assert/assert.c"});
}

bool is_runtime(const Frame& frame) {
  return starts_with_any(frame.function,
                         {"__asan", "__tsan", "__msan", "__lsan", "__ubsan", "__sanitizer",
                          "__interceptor", "___interceptor", "__cxa_", "__clang_call_terminate",
                          "__libc_", "__GI_", "__assert_fail", "fuzzer::", "std::"}) ||
         (frame.line == 0 && is_intercepted(before(frame.function, "("))) ||
         has_any(frame.file, {"/include/c++/", "/libsanitizer/", "/compiler-rt/", "/libstdc++-v3/",
                              "/bits/string_fortified.h", "tensan/engine/function.h",
                              "tensan/tensor/dtype.h", "tensan/preload/", "vg_replace_",
                              "hg_intercepts.c", "drd_pthread_intercepts.c"}) ||
         starts_with_any(
             file_name(frame.module),
             {"libasan.", "libtsan.", "libubsan.", "liblsan.", "libclang_rt.", "libstdc++.",
              "libc++.", "libc++abi.", "libgcc_s.", "libtensan_checker.", "vgpreload_"}) ||
         is_in_libc(frame);
}

bool is_installed(const Frame& frame) {
  const std::string& path = frame.file.empty() ? frame.module : frame.file;
  return path.starts_with('<') ||
         has_any(path, {"/lib/python", "/lib64/python", "/bin/python", "/libpython"});
}

bool is_entry_point(const Frame& frame) {
  const std::string_view name = base_name(frame.function);
  return is_any(name, {"main", "LLVMFuzzerTestOneInput", "TestBody"}) ||
         (name == "run_kernel" && frame.file.ends_with("tensan/ops/dispatch.cpp")) ||
         frame.file.ends_with("tensan/engine/invoke.h") ||
         frame.file.ends_with("tensan/engine/loop.cpp");
}

std::string_view base_name(std::string_view function) {
  if (function.starts_with("_ZZ")) return kCallOperator;  // A lambda that was not demangled.
  std::string_view name = before(before(function, " [clone "), " [with ");
  // Qualifiers, parameters, and then the template's arguments.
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

std::string location_of(const Frame& frame) {
  if (frame.file.empty())
    return frame.module.empty() ? "" : fmt::format("({}+{})", frame.module, frame.offset);
  return frame.line > 0 ? fmt::format("{}:{}", frame.file, frame.line) : frame.file;
}

std::string to_string(const Frame& frame) {
  std::string location = location_of(frame);
  if (frame.function.empty()) return location;
  return location.empty() ? frame.function : location + " in " + frame.function;
}

}  // namespace tensan::reporting
