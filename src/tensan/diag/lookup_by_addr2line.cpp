// with_symbols for the checker and the wheel, which must do without libdw.

#include <unistd.h>

#include <new>

#include "tensan/base/memory.h"
#include "tensan/diag/output/output.h"
#include "tensan/diag/symbols/addr2line.h"
#include "tensan/diag/symbols/lookup.h"

namespace tensan::internal {

void with_symbols(std::span<const StackView> stacks, void (*use)(const Symbols&, const void*),
                  const void* context) {
  void* const memory = map_zeros(sizeof(Addr2lineSymbols));
  if (memory == nullptr)
    return FileWriter(STDERR_FILENO).write("tensan: no memory for the rest of the report\n");
  auto* const symbols = new (memory) Addr2lineSymbols;
  symbols->load(stacks, report_settings().search_path);
  use(*symbols, context);
  unmap(memory, sizeof(Addr2lineSymbols));
}

}  // namespace tensan::internal
