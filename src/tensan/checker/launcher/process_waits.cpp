#include "tensan/checker/launcher/process_waits.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <span>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/process_tree.h"
#include "tensan/diag/crash/interrupt.h"

namespace tensan::checker {
namespace {

using internal::BlockedCall;

enum class CallType : uint8_t { kRead, kWrite, kPoll, kSelect, kEpoll, kWaitForChild, kFutex };

int as_int(uintptr_t argument) { return static_cast<int32_t>(argument & UINT32_MAX); }

// Gives nothing if the call could end just because time has passed.
std::optional<CallType> type_if_endless(const BlockedCall& call) {
  const auto only_if = [](bool is_endless, CallType type) {
    return is_endless ? std::optional(type) : std::nullopt;
  };
  switch (call.number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg: return CallType::kRead;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg: return CallType::kWrite;
    case SYS_wait4:
    case SYS_waitid: return CallType::kWaitForChild;
    case SYS_futex: return only_if(!call.has_timeout(), CallType::kFutex);
    case SYS_ppoll: return only_if(call.arguments[2] == 0, CallType::kPoll);
    case SYS_pselect6: return only_if(call.arguments[4] == 0, CallType::kSelect);
#ifdef SYS_poll
    case SYS_poll: return only_if(as_int(call.arguments[2]) < 0, CallType::kPoll);
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait: return only_if(as_int(call.arguments[3]) < 0, CallType::kEpoll);
    default: return std::nullopt;
  }
}

// Explains one thread's call. Each function returns false if it cannot.
class Explainer {
 public:
  Explainer(pid_t process, const Mappings& mappings, const Blockage::Thread& thread)
      : wait{.thread = thread.id}, process_(process), mappings_(mappings), call_(thread.call) {}

  bool explain() {
    switch (type_if_endless(call_).value_or(CallType::kFutex)) {
      case CallType::kRead: return add_descriptor(as_int(call_.arguments[0]), Direction::kIn);
      case CallType::kWrite: return add_descriptor(as_int(call_.arguments[0]), Direction::kOut);
      case CallType::kPoll: return explain_poll() && !wait.ended_through.empty();
      case CallType::kSelect: return explain_select() && !wait.ended_through.empty();
      case CallType::kEpoll: return explain_epoll() && !wait.ended_through.empty();
      case CallType::kWaitForChild: return explain_wait_for_child();
      case CallType::kFutex: return explain_futex();
    }
    return false;
  }

  ThreadWait wait;

 private:
  static constexpr size_t kMostDescriptors = FD_SETSIZE;

  bool add_descriptor(int fd, Direction direction) {
    const std::optional<Endpoint> end = far_end(process_, fd, direction);
    if (!end) return false;
    if (end->kind == Endpoint::Kind::kNewClient) {
      wait.listens = true;
    } else {
      wait.ended_through.push_back(*end);
    }
    wait.kind = std::min(wait.kind, direction == Direction::kOut ? ThreadWait::Kind::kRoom
                                                                 : ThreadWait::Kind::kData);
    return true;
  }

  // poll and epoll use the same bits.
  bool add_events(int fd, unsigned events) {
    const bool reads = (events & POLLIN) != 0;
    const bool writes = (events & POLLOUT) != 0;
    return (reads || writes) && (!reads || add_descriptor(fd, Direction::kIn)) &&
           (!writes || add_descriptor(fd, Direction::kOut));
  }

  bool read_memory(uintptr_t address, void* copy, size_t size) const {
    const internal::Descriptor memory(
        internal::sys::open(fmt::format("/proc/{}/mem", process_).c_str(), O_RDONLY | O_CLOEXEC));
    return internal::sys::pread(memory.get(), copy, size, static_cast<off_t>(address)) ==
           static_cast<ssize_t>(size);
  }

  bool explain_poll() {
    if (call_.arguments[1] > kMostDescriptors) return false;
    std::vector<pollfd> requests(call_.arguments[1]);
    return read_memory(call_.arguments[0], requests.data(), std::span(requests).size_bytes()) &&
           std::ranges::all_of(requests, [&](const pollfd& request) {
             return request.fd < 0 || add_events(request.fd, static_cast<uint16_t>(request.events));
           });
  }

  // Each descriptor has a line such as "tfd: 5 events: 19 data: ...".
  bool explain_epoll() {
    wait.is_event_loop = true;
    std::ifstream file(fmt::format("/proc/{}/fdinfo/{}", process_, as_int(call_.arguments[0])));
    for (std::string word; file >> word;) {
      int fd = -1;
      unsigned events = 0;
      if (word == "tfd:" &&
          !(file >> std::dec >> fd >> word >> std::hex >> events && add_events(fd, events)))
        return false;
    }
    return true;
  }

  bool explain_select() {
    const int count = as_int(call_.arguments[0]);
    const auto add_set = [&](uintptr_t address, Direction direction) {
      fd_set set = {};
      if (address != 0 && !read_memory(address, &set, static_cast<size_t>(count + 7) / 8))
        return false;
      for (int fd = 0; fd < count; ++fd) {
        if (FD_ISSET(fd, &set) && !add_descriptor(fd, direction)) return false;
      }
      return true;
    };
    return count <= FD_SETSIZE && add_set(call_.arguments[1], Direction::kIn) &&
           add_set(call_.arguments[2], Direction::kOut) &&
           add_set(call_.arguments[3], Direction::kIn);
  }

  // A wait for a process group is taken as one for any child.
  bool explain_wait_for_child() {
    wait.kind = ThreadWait::Kind::kChild;
    if (call_.number == SYS_wait4) {
      wait.child = std::max(as_int(call_.arguments[0]), 0);
    } else if (as_int(call_.arguments[0]) == P_PID) {
      wait.child = as_int(call_.arguments[1]);
    }
    return true;
  }

  bool explain_futex() {
    if (const SharedMapping* const memory = mappings_.shared_by(call_)) {
      wait.kind = ThreadWait::Kind::kSharedFutex;
      wait.ended_through = {Endpoint::of(*memory)};
      wait.has_name = memory->has_name();
    }
    return call_.is_futex_wait();
  }

  pid_t process_;
  const Mappings& mappings_;
  const BlockedCall& call_;
};

}  // namespace

// An event loop may have a timer among its descriptors.
bool is_standing_by(pid_t process) {
  return std::ranges::all_of(internal::threads_of(process), [&](internal::ProcessStatus status) {
    const auto call = BlockedCall::of(internal::id_of(status), process);
    const std::optional<CallType> type = call ? type_if_endless(*call) : std::nullopt;
    return status["State"].starts_with('Z') ||
           (type && type != CallType::kEpoll && !internal::has_signal(status["SigCgt"], SIGALRM));
  });
}

// A running process costs one small read.
std::optional<Blockage> Blockage::of(pid_t process) {
  Blockage blockage;
  internal::ThreadLister threads(process);
  while (const pid_t thread = threads.next()) {
    const std::optional<BlockedCall> call = BlockedCall::of(thread, process);
    if (!call || !type_if_endless(*call)) return std::nullopt;
    blockage.threads.push_back({thread, *call, ""});
  }
  for (internal::ProcessStatus& status : internal::threads_of(process)) {
    const auto thread = std::ranges::find(blockage.threads, internal::id_of(status), &Thread::id);
    if (thread == blockage.threads.end() || !status["State"].starts_with('S')) return std::nullopt;
    thread->wake_ups = status["voluntary_ctxt_switches"];
    blockage.watches_children = internal::has_signal(status["SigCgt"], SIGCHLD);
  }
  return blockage.threads.empty() ? std::nullopt : std::optional(blockage);
}

std::optional<std::vector<ThreadWait>> explain(pid_t process, const Blockage& blockage) {
  const Mappings mappings(process);
  if (!mappings.has_board()) return std::nullopt;
  std::vector<ThreadWait> waits;
  for (const Blockage::Thread& thread : blockage.threads) {
    Explainer explainer(process, mappings, thread);
    if (!explainer.explain()) return std::nullopt;
    waits.push_back(std::move(explainer.wait));
  }
  return waits;
}

}  // namespace tensan::checker
