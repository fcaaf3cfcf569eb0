#pragma once

#include <functional>
#include <string_view>

#include "tensan/base/text/writer.h"

namespace tensan::reporting {

// Receives a file's contents piece by piece, so that the whole need not fit in memory.
// It may throw.
using Output = std::function<void(std::string_view)>;

// Call flush() after the last write.
class OutputWriter final : internal::WriterStorage<16384>, public internal::Writer {
 public:
  explicit OutputWriter(const Output& out) : Writer(all()), out_(out) {}

  void flush() override {
    out_(buffered());
    clear();
  }

 private:
  const Output& out_;
};

}  // namespace tensan::reporting
