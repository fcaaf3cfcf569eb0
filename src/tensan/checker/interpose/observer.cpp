// The functions that an observer calls (core/observers.h). python/tensan/observer.py is their user.
// If one changes, change the version in the name of the first.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/checker/interpose/blas/routine.h"
#include "tensan/checker/interpose/heap/overruns.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/launcher.h"

using tensan::checker::board;
using tensan::checker::Notice;
using tensan::checker::Observers;

// Makes this process an observer. Returns its ID, or 0 if there is no launcher.
TENSAN_EXPORT uint32_t tensan_observe_v1() {
  if (board() == nullptr || !board()->is_launcher_listening()) return 0;
  Observers& observers = board()->observers;
  const uint32_t id = ++observers.count;
  observers.slot(id).read_bytes = observers.journal_end.load();
  tensan::checker::set_observer(id);
  return id;
}

// Starts a step, in which every fault is new again. `name` may be null, which is quicker.
TENSAN_EXPORT void tensan_begin_step(const char* name) {
  ++board()->observers.slot(tensan::checker::own_observer()).steps;
  if (name != nullptr) tensan::checker::send_notice(Notice::kStep, name);
}

TENSAN_EXPORT void tensan_check_heap() {
  tensan::checker::report_overruns(tensan::checker::Occasion::kStep);
}

// Reads on in the journal. Returns the number of bytes, which is 0 at the
// end. They include other observers' findings, and may include zeros where those were discarded.
TENSAN_EXPORT size_t tensan_read_journal(char* buffer, size_t size_bytes) {
  using namespace tensan;
  const checker::OwnWork own_work;
  const uint64_t ticket = board()->mailbox.last_ticket();
  while (!board()->mailbox.is_delivered_up_to(ticket) && board()->is_launcher_listening())
    usleep(50);  // A sweep waits here after each finding, so a millisecond would be too long.

  Observers& observers = board()->observers;
  std::atomic<uint64_t>& read_bytes = observers.slot(checker::own_observer()).read_bytes;
  const uint64_t start = std::max(read_bytes.load(), observers.journal_start.load());
  const size_t wanted = std::min<uint64_t>(size_bytes, observers.journal_end - start);
  if (wanted == 0) return 0;
  const internal::Descriptor file(
      internal::sys::open(observers.journal_path.data(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = internal::sys::pread(file.get(), buffer, wanted, static_cast<off_t>(start));
  if (size <= 0) return 0;
  read_bytes = start + static_cast<size_t>(size);
  return static_cast<size_t>(size);
}

TENSAN_EXPORT void tensan_settle(uint64_t finding, bool counts) {
  tensan::internal::FixedText<24> number;
  number.print("{}", finding);
  tensan::checker::send_notice(counts ? Notice::kShown : Notice::kExcused, number.view());
}

// Null past the last kind.
TENSAN_EXPORT const char* tensan_kind_name(size_t index) {
  using tensan::internal::kKinds;
  return index < kKinds.size() ? kKinds[index].kind.name.data() : nullptr;  // NOLINT: A literal.
}

// The traits of the BLAS and LAPACK calls since the last call of this (core/call_traits.h).
TENSAN_EXPORT size_t tensan_take_call_traits(uint32_t* traits, size_t capacity) {
  return tensan::checker::call_traits.take({traits, capacity});
}
