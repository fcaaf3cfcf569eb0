#include "tensan/checker/core/stand_in.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "tensan/base/memory.h"
#include "tensan/base/sys.h"
#include "tensan/checker/core/arena.h"

namespace tensan::checker {
namespace {

// The copy has the same alignment as the array, because BLAS kernels may round differently at
// another. That can leave a gap before the tail, in which only a write is detected.
constexpr size_t kAlignmentBytes = 16;
constexpr char kGapByte = '\xa5';

// Extra room in the tail, since a library may go further than the reference routine does.
constexpr size_t kSpareBytes = size_t{1} << 20;

size_t whole_pages(size_t bytes) {
  return (bytes + internal::page_bytes() - 1) / internal::page_bytes() * internal::page_bytes();
}

}  // namespace

bool StandIn::make(void* array, size_t available_bytes, size_t wanted_bytes) {
  array_ = static_cast<char*>(array);
  size_bytes_ = available_bytes;
  const size_t head_bytes = whole_pages((2 * size_bytes_) + kAlignmentBytes);
  tail_bytes_ = whole_pages(wanted_bytes + kSpareBytes);
  mapping_ = static_cast<char*>(internal::map_zeros(head_bytes + tail_bytes_));
  if (mapping_ == nullptr) return false;
  tail_ = mapping_ + head_bytes;
  const size_t gap_bytes =
      (kAlignmentBytes - (address_of(array_ + size_bytes_) % kAlignmentBytes)) % kAlignmentBytes;
  copy_ = tail_ - gap_bytes - size_bytes_;

  // Huge pages, or mlockall, would make the tail resident without the routine touching it.
  internal::sys::madvise(mapping_, head_bytes + tail_bytes_, MADV_NOHUGEPAGE);
  TENSAN_SYSCALL(munlock, tail_, tail_bytes_);  // A sanitizer's munlock does nothing.
  internal::sys::madvise(tail_, tail_bytes_, MADV_DONTNEED);
  std::copy_n(array_, size_bytes_, mapping_);
  std::fill(std::copy_n(array_, size_bytes_, copy_), tail_, kGapByte);
  if (!has_touched_tail()) return true;
  internal::unmap(mapping_, head_bytes + tail_bytes_);
  return false;
}

bool StandIn::has_touched_tail() const {
  std::array<unsigned char, 512> residence;
  for (size_t done = 0; done < tail_bytes_; done += residence.size() * internal::page_bytes()) {
    const size_t pages = std::min(residence.size(), (tail_bytes_ - done) / internal::page_bytes());
    if (internal::sys::mincore(tail_ + done, pages * internal::page_bytes(), residence.data()) ==
            0 &&
        std::any_of(residence.begin(), residence.begin() + pages,
                    [](unsigned char page) { return (page & 1) != 0; })) {
      return true;
    }
  }
  return false;
}

// Copies back only the bytes that changed, because other arguments may lie in the same block.
bool StandIn::finish() {
  const bool went_past = has_touched_tail() || std::any_of(copy_ + size_bytes_, tail_,
                                                           [](char c) { return c != kGapByte; });
  for (size_t i = 0; i < size_bytes_; ++i) {
    if (copy_[i] != mapping_[i]) array_[i] = copy_[i];
  }
  internal::unmap(mapping_, static_cast<size_t>(tail_ - mapping_) + tail_bytes_);
  return went_past;
}

}  // namespace tensan::checker
