#include "tensan/tensor/storage.h"

#include <utility>

#include "tensan/tensor/pool.h"

namespace tensan::internal {

Storage::Storage(Engine& engine, size_t size_bytes, std::string name)
    : engine_(engine), size_bytes_(size_bytes) {
  VarSpec spec = {.name = std::move(name), .keep_error = true};
  if (engine.options().engine == EngineKind::kAudit) {
    spec.memory = allocate_pages(size_bytes);
    spec.owns_pages = true;
    data_.store(spec.memory.data());
    release_ = [pages = spec.memory] { release_pages(pages); };
  }
  var_ = engine.new_var(std::move(spec));
}

Storage::Storage(Engine& engine, std::span<std::byte> memory, std::string name, Function<> release)
    : engine_(engine),
      size_bytes_(memory.size()),
      var_(engine.new_var({.name = std::move(name), .keep_error = true, .memory = memory})),
      data_(memory.data()),
      release_(release ? std::move(release) : [] {}) {}

Storage::~Storage() {
  if (std::byte* data = data_.load(); data != nullptr && !release_) {
    release_ = [data, size_bytes = size_bytes_] { pool_release(data, size_bytes); };
  }
  engine_.delete_var(var_, std::move(release_));
}

std::byte* Storage::data() {
  engine_.note_access(var_);
  if (Probe::current != nullptr) Probe::current->note_tensor(probe_id_, size_bytes_);
  std::byte* current = data_.load(std::memory_order_acquire);
  if (current != nullptr) return current;
  std::byte* fresh = pool_allocate(size_bytes_);
  if (data_.compare_exchange(current, fresh, std::memory_order_acq_rel)) return fresh;
  pool_release(fresh, size_bytes_);
  return current;
}

}  // namespace tensan::internal
