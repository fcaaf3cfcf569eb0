#pragma once

#include <functional>

#include "tensan/diag/files/atomic_file.h"
#include "tensan/report/write/text.h"

namespace tensan::reporting {

// Calls `write` to fill the file. The caller must commit it. Throws Error.
void fill(internal::AtomicFile& file, const std::function<void(const Output&)>& write);

}  // namespace tensan::reporting
