#include "tensan/tensor/storage.h"

#include <utility>

#include "tensan/tensor/pool.h"

namespace tensan::internal {

Storage::Storage(Engine& engine, size_t size_bytes, std::string name)
    : engine_(engine),
      size_bytes_(size_bytes),
      var_(engine.new_var({.name = std::move(name), .keep_error = true})) {}

Storage::~Storage() {
  engine_.delete_var(var_, [data = data_.load(), size_bytes = size_bytes_] {
    if (data != nullptr) pool_release(data, size_bytes);
  });
}

std::byte* Storage::data() {
  std::byte* current = data_.load(std::memory_order_acquire);
  if (current != nullptr) return current;
  std::byte* fresh = pool_allocate(size_bytes_);
  if (data_.compare_exchange_strong(current, fresh, std::memory_order_acq_rel)) return fresh;
  pool_release(fresh, size_bytes_);
  return current;
}

}  // namespace tensan::internal
