#include "tensan/tensor/workspace.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

#include "tensan/diag/asan.h"
#include "tensan/diag/build.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/finding.h"
#include "tensan/diag/fork.h"
#include "tensan/diag/text.h"
#include "tensan/tensor/pool.h"
#include "tensan/tensor/probe.h"

namespace tensan {
namespace {

using internal::fail;
using internal::kAsan;
using internal::Probe;

constexpr size_t kAlignment = WorkspaceLayout::kAlignmentBytes;
static_assert(kAlignment <= internal::kAlignmentBytes);

// The least gap around a slice. The padding that aligns the next slice is part of the fence too.
constexpr size_t kFenceBytes = kAlignment;

// Not periodic and without zeros, so that filling with any one value changes nearly every byte.
constexpr auto kCanary = [] {
  std::array<std::byte, kAlignment + kFenceBytes> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<std::byte>(0x81 + (i * 37 % 113));
  return bytes;
}();

// The next free offset behind `count` elements at `offset`, fence included.
size_t advance(size_t offset, const char* name, int64_t count, size_t element_bytes,
               size_t fence_bytes) {
  if (count < 0) fail("workspace slice {} has a negative length, {}", internal::quote(name), count);
  int64_t end = 0;
  if (__builtin_mul_overflow(count, element_bytes, &end) ||
      __builtin_add_overflow(end, offset, &end) ||
      __builtin_add_overflow(end, fence_bytes + kAlignment - 1, &end)) {
    fail("the size of workspace slice {} overflows: {} elements of {} bytes", internal::quote(name),
         count, element_bytes);
  }
  return static_cast<size_t>(end) / kAlignment * kAlignment;
}

// Guards the list of live workspaces, which is kept under ASan only.
constinit std::mutex live_mutex;
const internal::ForkRegistration kForkRegistration =
    internal::lock_across_fork<live_mutex>(internal::ForkStage::kWorkspaces);

}  // namespace

WorkspaceLayout::WorkspaceLayout()
    : fence_bytes_(internal::kChecked || Probe::current != nullptr ? kFenceBytes : 0),
      end_(fence_bytes_) {
  constinit static std::atomic<uint64_t> count{0};
  id_ = count.fetch_add(1, std::memory_order_relaxed);
}

WorkspaceLayout::~WorkspaceLayout() = default;

size_t WorkspaceLayout::add_entry(const char* name, int64_t count, size_t element_bytes) {
  const size_t end = advance(end_, name, count, element_bytes, fence_bytes_);
  entries_.push_back({name, static_cast<size_t>(count), element_bytes, end_});
  end_ = end;
  return entries_.size() - 1;
}

void WorkspaceLayout::reserve_tail(int64_t count, size_t element_bytes) {
  tail_bytes_ = std::max(tail_bytes_, advance(0, "read-ahead", count, element_bytes, fence_bytes_));
}

class Workspace::Impl {
 public:
  explicit Impl(const WorkspaceLayout& layout)
      : layout_id_(layout.id_),
        operand_(layout.operand_),
        fenced_(layout.fence_bytes_ > 0),
        entries_(layout.entries_),
        end_(layout.end_),
        block_(layout.size_bytes()) {
    if (fenced_) raise_fences();
    if constexpr (kAsan) {
      const std::lock_guard lock(live_mutex);
      next_live_ = std::exchange(first_live, this);
    }
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    if constexpr (kAsan) {
      const std::lock_guard lock(live_mutex);
      Impl** link = &first_live;
      while (*link != this) link = &(*link)->next_live_;
      *link = next_live_;
    }
    if (fenced_) check_fences();
  }

  std::span<std::byte> bytes(uint64_t layout, size_t index) const {
    if (layout != layout_id_ || index >= entries_.size()) {
      fail("the slice is not part of the layout that this workspace was made from");
    }
    const Entry& entry = entries_[index];
    return {block_.data() + entry.offset, entry.end() - entry.offset};
  }

 private:
  using Entry = WorkspaceLayout::Entry;

  // The fence in front of slice `index`, or for the number of slices the one behind the last.
  std::span<std::byte> fence(size_t index) const {
    return {block_.data() + (index > 0 ? entries_[index - 1].end() : 0),
            block_.data() + (index < entries_.size() ? entries_[index].offset : end_)};
  }

  void raise_fences() {
    // So that a result that comes from reading a fence varies with the probe's fill.
    if (Probe::current != nullptr && Probe::current->fill) {
      for (std::byte& byte : canary_) byte ^= *Probe::current->fill;
    }
    for (size_t i = 0; i <= entries_.size(); ++i) {
      std::memcpy(fence(i).data(), canary_.data(), fence(i).size());
    }
    internal::poison(block_.data(), block_.size_bytes());
    for (const Entry& entry : entries_) {
      internal::unpoison(block_.data() + entry.offset, entry.end() - entry.offset);
    }
  }

  // Reports the lowest damage only: a long overrun goes on through the later fences.
  void check_fences() const {
    internal::unpoison(block_.data(), end_);
    if (Probe::current != nullptr && Probe::current->ignores_fences) return;
    for (size_t i = 0; i <= entries_.size(); ++i) {
      const std::span<std::byte> gap = fence(i);
      if (std::memcmp(gap.data(), canary_.data(), gap.size()) == 0) continue;
      const std::byte* damage = std::to_address(std::ranges::mismatch(gap, canary_).in1);
      internal::report(describe(
          damage, "written",
          operand_ != nullptr && Probe::current != nullptr
              ? internal::LabelledStack{"", Probe::current->suspect}
              : internal::LabelledStack{"the workspace ended here", StackTrace::capture()}));
      return;
    }
  }

  internal::Finding describe(const std::byte* address, const char* verb,
                             internal::LabelledStack stack) const {
    // The nearest slice is taken to be the one that was meant.
    const auto offset = static_cast<size_t>(address - block_.data());
    const auto distance = [&](const Entry& entry) {
      return offset < entry.offset ? entry.offset - offset : offset - std::min(offset, entry.end());
    };
    std::string message = fmt::format("an empty workspace was {}", verb);
    if (!entries_.empty()) {
      const Entry& entry = *std::ranges::min_element(entries_, {}, distance);
      const bool before = offset < entry.offset;
      const int64_t bytes = static_cast<int64_t>(offset) - static_cast<int64_t>(entry.offset);
      const auto size = static_cast<int64_t>(entry.element_bytes);
      message = fmt::format("{} {} ({} of {}) was {} {}, at index {}",
                            operand_ != nullptr ? operand_ : "workspace slice",
                            internal::quote(entry.name), internal::counted(entry.count, "element"),
                            internal::counted(entry.element_bytes, "byte"), verb,
                            before ? "before its start" : "past its end",
                            before ? (bytes - size + 1) / size : bytes / size);
    }
    return {
        .kind = internal::kWorkspaceOverflow,
        .message = message,
        .stacks = {std::move(stack)},
        .hint = operand_ != nullptr
                    ? "check the bounds of the loops, and that infer refuses whatever the kernel "
                      "cannot handle"
                    : "give each array a slice of its own, with its own element type and count"};
  }

  // ASan calls a touched fence "use-after-poison". This adds which slice it was.
  static void explain(const void* address) {
    const auto* byte = static_cast<const std::byte*>(address);
    const std::lock_guard lock(live_mutex);
    for (const Impl* each = first_live; each != nullptr; each = each->next_live_) {
      const std::byte* start = each->block_.data();
      if (byte < start || byte >= start + each->block_.size_bytes()) continue;
      // A range check gives the range's start, which may be inside the slice.
      byte += internal::accessible_bytes(
          byte, each->block_.size_bytes() - static_cast<size_t>(byte - start));
      internal::print_finding(each->describe(byte, "accessed", {"", StackTrace::capture(1)}));
    }
  }

  static inline Impl* first_live = nullptr;
  static const bool kExplaining;

  const uint64_t layout_id_;
  const char* const operand_;
  const bool fenced_;
  std::array<std::byte, kCanary.size()> canary_ = kCanary;
  const std::vector<Entry> entries_;
  const size_t end_;
  const internal::PoolBlock block_;
  Impl* next_live_ = nullptr;
};

const bool Workspace::Impl::kExplaining = (internal::explain_asan_reports(explain), true);

Workspace::Workspace(const WorkspaceLayout& layout) : impl_(std::make_unique<Impl>(layout)) {}

Workspace::~Workspace() = default;

std::span<std::byte> Workspace::bytes(uint64_t layout, size_t index) const {
  return impl_->bytes(layout, index);
}

}  // namespace tensan
