// A mapping is released by a task that comes before the one that reads it.

#include <sys/mman.h>

#include "sanitizers/specimens/specimen.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/engine/engine.h"

void run_specimen(bool faulty) {
  // So large that whatever is mapped next, at its far end, leaves its start alone.
  constexpr size_t kBytes = size_t{1} << 30;
  tensan::install_crash_handler();
  tensan::Engine& engine = tensan::default_engine();
  const tensan::Var file = engine.new_var({.name = "file"});
  void* bytes = mmap(nullptr, kBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  const auto release = [&] {
    engine.push({.name = "release", .writes = {file}}, [bytes] { munmap(bytes, kBytes); });
  };
  if (faulty) release();
  engine.push({.name = "decode", .reads = {file}}, [bytes] { opaque(*static_cast<char*>(bytes)); });
  if (!faulty) release();
  engine.wait_all();
}
