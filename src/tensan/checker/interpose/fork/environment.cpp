// The env-write-at-fork and env-race checks. They intercept getenv, setenv and their relatives.

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "tensan/base/system/clock.h"
#include "tensan/base/text/text.h"
#include "tensan/checker/interpose/fork/fork.h"
#include "tensan/checker/interpose/fork/nullable.h"
#include "tensan/checker/interpose/runtime/per_thread.h"
#include "tensan/checker/interpose/runtime/python.h"
#include "tensan/checker/interpose/runtime/session.h"

namespace tensan::checker {
namespace {

// How long after its last read a thread still counts as a reader.
constexpr int64_t kRecentMs = 2000;

// A writer waits to catch a reader reading again. These limit the total of all such waits, and the
// length of each.
constexpr int64_t kBudgetMs = 3000;
constexpr int64_t kLeastWaitMs = 300;
constexpr int64_t kLongestWaitMs = 1100;

struct Reader {
  std::atomic<int64_t> last_read_ms;
  std::atomic<int64_t> longest_pause_ms;
  std::atomic<bool> has_read;  // Since the last write.

  // A writer that is waiting asks for the next read's stack.
  enum class Request : uint8_t { kNone, kAsked, kAnswering, kAnswered };
  std::atomic<Request> request;
  CapturedStack read_at;
};
using Readers = PerThread<Reader, Part::kEnvironment>;

int64_t now_ms() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return (time.tv_sec * 1000) + (time.tv_nsec / 1000000);
}

bool is_watching() { return checks.env && !OwnWork::is_under_way(); }

// Ignores reads made under Python's interpreter lock, which orders them with Python's writes.
void note_read(const CallSite& site) {
  Reader* const reader =
      has_other_threads() && is_watching() && !holds_interpreter_lock() ? Readers::own() : nullptr;
  if (reader == nullptr) return;
  const int64_t now = now_ms();
  const int64_t pause = now - reader->last_read_ms.load(kRelaxed);
  reader->longest_pause_ms.store(
      pause > kRecentMs ? 0 : std::max(pause, reader->longest_pause_ms.load(kRelaxed)), kRelaxed);
  reader->last_read_ms.store(now, kRelaxed);
  reader->has_read.store(true, kRelaxed);

  if (auto asked = Reader::Request::kAsked;
      reader->request.load(kRelaxed) == asked &&
      reader->request.compare_exchange_strong(asked, Reader::Request::kAnswering)) {
    reader->read_at.capture(site);
    reader->request = Reader::Request::kAnswered;
  }
}

// Delays the write to see whether a recent reader reads again, and returns that reader. If one
// does, nothing orders its read with the write. A pool that read its settings and went idle does
// not read again, and nor does a thread that is waiting for a lock that the writer holds.
const ThreadRecord* catch_reader(const void* caller) {
  constinit static std::atomic<int64_t> budget_ms{kBudgetMs};
  int64_t wait_ms = 0;
  Readers::for_each_other([&](const ThreadRecord& thread, Reader& reader) {
    if (reader.has_read.exchange(false) && thread.is_live() &&
        now_ms() - reader.last_read_ms < kRecentMs) {
      wait_ms =
          std::max(wait_ms, std::min(kLeastWaitMs + (2 * reader.longest_pause_ms), kLongestWaitMs));
    }
  });
  if (wait_ms == 0 || budget_ms.fetch_sub(wait_ms) <= 0) return nullptr;

  const PythonPause pause(caller);
  const auto move_requests = [](Reader::Request from, Reader::Request to) {
    const ThreadRecord* moved = nullptr;
    Readers::for_each_other([&](const ThreadRecord& thread, Reader& reader) {
      if (auto state = from; thread.is_live() && reader.request.compare_exchange_strong(state, to))
        moved = &thread;
    });
    return moved;
  };
  // Discard answers that came too late for the previous writer.
  move_requests(Reader::Request::kAnswered, Reader::Request::kNone);
  move_requests(Reader::Request::kNone, Reader::Request::kAsked);
  const ThreadRecord* caught = nullptr;
  for (const internal::Deadline deadline(static_cast<double>(wait_ms) / 1e3);
       caught == nullptr && !deadline.passed();) {
    internal::pause_briefly();
    caught = move_requests(Reader::Request::kAnswered, Reader::Request::kNone);
  }
  return caught;
}

bool is_set(const char* name) {
  return nullable(name) != nullptr && TENSAN_NEXT(getenv)(name) != nullptr;
}

// In a fork handler even a call that changes nothing is a fault, since it takes
// glibc's environment lock.
void before_write(const CallSite& site, std::string_view function, const char* text,
                  bool changes = true) {
  if (!has_other_threads() && !is_in_fork_with_other_threads()) return;
  start_session();
  if (!is_watching()) return;
  const OwnWork own_work;
  // Show only the variable's name, since its value may be a secret.
  const bool has_text = nullable(text) != nullptr;
  std::string_view assignment = has_text ? text : "";
  const std::string call = fmt::format(
      "{}({})", function, has_text ? internal::quote(internal::take_field(assignment, '=')) : "");
  if (is_in_fork_with_other_threads()) {
    report_here(
        {.kind = internal::kEnvWriteAtFork,
         .message = call +
                    " is called in a fork handler of a process that has other threads\n  if one of "
                    "them is using the environment, the parent can crash or the child hang",
         .hint = "keep the setting in a variable, or set it before starting threads, or pass it to "
                 "exec"});
  } else if (const ThreadRecord* const thread =
                 changes ? catch_reader(site.return_address) : nullptr) {
    report_here(
        {.kind = internal::kEnvRace,
         .message =
             fmt::format("{} changes the environment while thread {} is reading it\n  a change can "
                         "free the array that getenv is searching",
                         call, thread->id.load()),
         .stacks = Readers::find(*thread)->read_at.labelled("read here"),
         .hint =
             is_in_python()
                 ? "edit os.environ before starting threads, or give a subprocess its own env="
                 : "change the environment before starting threads, or read it once at the start"});
  }
}

}  // namespace
}  // namespace tensan::checker

using tensan::checker::before_write;

TENSAN_EXPORT char* getenv(const char* name) noexcept {
  tensan::checker::note_read(TENSAN_CALL_SITE());
  return TENSAN_NEXT(getenv)(name);
}

TENSAN_EXPORT char* secure_getenv(const char* name) noexcept {
  tensan::checker::note_read(TENSAN_CALL_SITE());
  return TENSAN_NEXT(secure_getenv)(name);
}

TENSAN_EXPORT int setenv(const char* name, const char* value, int replaces) noexcept {
  before_write(TENSAN_CALL_SITE(), "setenv", name, replaces != 0 || !tensan::checker::is_set(name));
  return TENSAN_NEXT(setenv)(name, value, replaces);
}

TENSAN_EXPORT int putenv(char* assignment) noexcept {
  before_write(TENSAN_CALL_SITE(), "putenv", assignment);
  return TENSAN_NEXT(putenv)(assignment);
}

TENSAN_EXPORT int unsetenv(const char* name) noexcept {
  before_write(TENSAN_CALL_SITE(), "unsetenv", name, tensan::checker::is_set(name));
  return TENSAN_NEXT(unsetenv)(name);
}

TENSAN_EXPORT int clearenv() noexcept {
  before_write(TENSAN_CALL_SITE(), "clearenv", nullptr);
  return TENSAN_NEXT(clearenv)();
}
