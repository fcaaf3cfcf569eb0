#pragma once

#include <functional>

#include "tensan/diag/files/atomic_file.h"
#include "tensan/report/write/text.h"

namespace tensan::reporting {

// Has `write` fill the file, and leaves it to be committed. Throws Error.
void fill(internal::AtomicFile& file, const std::function<void(const Output&)>& write);

}  // namespace tensan::reporting
