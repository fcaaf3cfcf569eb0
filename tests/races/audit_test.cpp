// What engine=audit finds in tensors, in every preset. TSan's part is in the specimens.

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bitset>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <utility>

#include "tensan/base/memory.h"
#include "tensan/base/random.h"
#include "tensan/engine/parallel_for.h"
#include "tensan/tensor/tensor.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

void load(const float* element) {
  [[maybe_unused]] const float value = *static_cast<const volatile float*>(element);
}

class Audit : public testing::Test {
 protected:
  void run(const TaskSpec& spec, Function<> body) {
    TaskSpec named = spec;
    named.name = "t";
    engine.push(named, std::move(body));
    engine.wait_all();
  }

  Engine engine{parse_options("engine=audit:parallel=openmp:workers=2")};
  const EngineScope scope{engine};
  const Tensor x = Tensor::zeros(DType::kFloat32, {3000}, "x");
  float* const data = x.data<float>();
  std::array<float, 4> foreign = {};
  const Tensor imported = Tensor::wrap(DType::kFloat32, {4},
                                       std::as_writable_bytes(std::span(foreign)), {}, "imported");
};
using AuditDeathTest = Audit;

#define EXPECT_FINDING(statement, text) EXPECT_EXIT(statement, testing::ExitedWithCode(66), text)

TEST_F(AuditDeathTest, TheReportHasTheTaskTheTensorBothPlacesAndTheCure) {
  EXPECT_FINDING(run({}, [&] { load(data + 2999); }),
                 "^==[0-9]+==ERROR: tensan: undeclared-read\n"
                 "task 't' reads 'x' at byte 11996, which it did not declare\n"
                 "    #0 [^\n]*load[^\n]*audit_test.cpp.*"
                 "task 't' was pushed here:\n    #0 [^\n]*Audit::run[^\n]*audit_test.cpp.*"
                 "'x' was created here:\n.*"
                 "hint: add 'x' to .reads where task 't' is pushed\nSUMMARY");
}

// Pages are protected in ranges. A range must not include a declared variable or an unrelated page.
TEST_F(Audit, OpensExactlyWhatATaskDeclares) {
  constexpr size_t kPages = 24;
  const auto page_bytes = static_cast<size_t>(getpagesize());
  auto* pages = static_cast<std::byte*>(mmap(nullptr, kPages * page_bytes, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::array<std::optional<Var>, kPages> vars;
  internal::Random random(1);
  for (int round = 0; round < 400; ++round) {
    const size_t toggled = random.below(kPages);
    if (vars[toggled]) {
      engine.delete_var(*std::exchange(vars[toggled], std::nullopt));
    } else {
      vars[toggled] = engine.new_var(
          {.memory = {pages + (toggled * page_bytes), page_bytes}, .owns_pages = true});
    }
    TaskSpec spec;
    std::bitset<kPages> expected;
    for (size_t i = 0; i < kPages; ++i) {
      expected[i] = !vars[i] || random.below(3) == 0;
      if (vars[i] && expected[i]) (i % 2 == 0 ? spec.reads : spec.writes).push_back(*vars[i]);
    }
    engine.push(spec, [=] {
      for (size_t i = 0; i < kPages; ++i) {
        const auto address = reinterpret_cast<uintptr_t>(pages + (i * page_bytes));
        ASSERT_EQ(internal::is_readable(address), expected[i]) << "round " << round;
      }
    });
  }
  for (const std::optional<Var>& var : vars) {
    if (var) engine.delete_var(*var);
  }
  engine.wait_all();
  munmap(pages, kPages * page_bytes);
}

// Each thread writes a tensor that no task uses, while an unrelated task runs.
TEST_F(Audit, DoesNotBlameATaskForAThreadThatOutlivesAnother) {
  std::atomic<int> step = 0;
  const auto write_during_next_task = [&](const Tensor& tensor) {
    float* element = tensor.data<float>();
    ++step;
    eventually([&] { return step >= 3; });
    *element = 1;
    ++step;
  };
  std::jthread background;
  std::jthread loader;
  engine.push({}, [&] {
    background = std::jthread([&] {
      const EngineScope own_scope(engine);
      write_during_next_task(Tensor::zeros(DType::kFloat32, {1}));
    });
  });
  ASSERT_TRUE(eventually([&] { return step == 1; }));
  engine.push_async({}, [&](Completion handle) {
    loader = std::jthread([&, done = std::move(handle)]() mutable {
      write_during_next_task(x);
      done.done();
    });
  });
  ASSERT_TRUE(eventually([&] { return step == 2; }));
  run({}, [&] {
    ++step;
    EXPECT_TRUE(eventually([&] { return step == 5; }));
  });
}

TEST_F(Audit, ToleratesAThreadThatBlocksEverySignal) {
  std::jthread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    engine.wait(x.var());
    engine.push({}, [] {});
    load(data);
  }).join();
}

TEST_F(AuditDeathTest, FindsWrites) {
  EXPECT_FINDING(run({}, [&] { data[0] = 1; }), "undeclared-write.*add 'x' to .writes");
  EXPECT_FINDING(run({.reads = {x.var()}}, [&] { std::memset(data, 0, 9000); }),
                 "undeclared-write.*declared read-only.*move 'x' from .reads to .writes");
}

TEST_F(AuditDeathTest, SeesThroughViewsAndEarlierDeclarations) {
  const Tensor view = x.slice(0, -1, 0, -7);
  run({.writes = {x.var()}}, [&] { data[2999] = 1; });
  EXPECT_FINDING(run({}, [&] { load(view.data<float>()); }), "undeclared-read");
}

TEST_F(AuditDeathTest, FollowsATaskOntoItsOwnThreads) {
  EXPECT_FINDING(run({}, [&] { std::jthread([&] { load(data); }); }), "task 't' reads 'x'");
  const auto on_the_other_thread = [&] {
    Rendezvous both(2);
    const std::thread::id own = std::this_thread::get_id();
    parallel_for(0, 2, 1, [&](int64_t, int64_t) {
      if (both.meet() && std::this_thread::get_id() != own) load(data);
    });
  };
  EXPECT_FINDING(run({}, on_the_other_thread), "task 't' reads 'x'");
}

TEST_F(AuditDeathTest, ATaskDoesNotInheritItsParentsDeclarations) {
  const Var inner = engine.new_var();
  const auto parent = [&] {
    engine.push({.name = "child", .writes = {inner}}, [&] { load(data); });
    engine.wait(inner);
  };
  EXPECT_FINDING(run({.reads = {x.var()}}, parent), "task 'child' reads 'x'");
}

TEST_F(AuditDeathTest, ChecksImportedMemoryAtItsAccessors) {
  EXPECT_FINDING(run({}, [&] { load(imported.data<float>()); }), "task 't' reads 'imported'");
  EXPECT_FINDING(run({.reads = {imported.var()}}, [&] { *imported.data<float>() = 1; }),
                 "task 't' writes 'imported', which it declared read-only");
}

TEST_F(AuditDeathTest, ChecksWhatAnAsynchronousTaskHoldsAtItsAccessors) {
  Completion held = push_held(engine, {.writes = {x.var()}});
  EXPECT_FINDING(engine.push({.name = "t"}, [&] { load(x.data<float>()); }), "task 't' reads 'x'");
  held.done();
}

TEST_F(AuditDeathTest, ChecksAnyVariableThatOwnsPages) {
  const auto size = static_cast<size_t>(getpagesize());
  void* page = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::span bytes(static_cast<std::byte*>(page), size);
  EXPECT_ERROR(engine.new_var({.memory = bytes.subspan(1), .owns_pages = true}), "not whole pages");
  const Var var = engine.new_var({.name = "ring", .memory = bytes, .owns_pages = true});
  EXPECT_FINDING(run({}, [&] { bytes[5] = {}; }), "task 't' writes 'ring' at byte 5");
  engine.delete_var(var, [=] { munmap(page, size); });
}

TEST_F(AuditDeathTest, AnyOtherFaultIsStillACrash) {
  void* closed = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  // If a sanitizer has a SIGSEGV handler, it reports the crash and exits with 66.
  const auto crashed = [](int status) {
    return WTERMSIG(status) == SIGSEGV || WEXITSTATUS(status) == 66;
  };
  EXPECT_EXIT(run({}, [&] { load(static_cast<float*>(closed)); }), crashed, "^$|Sanitizer: SEGV");
}

TEST(AuditOptionsDeathTest, WithoutHaltingTheTaskGoesOn) {
  const auto carry_on = [] {
    setenv("TENSAN_OPTIONS", "engine=audit:halt_on_error=0", 1);
    const Tensor x = Tensor::zeros(DType::kInt32, {});
    default_engine().push({.reads = {x.var()}}, [&] { *x.data<int32_t>() = 42; });
    std::fprintf(stderr, "value %d", x.to_vector<int32_t>()[0]);
    std::exit(0);
  };
  EXPECT_FINDING(carry_on(), "undeclared-write.*value 42");
}

TEST_F(Audit, IsSilentOnWhatIsDeclaredCreatedOrWaitedFor) {
  run({.reads = {imported.var()}, .writes = {x.var()}},
      [&] { data[0] = *imported.data<float>() + 1; });
  run({}, [&] {
    const Tensor temporary = Tensor::zeros(DType::kFloat32, {1});
    engine.push({.reads = {x.var()}, .writes = {temporary.var()}},
                [&] { *temporary.data<float>() = data[0]; });
    EXPECT_EQ(temporary.to_vector<float>()[0], 1);
    x.wait();
    data[0] = 2;
  });
  EXPECT_EQ(data[0], 2);
}

TEST_F(Audit, IsSilentOnOtherThreadsEvenWhileATaskRuns) {
  Rendezvous started(2);
  Rendezvous touched(2);
  const std::jthread outsider([&] {
    started.meet();
    data[0] = 5;
    touched.meet();
  });
  run({}, [&] { EXPECT_TRUE(started.meet() && touched.meet()); });
  EXPECT_EQ(data[0], 5);
}

TEST_F(Audit, LeavesPagesOpenForSystemCalls) {
  std::array<int, 2> pipe_ends = {};
  ASSERT_EQ(pipe(pipe_ends.data()), 0);
  run({}, [] {});
  EXPECT_EQ(write(pipe_ends[1], data, 8), 8) << "after wait_all";

  Completion reading = push_held(engine, {.writes = {x.var()}});
  engine.push({}, [] {});
  EXPECT_EQ(read(pipe_ends[0], data, 8), 8) << "for an asynchronous task";
  reading.done();
  for (const int end : pipe_ends) close(end);
}

}  // namespace
}  // namespace tensan::test
