#include <pthread.h>

#include <array>
#include <utility>

#include "tensan/base/system/thread.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

TEST(Workers, ReadersRunTogether) {
  Engine engine(parse_options("workers=3"));
  const Var var = engine.new_var();
  for (int round = 0; round < 50; ++round) {
    // Tiny tasks first, which make all workers but one stand by.
    for (int i = 0; i < round * 20; ++i) engine.push({.writes = {var}}, [] {});
    Rendezvous rendezvous(3);
    for (int i = 0; i < 3; ++i)
      engine.push({.reads = {var}}, [&] { EXPECT_TRUE(rendezvous.meet()); });
    engine.wait(var);
  }
}

TEST(Workers, ATaskStartsWithoutAWait) {
  Engine engine(parse_options("workers=2"));
  std::atomic<int> count = 0;
  for (int i = 1; i <= 200; ++i) {
    engine.push({}, [&] { ++count; });
    ASSERT_TRUE(eventually([&] { return count == i; }));
  }
}

TEST(Workers, TheHighestPriorityStartsFirst) {
  Engine engine(parse_options("workers=1"));
  Rendezvous started(2);
  Rendezvous all_pushed(2);
  engine.push({}, [&] { EXPECT_TRUE(started.meet() && all_pushed.meet()); });
  started.meet();
  std::vector<int> order;
  for (const int priority : {0, -2, 5, -1, 1, 0}) {
    engine.push({.priority = priority}, [&, priority] { order.push_back(priority); });
  }
  all_pushed.meet();
  engine.wait_all();
  EXPECT_EQ(order, (std::vector{5, 1, 0, 0, -1, -2}));
}

TEST(Workers, WaitAllIsNotStarvedByAnotherThreadsPushes) {
  Engine engine(parse_options("workers=2"));
  // A relay of asynchronous tasks keeps the engine from ever being idle.
  std::atomic<int> laps = 0;
  const std::jthread pusher([&](const std::stop_token& stop) {
    Completion previous = push_held(engine, {});
    for (; !stop.stop_requested(); ++laps) std::exchange(previous, push_held(engine, {})).done();
    previous.done();
  });
  ASSERT_TRUE(eventually([&] { return laps > 0; }));
  engine.wait_all();
}

size_t worker_stack_bytes(const char* options,
                          decltype(pthread_attr_getstacksize)* part = pthread_attr_getstacksize) {
  Engine engine(parse_options(options));
  size_t size = 0;
  engine.push({}, [&] {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    part(&attributes, &size);
    pthread_attr_destroy(&attributes);
  });
  engine.wait_all();
  return size;
}

TEST(Workers, HaveTheStatedStackSize) {
  EXPECT_EQ(worker_stack_bytes("worker_stack_kb=3072"), size_t{3} << 20);
  EXPECT_EQ(worker_stack_bytes(""), size_t{8} << 20);
}

// A large frame steps over a single guard page, and then writes into whatever lies below.
TEST(Workers, HaveAGuardThatALargeFrameCannotStepOver) {
  EXPECT_GE(worker_stack_bytes("worker_stack_kb=3072", pthread_attr_getguardsize), size_t{8} << 20);
}

// A frame this large overflows a 512 KiB worker stack, and the crash is easily taken for a race.
TEST(Workers, HoldA700KbFrameByDefault) {
  Engine engine(parse_options("engine=threaded"));
  int sum = 0;
  engine.push({}, [&] {
    std::array<volatile char, 700'000> frame;
    for (size_t i = 0; i < frame.size(); i += 1000) frame[i] = 1;
    for (size_t i = 0; i < frame.size(); i += 1000) sum += frame[i];
  });
  engine.wait_all();
  EXPECT_EQ(sum, 700);
}

TEST(Workers, AreAsManyAsAskedForOrElseOneForEachCpu) {
  EXPECT_EQ(Engine(parse_options("workers=1")).workers(), 1);
  EXPECT_EQ(Engine(parse_options("workers=0")).workers(), internal::available_cpus());
}

TEST(Workers, OptionsBuiltInCodeAreCheckedToo) {
  EXPECT_ERROR(Engine({.workers = -1}), "workers must be an integer from 0");
}

}  // namespace
}  // namespace tensan::test
