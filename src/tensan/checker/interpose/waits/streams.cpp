#include "tensan/checker/interpose/waits/streams.h"

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <utility>

#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/runtime/slot_writer.h"
#include "tensan/checker/interpose/runtime/stack_walk.h"
#include "tensan/checker/interpose/runtime/unsafe_handler.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int __vfprintf_chk(FILE*, int, const char*, va_list);

namespace tensan::checker {
namespace {

constinit thread_local FILE* stream_in_use = nullptr;

// Returns false if no earlier call is on the stack, because something has jumped out of it.
[[gnu::noinline]] bool examine_second_use(uintptr_t caller) {
  const Module own = Module::own();
  bool is_past_caller = false;
  bool is_past_signal = false;
  bool is_in_library = false;
  bool has_found_outer = false;
  walk_stack([&](const WalkedFrame& frame) {
    is_past_signal = is_past_signal || (is_past_caller && frame.was_interrupted);
    has_found_outer = is_in_library && !frame.was_interrupted && own.contains(frame.function);
    is_in_library = is_past_signal && is_c_library(Module(frame.function));
    is_past_caller = is_past_caller || frame.instruction == caller;
    return !has_found_outer;
  });
  if (has_found_outer &&
      report_unsafe_handler("writes to a stream, and it has interrupted a write to the same stream",
                            caller)) {
    halt_if_asked(internal::kUnsafeHandler);
  }
  return has_found_outer;
}

// It has no destructor to run, since cancellation unwinds it with another unwinder.
template <class Call>
[[gnu::always_inline]] inline auto use_stream(FILE* stream, const Call& call) {
  FILE* outer = std::exchange(stream_in_use, stream);
  if (outer == stream && stream != nullptr &&
      !examine_second_use(address_of(__builtin_return_address(0)))) {
    outer = nullptr;
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const auto result = call();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  stream_in_use = outer;
  return result;
}

#define TENSAN_WRAP(function, stream, parameters, call) \
  auto wrapped_##function parameters {                  \
    return use_stream(stream, [&] { return call; });    \
  }
#define TENSAN_WRAP_VARIADIC(function, stream, parameters, call) \
  int wrapped_##function parameters {                            \
    va_list list;                                                \
    va_start(list, format);                                      \
    const int result = use_stream(stream, [&] { return call; }); \
    va_end(list);                                                \
    return result;                                               \
  }

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
// NOLINTBEGIN(cert-dcl50-cpp,clang-analyzer-valist.Uninitialized)
TENSAN_WRAP(fflush, file, (FILE * file), fflush(file))
TENSAN_WRAP(fputc, file, (int letter, FILE* file), fputc(letter, file))
TENSAN_WRAP(fputs, file, (const char* text, FILE* file), fputs(text, file))
TENSAN_WRAP(fwrite, file, (const void* data, size_t size, size_t count, FILE* file),
            fwrite(data, size, count, file))
TENSAN_WRAP(puts, stdout, (const char* text), puts(text))
TENSAN_WRAP(vfprintf, file, (FILE * file, const char* format, va_list list),
            vfprintf(file, format, list))
TENSAN_WRAP(vfprintf_chk, file, (FILE * file, int flag, const char* format, va_list list),
            __vfprintf_chk(file, flag, format, list))
TENSAN_WRAP_VARIADIC(printf, stdout, (const char* format, ...), vfprintf(stdout, format, list))
TENSAN_WRAP_VARIADIC(printf_chk, stdout, (int flag, const char* format, ...),
                     __vfprintf_chk(stdout, flag, format, list))
TENSAN_WRAP_VARIADIC(fprintf, file, (FILE * file, const char* format, ...),
                     vfprintf(file, format, list))
TENSAN_WRAP_VARIADIC(fprintf_chk, file, (FILE * file, int flag, const char* format, ...),
                     __vfprintf_chk(file, flag, format, list))
// NOLINTEND(cert-dcl50-cpp,clang-analyzer-valist.Uninitialized)
#pragma GCC diagnostic pop

struct Wrapper {
  template <class Function>
  Wrapper(std::string_view its_name, Function* wrapper)
      : name(its_name), function(reinterpret_cast<void*>(wrapper)) {}

  std::string_view name;
  void* function;
};

auto all_wrappers() {
  return std::to_array<Wrapper>({
      {"__fprintf_chk", wrapped_fprintf_chk},
      {"__printf_chk", wrapped_printf_chk},
      {"__vfprintf_chk", wrapped_vfprintf_chk},
      {"fflush", wrapped_fflush},
      {"fprintf", wrapped_fprintf},
      {"fputc", wrapped_fputc},
      {"fputs", wrapped_fputs},
      {"fwrite", wrapped_fwrite},
      {"printf", wrapped_printf},
      {"putc", wrapped_fputc},
      {"puts", wrapped_puts},
      {"vfprintf", wrapped_vfprintf},
  });
}

// Once any other module defines one of these functions, we cannot tell which an unbound call means.
bool has_rival(std::span<const Wrapper> wrappers) {
  constinit static std::atomic<bool> is_found{false};
  constinit static std::atomic<const link_map*> last_seen{nullptr};
  const link_map* last = _r_debug.r_map;
  while (last->l_next != nullptr) last = last->l_next;
  if (last_seen.exchange(last) == last) return is_found;
  for (const link_map* map = last; map != nullptr && !is_found; map = map->l_prev) {
    const Module module(map->l_ld);
    const auto is_defined = [&](const Wrapper& each) { return module.find(each.name) != nullptr; };
    is_found = module && !is_c_library(module) && std::ranges::any_of(wrappers, is_defined);
  }
  return is_found;
}

}  // namespace

void watch_stream_calls(const Module& module) {
  const auto wrappers = all_wrappers();
  if (!checks.hangs || has_rival(wrappers)) return;
  SlotWriter writer;
  module.for_each_reference([&](const Module::Reference& reference) {
    if (!reference.is_import || !reference.is_for_calls) return;
    const auto found = std::ranges::find(wrappers, reference.name, &Wrapper::name);
    const void* const target = *reference.slot;
    if (found != wrappers.end() && (module.contains(target) || is_c_library(Module(target))))
      writer.write(reference.slot, found->function);
  });
}

}  // namespace tensan::checker
