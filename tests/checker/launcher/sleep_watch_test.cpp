// The tests make the watch look, so none of them waits for its clock.

#include "tensan/checker/launcher/sleep_watch.h"

#include <gtest/gtest.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <functional>
#include <string>
#include <thread>

#include "tensan/base/system/process_tree.h"
#include "tensan/checker/launcher/board_file.h"
#include "tensan/diag/crash/interrupt.h"

namespace tensan::checker {
namespace {

using internal::BlockedCall;
using Sleep = std::function<void()>;

constexpr timespec kHour = {3600, 0};
std::array<int, 3> futexes = {};  // The last stands for Python's lock.

Sleep on_futex(const int& futex, const timespec* limit = nullptr, int operation = FUTEX_WAIT) {
  return [&futex, limit, operation] { syscall(SYS_futex, &futex, operation, 0L, limit, 0L, 0L); };
}

// Interrupts a call, each time.
void carry_on(int signal) { sysv_signal(signal, carry_on); }

class Watching : public testing::Test {
 protected:
  ~Watching() override {
    for (const pid_t process : processes_) end(process);
  }

  // Starts a process that has a thread in each of these calls, and waits until they are.
  pid_t start(const std::vector<Sleep>& sleeps, const std::function<void()>& prepare = [] {}) {
    internal::Pipe ready;
    const pid_t process = fork();
    if (process == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      sysv_signal(SIGUSR1, carry_on);
      prepare();
      std::atomic<size_t> started = 0;
      const auto repeat = [&](const Sleep& sleep) {
        for (++started;;) sleep();
      };
      for (size_t i = 1; i < sleeps.size(); ++i) std::thread(repeat, sleeps[i]).detach();
      while (started + 1 < sleeps.size()) std::this_thread::yield();
      ready.writer = Descriptor();
      repeat(sleeps[0]);
    }
    ready.writer = Descriptor();
    char nothing = 0;
    EXPECT_EQ(read(ready.reader.get(), &nothing, 1), 0);
    await_sleep(process);
    const uintptr_t lock = internal::address_of(&futexes.back());
    board().newcomers.add(process, {lock, lock + 1});
    return processes_.emplace_back(process);
  }

  static void end(pid_t process) {
    if (waitpid(process, nullptr, WNOHANG) != 0) return;
    kill(process, SIGKILL);
    waitpid(process, nullptr, 0);
  }

  static void await_sleep(pid_t process) {
    internal::ThreadLister threads(process);
    while (const pid_t thread = threads.next()) {
      while (!BlockedCall::of(thread, process)) std::this_thread::yield();
    }
  }

  // Returns when the main thread is asleep again.
  static void wake(pid_t process) {
    const auto sleeps = [&] { return internal::threads_of(process)[0]["voluntary_ctxt_switches"]; };
    const std::string before = sleeps();
    kill(process, SIGUSR1);
    while (sleeps() == before) std::this_thread::yield();
    await_sleep(process);
  }

  // Looks that many times. Gives, for each request, the look, the futex and whether it seems stuck.
  std::string requests_in(int looks) {
    std::string text;
    for (int look = 1; look <= looks; ++look) {
      siginfo_t info = {};
      info.si_code = SI_QUEUE;
      info.si_value = board().requests.add({});
      watch.look();
      const void* const end = board().requests.add({}).sival_ptr;
      while ((info.si_ptr = static_cast<char*>(info.si_ptr) + 1) != end) {
        const Request request = board().requests.find(info).value_or(Request());
        EXPECT_EQ(request.kind, Request::Kind::kAsleep);
        const uintptr_t futex = request.call.value_or(BlockedCall()).futex();
        text +=
            fmt::format("{}:{}{} ", look, (futex - internal::address_of(&futexes)) / sizeof(int),
                        request.seems_stuck ? "!" : "");
      }
    }
    return text;
  }

  Board& board() { return file.board(); }

  BoardFile file{""};
  SleepWatch watch{board()};

 private:
  std::vector<pid_t> processes_;
};

TEST_F(Watching, AsksOneThreadOnceAfterFiveLooks) {
  start({on_futex(futexes[0]), on_futex(futexes[1])});
  EXPECT_EQ(requests_in(30), "5:0! ");
}

TEST_F(Watching, LooksOnlyWhenDue) {
  const internal::Deadline second_look(0.5);
  start({on_futex(futexes[0])});
  for (int i = 0; i < 100; ++i) watch.look_if_due();
  const std::string requests = requests_in(4);
  EXPECT_TRUE(requests == "4:0! " || second_look.passed()) << requests;
}

TEST_F(Watching, AsksTheFirstThreadThatAcceptsTheSignal) {
  const Sleep deaf = [] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    on_futex(futexes[0])();
  };
  start({deaf, on_futex(futexes[1])});
  EXPECT_EQ(requests_in(9), "5:1! ");
}

TEST_F(Watching, AsksEachThreadInTurnIfOneWantsPythonsLock) {
  start({on_futex(futexes[0]), on_futex(futexes[2], &kHour), on_futex(futexes[1])});
  EXPECT_EQ(requests_in(14), "5:0! 6:1! 10:0! 11:1! ");
}

TEST_F(Watching, LeavesAloneAProcessThatMayWake) {
  auto* const shared = static_cast<int*>(
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (const Sleep& other : {on_futex(futexes[1], &kHour), on_futex(*shared), Sleep(pause)})
    start({on_futex(futexes[0]), other});
  const pid_t stopped = start({on_futex(futexes[0])});
  kill(stopped, SIGSTOP);
  waitpid(stopped, nullptr, WUNTRACED);
  EXPECT_EQ(requests_in(6), "");

  start({on_futex(futexes[0]), on_futex(*shared, nullptr, FUTEX_WAIT_PRIVATE)});
  EXPECT_EQ(requests_in(5), "5:0 ");
  munmap(shared, sizeof(int));
}

TEST_F(Watching, LeavesAloneAProcessThatHasNoChecker) {
  start({on_futex(futexes[0])}, [&] { munmap(&board(), sizeof(Board)); });
  EXPECT_EQ(requests_in(6), "");
}

TEST_F(Watching, AWakeUpStartsTheCountAgain) {
  const pid_t process = start({on_futex(futexes[0])});
  EXPECT_EQ(requests_in(4), "");
  wake(process);
  EXPECT_EQ(requests_in(5), "5:0! ");
}

TEST_F(Watching, AsksAgainOnlyAboutAnotherWait) {
  const Sleep twice_on_each = [count = size_t{0}]() mutable { on_futex(futexes[count++ / 2])(); };
  const pid_t process = start({twice_on_each});
  EXPECT_EQ(requests_in(5), "5:0! ");
  for (const char* requests : {"", "5:1! "}) {
    wake(process);
    EXPECT_EQ(requests_in(9), requests);
  }
}

TEST_F(Watching, BesideABusyProcessASleeperSeemsStuckOnlyAfterLong) {
  start({on_futex(futexes[0])});
  start({on_futex(futexes[1], &kHour)});
  EXPECT_EQ(requests_in(30), "5:0 21:0! ");
}

TEST_F(Watching, AProcessIsBusyIfTimeAloneWillWakeIt) {
  std::array<int, 2> ends = {};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  const Descriptor socket(ends[0]);
  const Descriptor peer(ends[1]);
  std::array<char, 1> byte = {};
  iovec part = {byte.data(), 1};
  const Sleep reads = [&] { std::ignore = read(socket.get(), byte.data(), 1); };
  const std::vector<Sleep> endless = {
      reads,
      [&] { recv(socket.get(), byte.data(), 1, 0); },
      [&] {
        msghdr message = {};
        message.msg_iov = &part;
        message.msg_iovlen = 1;
        std::ignore = recvmsg(socket.get(), &message, 0);
      },
      on_futex(futexes[1]),
      [] { poll(nullptr, 0, -1); },
      [] { ppoll(nullptr, 0, nullptr, nullptr); },
      [] { pselect(0, nullptr, nullptr, nullptr, nullptr, nullptr); }};
  start(endless);
  start({on_futex(futexes[0])});
  pid_t busy = start({reads}, [] { carry_on(SIGALRM); });
  EXPECT_EQ(requests_in(5), "5:0 ");
  for (const Sleep& timed :
       std::vector<Sleep>{[] { sleep(3600); }, [] { poll(nullptr, 0, INT32_MAX); },
                          [] { ppoll(nullptr, 0, &kHour, nullptr); },
                          [] { pselect(0, nullptr, nullptr, nullptr, &kHour, nullptr); }}) {
    end(busy);
    busy = start({reads, timed});
    EXPECT_EQ(requests_in(1), "");
  }
  end(busy);
  EXPECT_EQ(requests_in(1), "1:0! ");
}

}  // namespace
}  // namespace tensan::checker
