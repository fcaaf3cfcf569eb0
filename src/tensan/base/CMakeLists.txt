# Both lists become part of tensan::diag.

tensan_add_shared_sources(base
  arch/aarch64.cpp arch/x86_64.cpp
  assert.cpp descriptor.cpp memory.cpp
  sanitizers/asan.cpp sanitizers/tsan.cpp
  sync/fork_gate.cpp sync/owner_lock.cpp
  system/blocked_call.cpp system/clock.cpp system/module.cpp system/subprocess.cpp
  system/thread.cpp
  text/json_writer.cpp text/text.cpp text/unicode.cpp text/writer.cpp)

# Compiled apart, so that a test can see from the symbols that nothing else makes a system call.
tensan_add_shared_sources(sys sys.cpp)

# Not part of the checker, which must not delay a fork and starts no process but the symbolizer.
tensan_add_shared_sources(base_for_libraries
  sync/fork.cpp sync/mutex.cpp system/process.cpp system/process_tree.cpp)
