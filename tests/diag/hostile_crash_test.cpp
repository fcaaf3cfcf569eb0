// Crash reports when the process or the system is already broken.

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "tensan/base/build.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/error.h"
#include "tests/support/alone.h"
#include "tests/support/eventually.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

// Long enough for every step that is not made to hang, on a busy machine too.
constexpr const char* kImpatient = ":report_timeout_ms=1500";

void install_and_crash() {
  install_crash_handler();
  write_near_null();
}

testing::AssertionResult is_one_whole_report(const Outcome& outcome, int signal = SIGSEGV) {
  if (outcome.count("ERROR: tensan") != 1 || outcome.count("\nnote: ") != 0) {
    return testing::AssertionFailure() << outcome.output;
  }
  return outcome.died_by(signal) ? outcome.says("\nSUMMARY: tensan: crash ~:[0-9]+ in ")
                                 : outcome.died_by(signal);
}

void expect_offsets_and_note(const Outcome& outcome, const std::string& note) {
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(
      outcome.says("#0 0x[0-9a-f]+ ./~diag_test\\+0x.*note: " + note + "\nSUMMARY: tensan"));
}

TEST(HostileCrash, NoSymbolizer) {
  const Outcome outcome = run_alone("", [] {
    setenv("PATH", "/nonexistent", 1);
    install_and_crash();
  });
  expect_offsets_and_note(outcome, "no symbolizer was found~");
}

TEST(HostileCrash, LlvmsSymbolizerCannotStart) {
  const Scratch scratch;
  scratch.write("llvm-addr2line", "#!/bin/sh\nexit 127\n");
  std::filesystem::rename(scratch.write_symbolizer(), scratch.path("addr2line"));
  const Outcome outcome = run_alone("", [&] {
    setenv("PATH", scratch.path("").c_str(), 1);
    install_and_crash();
  });
  EXPECT_TRUE(is_one_whole_report(outcome));
  EXPECT_TRUE(outcome.says("#0 ~the_function"));
}

TEST(HostileCrash, ASymbolizerThatHangs) {
  const Scratch scratch;
  const std::string program = scratch.write("hangs", "#!/bin/sh\nsleep 1000\n");
  expect_offsets_and_note(run_alone("symbolizer=" + program + kImpatient, install_and_crash),
                          "the symbolizer ~ took longer than report_timeout_ms");
}

TEST(HostileCrash, ASymbolizerThatTalksNonsenseForEver) {
  const Scratch scratch;
  const std::string program = scratch.write("babbles", "#!/bin/sh\nyes\n");
  expect_offsets_and_note(run_alone("symbolizer=" + program, install_and_crash), "~ failed");
}

// UBSan checks a virtual call through a new pipe, and reports the call if it cannot make one.
#if !TENSAN_HAS_FEATURE(undefined_behavior_sanitizer)
TEST(HostileCrash, NoFileDescriptorsLeft) {
  const Scratch scratch;
  const Outcome outcome = run_alone("log_path=" + scratch.path("log"), [] {
    install_crash_handler();
    constexpr rlimit kFew = {32, 32};
    setrlimit(RLIMIT_NOFILE, &kFew);
    while (dup(STDERR_FILENO) >= 0) {
    }
    write_near_null();
  });
  expect_offsets_and_note(outcome, "~ failed");
}
#endif

TEST(HostileCrash, TheLogIsAFullPipe) {
  const Scratch scratch;
  const std::string options =
      "log_path=stdout:report_timeout_ms=1000:json_path=" + scratch.path("json");
  const Outcome outcome = run_alone(options, [] {
    std::array<int, 2> ends;
    opaque(pipe2(ends.data(), O_NONBLOCK));
    while (write(ends[1], "x", 1) == 1) {
    }
    fcntl(ends[1], F_SETFL, 0);
    dup2(ends[1], STDOUT_FILENO);
    install_and_crash();
  });
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(scratch.read("json").starts_with(R"({"version":1,"kind":"crash")"));
}

TEST(HostileCrash, StandardErrorIsABrokenPipe) {
  const Outcome outcome = run_alone("", [] {
    std::array<int, 2> ends;
    opaque(pipe(ends.data()));
    dup2(ends[1], STDERR_FILENO);
    close(ends[0]);
    install_and_crash();
  });
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
}

TEST(HostileCrash, AnEarlierHandlerThatHangs) {
  const Outcome outcome = run_alone("report_timeout_ms=500", [] {
    std::signal(SIGSEGV, [](int) {
      while (opaque(true)) sleep(1);
    });
    install_and_crash();
  });
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
}

TEST(HostileCrash, AnExceptionWhoseMessageFaults) {
  struct Broken : std::exception {
    const char* what() const noexcept override { return write_near_null(), ""; }
  };
  const Outcome outcome = run_alone("", [] {
    install_crash_handler();
    std::thread([] { throw Broken(); }).join();
  });
  EXPECT_TRUE(outcome.died_by(SIGABRT));
  EXPECT_TRUE(outcome.says("std::terminate.*reading the cause failed with SIGSEGV\nSUMMARY"));
}

#if !TENSAN_ASAN && !TENSAN_TSAN  // They have allocators of their own.

// glibc takes no lock in a process that has never had a second thread.
void make_malloc_lock() {
  std::thread([] {}).join();
}

TEST(HostileCrash, TheAllocatorsLockIsHeld) {
  EXPECT_TRUE(is_one_whole_report(run_alone("", [] {
    make_malloc_lock();
    install_crash_handler();
    cookie_io_functions_t functions = {};
    functions.write = [](void*, const char*, size_t) { return write_near_null(), ssize_t{0}; };
    stderr = fopencookie(nullptr, "w", functions);
    std::setvbuf(stderr, nullptr, _IONBF, 0);
    malloc_stats();  // It prints with the lock held.
  })));
}

TEST(HostileCrash, TheHeapIsCorrupt) {
  const Outcome outcome = run_alone("", [] {
    make_malloc_lock();
    install_crash_handler();
    auto* block = static_cast<char*>(opaque(std::malloc(20000)));
    std::memset(block + opaque(malloc_usable_size(block)), 0xff, 64);
    std::free(opaque(block));
    keep_frame();
  });
  EXPECT_TRUE(is_one_whole_report(outcome, SIGABRT));
}

#endif

TEST(HostileCrash, ManyThreadsAtOnce) {
  EXPECT_TRUE(is_one_whole_report(run_alone("", [] {
    install_crash_handler();
    std::atomic<int> waiting = 4;
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&] {
        for (--waiting; waiting > 0;) {
        }
        write_near_null();
      });
    }
  })));
}

TEST(HostileCrash, TheProgramExitsMeanwhile) {
  const Scratch scratch;
  const Outcome outcome = run_alone("log_path=" + scratch.path("log"), [&] {
    install_crash_handler();
    std::thread(write_near_null).detach();
    eventually([&] { return !scratch.read("log").empty(); });
  });
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_NE(scratch.read("log").find("SUMMARY: tensan: crash"), std::string::npos);
}

TEST(HostileCrash, WhileTheProgramIsExiting) {
  const Scratch scratch;
  const Outcome outcome = run_alone("log_path=" + scratch.path("log"), [&] {
    static const Scratch* folder = &scratch;
    std::atexit([] {
      std::thread(write_near_null).detach();
      eventually([] { return !folder->read("log").empty(); });
    });
    install_crash_handler();
  });
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
}

TEST(HostileCrash, InAChildForkedWhileItsParentCrashes) {
  const Outcome outcome = run_alone("", [] {
    std::signal(SIGABRT, [](int) {
      if (_Fork() == 0) write_near_null();
      int status = 0;
      wait(&status);
      _exit(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    });
    std::signal(SIGSEGV, SIG_DFL);
    install_crash_handler();
    std::abort();
  });
  EXPECT_TRUE(outcome.exited_with(SIGSEGV));
  EXPECT_TRUE(outcome.says("SIGABRT.*SUMMARY: tensan.*SIGSEGV.*SUMMARY: tensan: crash ~faults.h"));
}

void churn_heap(std::atomic<int>& rounds) {
  for (size_t size = 1;; size = (size * 31 + 7) % 70000, ++rounds) {
    const std::vector<char> block(size);
    opaque(block.data());
    if (size % 8 == 0) opaque(Error("made and dropped").what());
  }
}

// Some runs fault while other threads allocate. Others signal an allocating thread at any point.
TEST(HostileCrash, UnderConcurrentAllocation) {
  const char* wanted = std::getenv("TENSAN_TEST_CRASHES");
  const int crashes = wanted != nullptr ? std::stoi(wanted) : 12;
  int reports = 0;
  for (int i = 0; i < crashes; ++i) {
    // TSan can be interrupted with its own lock held, and then no instrumented code can run.
    const int signal = i % 2 == 0 || internal::kTsan ? SIGSEGV : SIGABRT;
    const Outcome outcome = run_alone("", [&] {
      install_crash_handler();
      std::atomic<int> rounds = 0;
      std::jthread first(churn_heap, std::ref(rounds));
      const std::jthread second(churn_heap, std::ref(rounds));
      eventually([&] { return rounds > 200 + i; });
      signal == SIGSEGV ? write_near_null() : void(pthread_kill(first.native_handle(), signal));
    });
    const bool reported = outcome.died_by(signal) && outcome.count("SUMMARY: tensan: crash") == 1 &&
                          outcome.count("\nnote: ") == 0;
    EXPECT_TRUE(reported) << "crash " << i << ", status " << outcome.status << ":\n"
                          << outcome.output;
    reports += reported ? 1 : 0;
  }
  std::printf("%d crashes gave %d reports\n", crashes, reports);
}

}  // namespace
}  // namespace tensan::test
