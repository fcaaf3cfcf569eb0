// Scratch memory without byte arithmetic. One layout both sizes the block and carves it:
//
//   WorkspaceLayout layout;
//   const auto order = layout.add<int32_t>("order", rows * columns);
//   const auto taken = layout.add<bool>("taken", rows);
//   const Workspace workspace(layout);
//   std::span<int32_t> indices = workspace[order];
//
// In checked builds each slice has a fence on either side. Under ASan touching a fence is reported
// at once. Any write to one, even by an uninstrumented library, is reported as workspace-overflow
// when the Workspace ends. Under `tensan check` each slice lies between guard pages too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace tensan {
namespace internal {
class Scratchpad;
}

// Names one slice of a layout.
template <class T>
class Slice {
  friend class WorkspaceLayout;
  friend class Workspace;
  Slice(uint64_t layout, size_t index) : layout_(layout), index_(index) {}

  uint64_t layout_;
  size_t index_;
};

class WorkspaceLayout {
 public:
  static constexpr size_t kAlignmentBytes = 64;  // Of every slice.

  WorkspaceLayout();
  WorkspaceLayout(const WorkspaceLayout&) = delete;
  WorkspaceLayout& operator=(const WorkspaceLayout&) = delete;
  ~WorkspaceLayout();

  // `name`, a literal, appears in reports. Throws Error if `count` is negative or a size overflows.
  template <class T>
  Slice<T> add(const char* name, int64_t count) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= kAlignmentBytes);
    return {id_, add_entry(name, count, sizeof(T))};
  }

  // Keeps `count` elements readable past the end of every slice, for libraries that read ahead and
  // discard what they find. OpenBLAS's complex gemv does, by one stride.
  template <class T>
  void allow_read_ahead(int64_t count) {
    reserve_tail(count, sizeof(T));
  }

  // The total size, including fences.
  size_t size_bytes() const { return end_ + tail_bytes_; }

 private:
  friend class Workspace;
  friend class internal::Scratchpad;

  struct Entry {
    const char* name;
    size_t count;
    size_t element_bytes;
    size_t offset;

    size_t end() const { return offset + (count * element_bytes); }
  };

  size_t add_entry(const char* name, int64_t count, size_t element_bytes);
  void reserve_tail(int64_t count, size_t element_bytes);

  uint64_t id_;
  size_t fence_bytes_;
  std::vector<Entry> entries_;
  size_t end_;
  size_t tail_bytes_ = 0;
  size_t read_ahead_bytes_ = 0;  // The tail, before it is rounded up.
};

// Memory for a layout, from the storage pool. Its contents start out unspecified.
class Workspace {
 public:
  explicit Workspace(const WorkspaceLayout& layout);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  // Throws Error if the slice is from another layout, or was added after this Workspace was made.
  template <class T>
  std::span<T> operator[](Slice<T> slice) const {
    const std::span<std::byte> memory = bytes(slice.layout_, slice.index_);
    return {reinterpret_cast<T*>(memory.data()), memory.size() / sizeof(T)};
  }

 private:
  friend class internal::Scratchpad;
  class Impl;
  std::span<std::byte> bytes(uint64_t layout, size_t index) const;

  std::unique_ptr<Impl> impl_;
};

}  // namespace tensan
