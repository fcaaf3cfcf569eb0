// A Workspace with a single slice.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tensan/tensor/dtype.h"
#include "tensan/tensor/workspace.h"

namespace tensan::internal {

class Scratchpad {
 public:
  Scratchpad();  // Holds nothing until allocate().
  Scratchpad(const char* name, int64_t count, size_t element_bytes);
  Scratchpad(const char* name, int64_t count, DType dtype);
  Scratchpad(const Scratchpad&) = delete;
  Scratchpad& operator=(const Scratchpad&) = delete;
  ~Scratchpad();

  // `spare_count` more elements past the end are mapped, for code that reads ahead. Do
  // not use them.
  std::byte* allocate(const char* name, int64_t count, size_t element_bytes,
                      int64_t spare_count = 0);

  std::byte* bytes() const { return bytes_; }

 private:
  std::optional<Workspace> workspace_;
  std::byte* bytes_ = nullptr;
};

template <class T>
class Scratch : public Scratchpad {
 public:
  Scratch(const char* name, int64_t count) : Scratchpad(name, count, sizeof(T)) {}

  T* data() const { return reinterpret_cast<T*>(bytes()); }
  T& operator[](int64_t index) const { return data()[index]; }
};

}  // namespace tensan::internal
