#include "tensan/checker/interpose/waits/python_waits.h"

#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <span>

#include "tensan/checker/interpose/runtime/careful_reads.h"
#include "tensan/checker/interpose/runtime/stacks.h"
#include "tensan/diag/crash/interrupt.h"

namespace tensan::checker {
namespace {

// A function of the standard library.
struct Function {
  bool is(const internal::FrameView& frame) const {
    return frame.function == name && frame.file.ends_with(file);
  }

  std::string_view file;
  std::string_view name;
};

constexpr std::string_view kThreading = "/threading.py";
constexpr std::string_view kFutures = "/concurrent/futures/_base.py";

// The functions through which all the others wait.
constexpr std::array<Function, 4> kPrimitives = {{{kThreading, "wait"},
                                                  {kThreading, "wait_for"},
                                                  {kThreading, "_wait_for_tstate_lock"},
                                                  {"/multiprocessing/synchronize.py", "wait"}}};

constexpr PythonWait kForLock = {
    PythonWait::Kind::kLock, Need::kCertain, "for a Python lock",
    "look for a lock that this thread already holds, locks that are taken in two orders, or one "
    "that an exception left locked"};
constexpr PythonWait kForResult = {
    PythonWait::Kind::kOther, Need::kCertain, "for the result of a task",
    "a task must not wait for another task of its own pool, since no worker may be free to run it"};
constexpr PythonWait kForTasks = {
    PythonWait::Kind::kOther, Need::kCertain, "for a queue's tasks to be done",
    "call task_done() for every item, in a finally block, and look for a worker that has died"};
constexpr PythonWait kForRoom = {
    PythonWait::Kind::kOther, Need::kCertain, "for room in a full queue",
    "look for a consumer that has died, or that waits for this thread"};
constexpr PythonWait kAtBarrier = {PythonWait::Kind::kOther, Need::kCertain, "at a barrier",
                                   "look for a thread that has died, or has skipped the barrier"};
constexpr PythonWait kForItem = {PythonWait::Kind::kItem, Need::kLikely, "for an item from a queue",
                                 "look for a producer that has died, or has sent too little"};
constexpr PythonWait kForImport = {PythonWait::Kind::kLock, Need::kCertain,
                                   "for another thread to finish importing a module",
                                   "do not wait for a thread or a pool while a module is being "
                                   "imported, since they may need that module too"};
constexpr PythonWait kAtExit = {
    PythonWait::Kind::kThread, Need::kLikely, "at exit for another thread to end",
    "tell each worker to stop before the program ends, or make it a daemon thread"};

// These two are how a server idles until Ctrl-C.
constexpr PythonWait kForThread = {PythonWait::Kind::kThread};
constexpr PythonWait kForEvent = {PythonWait::Kind::kEvent};

constexpr std::array<std::pair<Function, PythonWait>, 15> kWaits = {{
    {{kFutures, "result"}, kForResult},
    {{kFutures, "exception"}, kForResult},
    {{kFutures, "wait"}, kForResult},
    {{kFutures, "as_completed"}, kForResult},
    {{"/multiprocessing/pool.py", "wait"}, kForResult},
    {{"/multiprocessing/pool.py", "next"}, kForResult},
    {{"/queue.py", "join"}, kForTasks},
    {{"/multiprocessing/queues.py", "join"}, kForTasks},
    {{"/queue.py", "put"}, kForRoom},
    {{"/multiprocessing/queues.py", "put"}, kForRoom},
    {{kThreading, "_wait"}, kAtBarrier},
    {{"/queue.py", "get"}, kForItem},
    {{kThreading, "join"}, kForThread},
    {{kThreading, "_shutdown"}, kForThread},
    {{"importlib._bootstrap>", "acquire"}, kForImport},
}};

// Whether the function locks a PyMutex, or is a lock's `acquire`. The interpreter may have no
// symbol for that, but each built-in method has a PyMethodDef, which starts with its name and its
// function.
bool acquires_lock(const void* function) {
  const Module module(function);
  if (function == module.find("_PyMutex_LockTimed")) return true;
  bool is_found = false;
  try_reading([&] {
    module.for_each_data_segment([&](std::span<const void* const> words) {
      for (size_t i = 1; i < words.size(); ++i) {
        if (words[i] != function || !module.contains(words[i - 1])) continue;
        const std::string_view name = static_cast<const char*>(words[i - 1]);
        is_found = is_found || name == "acquire" || name == "__enter__";
      }
    });
  });
  return is_found;
}

// Frames beyond the first few belong to the code that called the one that waits.
bool is_acquiring_lock(StackId native) {
  constexpr size_t kMostFrames = 10;
  const std::span frames = kept_stacks.frames(native);
  return std::ranges::any_of(frames.first(std::min(frames.size(), kMostFrames)), [](void* address) {
    void* const function = _Unwind_FindEnclosingFunction(address);
    return is_in_interpreter(function) && acquires_lock(function);
  });
}

PythonWait python_wait_at(Origin origin, const internal::BlockedCall& call) {
  internal::ScriptStack stack;
  read_kept_python_stack(origin.script, stack);
  const std::span frames = stack.frames();
  const auto caller = std::ranges::find_if(frames, [](const internal::FrameView& frame) {
    return std::ranges::none_of(kPrimitives, [&](const Function& each) { return each.is(frame); });
  });
  if (caller == frames.end()) return {};
  const bool is_at_exit = std::ranges::any_of(frames, [](const internal::FrameView& frame) {
    return Function{kThreading, "_shutdown"}.is(frame);
  });
  for (const auto& [function, wait] : kWaits) {
    if (function.is(*caller))
      return wait.kind == PythonWait::Kind::kThread && is_at_exit ? kAtExit : wait;
  }
  if (caller - frames.begin() > 1 && kPrimitives[0].is(frames[1])) return kForEvent;
  // The idle workers of a pool of processes wait for a lock too, but for a shared one.
  const bool is_for_lock =
      caller == frames.begin() && call.is_private() && is_acquiring_lock(origin.native);
  return is_for_lock ? kForLock : PythonWait();
}

}  // namespace

Holdup find_holdup(const std::optional<internal::BlockedCall>& own_call) {
  const auto holdup_in = [&](pid_t thread) -> Holdup {
    const auto call = thread == gettid() ? own_call : internal::BlockedCall::of(thread);
    const ThreadRecord* const record = all_threads.find_live(thread);
    if (record == nullptr || !call) return {};
    const Origin origin = keep_origin_of(*record, call);
    return {thread, origin, call->is_futex_wait() ? python_wait_at(origin, *call) : PythonWait()};
  };
  Holdup found = holdup_in(getpid());
  const PythonWait mains = found.wait;
  const bool is_dependent = mains.kind == PythonWait::Kind::kThread || mains.need == Need::kCertain;
  internal::ThreadLister threads;
  while (const pid_t thread = threads.next()) {
    const Holdup other = thread != getpid() ? holdup_in(thread) : Holdup();
    // Beside other Python threads, one that waits for an item may be part of an idle pool.
    if (mains.kind == PythonWait::Kind::kItem && other.origin.script != 0) return {};
    const auto rank = [](const PythonWait& wait) {
      return std::pair(wait.need == Need::kCertain, wait.kind == PythonWait::Kind::kLock);
    };
    if (is_dependent && rank(other.wait) > rank(found.wait)) found = other;
  }
  return found;
}

}  // namespace tensan::checker
