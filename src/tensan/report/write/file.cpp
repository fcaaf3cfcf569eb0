#include "tensan/report/write/file.h"

#include <span>

namespace tensan::reporting {

void fill(internal::AtomicFile& file, const std::function<void(const Output&)>& write) {
  write([&](std::string_view text) { file.write(std::as_bytes(std::span(text))); });
  file.sync();
  file.close();
}

}  // namespace tensan::reporting
