// A library for the tests to load. They know its line numbers.

namespace plugin {

[[gnu::always_inline]] inline void inlined(void (*callback)()) { callback(); }

[[gnu::noinline]] void outlined(void (*callback)()) {
  inlined(callback);
  asm volatile("");
}

}  // namespace plugin

extern "C" [[gnu::visibility("default")]] void call_back(void (*callback)()) {
  plugin::outlined(callback);
  asm volatile("");
}

// Stands in for the checker's library, which gives a linked program its launcher.
extern "C" {
[[gnu::visibility("default")]] const void* offered_launcher = nullptr;
[[gnu::visibility("default")]] const void* tensan_launcher_v1() { return offered_launcher; }
}
