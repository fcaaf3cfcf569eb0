// What engine=audit makes of the host's accesses to tensors.

#include <unistd.h>

#include <array>
#include <bitset>
#include <cstdlib>
#include <future>
#include <utility>

#include "tensan/base/build.h"
#include "tensan/base/memory.h"
#include "tensan/base/random.h"
#include "tensan/tensor/tensor.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

// TSan would report these accesses as races before they are made.
template <class T>
[[gnu::noinline]] TENSAN_UNINSTRUMENTED T fetch(const T* element) {
  return *static_cast<const volatile T*>(element);
}
[[gnu::noinline]] TENSAN_UNINSTRUMENTED void put(float* element) {
  *static_cast<volatile float*>(element) = 9;
}

class HostAccess : public testing::Test {
 protected:
  void push_writer(const Tensor& tensor) {
    engine.push({.name = "update", .writes = {tensor.var()}},
                [tensor] { *tensor.data<float>() += 1; });
  }
  void push_copy(const Tensor& from, const Tensor& to) {
    engine.push({.name = "copy", .reads = {from.var()}, .writes = {to.var()}},
                [from, to] { *to.data<float>() = *from.data<float>(); });
  }

  // Another thread gets the Completion, and uses it once `go` is set.
  std::jthread push_loader(const Tensor& tensor, std::promise<void>& go) {
    std::promise<std::jthread> started;
    engine.push_async({.name = "load", .writes = {tensor.var()}}, [&](Completion handle) {
      started.set_value(
          std::jthread([tensor, done = std::move(handle), ready = go.get_future()]() mutable {
            ready.wait();
            *tensor.data<float>() = 5;
            done.done();
          }));
    });
    return started.get_future().get();
  }

  std::array<float, 4> buffer = {};
  Engine engine{parse_options("engine=audit")};
  const EngineScope scope{engine};
  const Tensor x = Tensor::zeros(DType::kFloat32, {3000}, "x");
  const Tensor y = Tensor::zeros(DType::kFloat32, {1}, "y");
  const Tensor z = Tensor::zeros(DType::kFloat32, {1}, "z");
  float* const data = x.data<float>();
  const Tensor imported =
      Tensor::wrap(DType::kFloat32, {4}, std::as_writable_bytes(std::span(buffer)), {}, "imported");
};
using HostAccessDeathTest = HostAccess;

#define EXPECT_MISSING_WAIT(statement, text) \
  EXPECT_EXIT(statement, testing::ExitedWithCode(66), "tensan: missing-wait\n" text)

TEST_F(HostAccessDeathTest, TheReportHasTheAccessTheTaskAndTheCure) {
  push_writer(x);
  EXPECT_MISSING_WAIT(fetch(data + 2999),
                      "the host reads 'x' at byte 11996 without waiting for task 'update', which "
                      "writes it\n    #0 [^\n]*fetch[^\n]*missing_wait_test.cpp.*"
                      "task 'update' was pushed here:\n    #0 [^\n]*push_writer.*"
                      "'x' was created here:\n.*hint: wait for 'x' first");
}

TEST_F(HostAccessDeathTest, APendingReaderAllowsReadsOnly) {
  push_copy(x, y);
  EXPECT_EQ(fetch(data), 0);
  EXPECT_MISSING_WAIT(put(x.data<float>()), "the host writes 'x'[^\n]* 'copy', which reads it");
}

TEST_F(HostAccessDeathTest, AWaitCoversOnlyWhatItDependsOn) {
  push_writer(x);
  push_copy(x, y);
  push_copy(x, z);
  y.wait();
  EXPECT_EQ(fetch(data), 1);
  EXPECT_MISSING_WAIT(put(data), "the host writes 'x'");
  z.wait();
  put(data);
  push_writer(x);
  y.wait();
  EXPECT_MISSING_WAIT(fetch(data), "the host reads 'x'");
}

TEST_F(HostAccessDeathTest, ATaskThatHasNotStartedIsPendingToo) {
  Completion held = push_held(engine, {.writes = {y.var()}});
  x.wait();
  push_copy(y, x);
  EXPECT_MISSING_WAIT(fetch(data), "the host reads 'x'[^\n]* 'copy'");
  held.done();
}

TEST_F(HostAccessDeathTest, AnyHostThreadIsChecked) {
  push_writer(x);
  EXPECT_MISSING_WAIT(std::jthread([&] { fetch(data); }).join(), "the host reads 'x'");
  std::jthread([&] { x.wait(); }).join();
  EXPECT_EQ(fetch(data), 1);
}

TEST_F(HostAccessDeathTest, AWaitForAParentDoesNotCoverItsChild) {
  engine.push({.writes = {y.var()}}, [&] { push_writer(x); });
  y.wait();
  EXPECT_MISSING_WAIT(fetch(data), "the host reads 'x'");
  engine.wait_all();
  EXPECT_EQ(fetch(data), 1);
}

TEST_F(HostAccess, AWaitForATaskCoversThatTasksOwnWaits) {
  engine.push({.writes = {y.var()}}, [&] {
    push_writer(x);
    x.wait();
  });
  y.wait();
  EXPECT_EQ(fetch(data), 1);
}

TEST_F(HostAccess, AWaitThatThrowsIsStillAWait) {
  engine.push({.reads = {x.var()}, .writes = {y.var()}}, [] { throw Error("broken"); });
  EXPECT_ERROR(y.wait(), "broken");
  put(data);
  EXPECT_EQ(fetch(data), 9);
}

TEST_F(HostAccess, APointerMayBeTakenForALaterTask) {
  for (const Tensor& tensor : {x, imported}) {
    for (int i = 0; i < 3; ++i)
      engine.push({.writes = {tensor.var()}}, [first = tensor.data<float>()] { *first += 1; });
    EXPECT_EQ(tensor.to_vector<float>()[0], 3);
  }
}

TEST_F(HostAccessDeathTest, ASystemCallIsReportedAtTheNextCallOfTheEngine) {
  std::array<int, 2> ends = {};
  ASSERT_EQ(pipe(ends.data()), 0);
  const auto send = [&] {
    const ssize_t sent = write(ends[1], x.data<float>(), 4);
    engine.wait_all();
    return sent;
  };
  push_writer(x);
  EXPECT_MISSING_WAIT(send(), "the host makes a system call on 'x'");
  x.wait();
  EXPECT_EQ(send(), 4);
  for (const int end : ends) close(end);
}

TEST_F(HostAccessDeathTest, ImportedMemoryIsCheckedAtItsAccessors) {
  push_writer(imported);
  EXPECT_MISSING_WAIT((fetch(imported.data<float>()), engine.wait_all()),
                      "the host takes a pointer to 'imported'");
  imported.wait();
  push_copy(imported, y);
  EXPECT_EQ(fetch(imported.data<float>()), 1);
  EXPECT_MISSING_WAIT((put(imported.data<float>()), push_copy(imported, y)),
                      "the host writes 'imported'");
  y.wait();
  put(imported.data<float>());
  engine.wait_all();
}

TEST_F(HostAccessDeathTest, AnAsynchronousTaskIsPendingBeforeAndAfterItsCompletion) {
  const auto load_and_read = [&](bool reads_early, bool waits) {
    std::promise<void> go;
    std::jthread loader = push_loader(x, go);
    if (reads_early) fetch(x.data<float>() + 1000);
    go.set_value();
    loader.join();
    if (waits) x.wait();
    return fetch(data);
  };
  EXPECT_MISSING_WAIT(load_and_read(true, true), "the host takes a pointer to 'x'[^\n]* 'load'");
  EXPECT_MISSING_WAIT(load_and_read(false, false), "the host reads 'x'[^\n]* 'load'");
  EXPECT_EQ(load_and_read(false, true), 5);
}

TEST_F(HostAccess, TheHostMayDoAnAsynchronousTasksWork) {
  Completion held = push_held(engine, {.writes = {x.var()}});
  put(x.data<float>());
  held.done();
  EXPECT_EQ(fetch(data), 9);
}

TEST_F(HostAccess, AReleaseFunctionMayReadWhatItsVariableCovered) {
  const Var owner = engine.new_var();
  engine.push({.writes = {owner, x.var()}}, [&] { put(data); });
  float seen = 0;
  engine.delete_var(owner, [&] { seen = fetch(data); });
  engine.wait_all();
  EXPECT_EQ(seen, 9);
}

// The model keeps, for each tensor, the set of tasks that a wait for it would cover.
TEST_F(HostAccess, ATensorIsReadableExactlyWhenItsWriterHasBeenWaitedFor) {
  constexpr size_t kTensors = 6;
  constexpr size_t kSteps = 500;
  using Tasks = std::bitset<kSteps + 1>;
  struct Model {
    Tensor tensor = Tensor::zeros(DType::kFloat32, {2});
    size_t writer = 0;
    Tasks before_reads = {};
    Tasks before_writes = {};
  };
  std::array<Model, kTensors> models;
  Tasks waited_for = 1;
  internal::Random random(7);
  for (size_t step = 1; step <= kSteps; ++step) {
    Model& to = models[random.below(kTensors)];
    Model& from = models[random.below(kTensors)];
    if (random.below(4) == 0) {
      to.tensor.wait();
      waited_for |= to.before_writes;
    } else {
      push_copy(from.tensor, to.tensor);
      const Tasks covered = (from.before_reads | to.before_writes).set(step);
      from.before_writes |= covered;
      to.before_reads = to.before_writes = covered;
      to.writer = step;
    }
    for (const Model& model : models) {
      const auto address = reinterpret_cast<uintptr_t>(model.tensor.raw_data());
      ASSERT_EQ(internal::is_readable(address), waited_for[model.writer]) << "step " << step;
    }
  }
}

TEST(HostAccessOptionsDeathTest, WithoutHaltingTheHostGoesOn) {
  const auto carry_on = [] {
    setenv("TENSAN_OPTIONS", "engine=audit:halt_on_error=0", 1);
    const Tensor x = Tensor::zeros(DType::kInt32, {});
    default_engine().push({.writes = {x.var()}}, [&] { *x.data<int32_t>() = 42; });
    std::fprintf(stderr, "value %d", fetch(x.data<int32_t>()));
    std::exit(0);
  };
  EXPECT_MISSING_WAIT(carry_on(), ".*value 42");
}

}  // namespace
}  // namespace tensan::test
