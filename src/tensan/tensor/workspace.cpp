#include "tensan/tensor/workspace.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <utility>

#include "tensan/base/build.h"
#include "tensan/base/sanitizers/asan.h"
#include "tensan/base/sync/fork.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/report.h"
#include "tensan/tensor/fence.h"
#include "tensan/tensor/guarded_array.h"
#include "tensan/tensor/pool.h"
#include "tensan/tensor/probe.h"

namespace tensan {
namespace {

using internal::fail;
using internal::GuardedArray;
using internal::kAsan;
using internal::Probe;

constexpr size_t kAlignment = WorkspaceLayout::kAlignmentBytes;
static_assert(kAlignment <= internal::kAlignmentBytes);

// The least gap around a slice. The padding that aligns the next slice is part of the fence too.
constexpr size_t kFenceBytes = kAlignment;

// The next free offset after `count` elements at `offset` and their fence.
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
constinit internal::Mutex live_mutex(internal::LockRank::kWorkspaces);
const internal::ForkRegistration kForkRegistration = internal::lock_across_fork<live_mutex>();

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
  read_ahead_bytes_ = std::max(read_ahead_bytes_, static_cast<size_t>(count) * element_bytes);
}

// The slices share one block of the pool, except in the audit, where each has pages of its own.
class Workspace::Impl {
 public:
  explicit Impl(const WorkspaceLayout& layout)
      : layout_id_(layout.id_), entries_(layout.entries_), end_(layout.end_) {
    if (const auto guarding = internal::GuardedWorkspaces::current(); guarding.enabled) {
      place_between_guards(guarding, layout.read_ahead_bytes_);
      return;
    }
    block_.emplace(layout.size_bytes());
    if (layout.fence_bytes_ > 0) raise_fences();
    if constexpr (kAsan) {
      const internal::MutexLock lock(live_mutex);
      next_live_ = std::exchange(live_list(), this);
    }
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    if (kAsan && block_) {
      const internal::MutexLock lock(live_mutex);
      Impl** link = &live_list();
      while (*link != this) link = &(*link)->next_live_;
      *link = next_live_;
    }
    if (salt_) check_fences();
    for (const auto& slice : guarded_) {
      if (const std::byte* damage = slice->damage())
        internal::report(slice->overflow(damage, "written",
                                         internal::stack_at(kEndLabel, StackTrace::capture())));
    }
  }

  std::span<std::byte> bytes(uint64_t layout, size_t index) const {
    if (layout != layout_id_ || index >= entries_.size()) {
      fail("the slice is not part of the layout that this workspace was made from");
    }
    if (!block_) return guarded_[index]->bytes();
    const Entry& entry = entries_[index];
    return {block_->data() + entry.offset, entry.end() - entry.offset};
  }

 private:
  using Entry = WorkspaceLayout::Entry;

  static constexpr const char* kEndLabel = "the workspace ended here";

  static internal::NamedArray named(const Entry& entry) {
    return {entry.name, entry.count, entry.element_bytes};
  }

  void place_between_guards(internal::GuardedWorkspaces::Settings guarding,
                            size_t read_ahead_bytes) {
    const internal::Placement placement = {guarding.guard_side, guarding.garbage, kAlignment,
                                           read_ahead_bytes};
    for (const Entry& entry : entries_) {
      const std::span<std::byte> slice =
          guarded_.emplace_back(std::make_unique<GuardedArray>(named(entry), placement))->bytes();
      std::memset(slice.data(), std::to_integer<int>(guarding.fill), slice.size());
    }
  }

  // The fence before slice `index`. If `index` is the number of slices, the fence after the last.
  std::span<std::byte> fence(size_t index) const {
    return {block_->data() + (index > 0 ? entries_[index - 1].end() : 0),
            block_->data() + (index < entries_.size() ? entries_[index].offset : end_)};
  }

  void raise_fences() {
    salt_ = Probe::current != nullptr ? Probe::current->fill.value_or(std::byte{0}) : std::byte{0};
    for (size_t i = 0; i <= entries_.size(); ++i) internal::write_fence(fence(i), *salt_);
    internal::poison(block_->data(), block_->size_bytes());
    for (const Entry& entry : entries_) {
      internal::unpoison(block_->data() + entry.offset, entry.end() - entry.offset);
    }
  }

  // Reports only the first damaged byte, since a long overrun damages the later fences too.
  void check_fences() const {
    internal::unpoison(block_->data(), end_);
    if (Probe::current != nullptr && Probe::current->ignores_fences) return;
    for (size_t i = 0; i <= entries_.size(); ++i) {
      if (const std::byte* damage = internal::find_damage(fence(i), *salt_))
        return internal::report(
            describe(damage, "written", internal::stack_at(kEndLabel, StackTrace::capture())));
    }
  }

  internal::Finding describe(const std::byte* address, const char* verb,
                             internal::Stack stack) const {
    if (entries_.empty()) {
      return {.kind = internal::kWorkspaceOverflow,
              .message = fmt::format("an empty workspace was {}", verb),
              .stacks = {std::move(stack)}};
    }
    // Assume that the access was meant for the nearest slice.
    const auto offset = static_cast<size_t>(address - block_->data());
    const auto distance = [&](const Entry& entry) {
      return offset < entry.offset ? entry.offset - offset : offset - std::min(offset, entry.end());
    };
    const Entry& entry = *std::ranges::min_element(entries_, {}, distance);
    return named(entry).overflow(address - (block_->data() + entry.offset), verb, std::move(stack));
  }

  // ASan reports a touched fence only as "use-after-poison". This adds which slice or operand was
  // overrun. For a range access, ASan gives the range's start, which may be inside the array.
  static void explain(const void* address) {
    const auto* byte = static_cast<const std::byte*>(address);
    if (const GuardedArray* array = GuardedArray::around(address)) {
      byte += internal::accessible_bytes(byte, array->bytes().size() + 1);
      return internal::print_finding(
          array->overflow(byte, "accessed", internal::stack_at("", StackTrace::capture(1))));
    }
    const internal::MutexLock lock(live_mutex);
    for (const Impl* each = live_list(); each != nullptr; each = each->next_live_) {
      const std::byte* start = each->block_->data();
      if (byte < start || byte >= start + each->block_->size_bytes()) continue;
      byte += internal::accessible_bytes(
          byte, each->block_->size_bytes() - static_cast<size_t>(byte - start));
      internal::print_finding(
          each->describe(byte, "accessed", internal::stack_at("", StackTrace::capture(1))));
    }
  }

  // Only an ASan build keeps the list, so TSan cannot check the lock.
  static Impl*& live_list() TENSAN_REQUIRES(live_mutex) {
    live_mutex.assert_held();
    constinit static Impl* first = nullptr;
    return first;
  }

  static const bool kExplaining;

  const uint64_t layout_id_;
  const std::vector<Entry> entries_;
  const size_t end_;
  std::optional<internal::PoolBlock> block_;
  std::optional<std::byte> salt_;  // Of the block's fences, if it has any.
  std::vector<std::unique_ptr<GuardedArray>> guarded_;
  Impl* next_live_ = nullptr;
};

const bool Workspace::Impl::kExplaining = (internal::explain_asan_reports(explain), true);

Workspace::Workspace(const WorkspaceLayout& layout) : impl_(std::make_unique<Impl>(layout)) {}

Workspace::~Workspace() = default;

std::span<std::byte> Workspace::bytes(uint64_t layout, size_t index) const {
  return impl_->bytes(layout, index);
}

}  // namespace tensan
