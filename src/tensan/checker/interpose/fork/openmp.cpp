#include "tensan/checker/interpose/fork/openmp.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "tensan/base/system/module.h"
#include "tensan/base/text/text.h"
#include "tensan/checker/interpose/runtime/loader.h"
#include "tensan/checker/interpose/runtime/python.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/runtime/session.h"

namespace tensan::checker {
namespace {

// libgomp keeps a pool for each thread that starts a region.
struct Pool {
  const void* runtime;  // Where its module begins.
  CapturedStack started;
  const CapturedStack* abandoned_by;
};

struct Membership {
  // The pools that this thread leads, one for each runtime.
  std::array<Pool, 4> pools;

  // If this thread is a libgomp worker: its leader's thread ID, and the pool that it is in.
  pid_t serves;
  Pool* pool;
};
using Memberships = PerThread<Membership, Part::kPools>;

constinit thread_local bool leads_pools = false;

int ask(const Module& runtime, std::string_view function) {
  return reinterpret_cast<int (*)()>(runtime.find(function))();
}

// LLVM's and Intel's runtimes have libgomp's functions too, and survive a fork.
bool is_gnu(const Module& runtime) { return runtime.find("__kmpc_fork_call") == nullptr; }

bool is_runtime(const Module& module) {
  return module.find("omp_get_level") != nullptr &&
         (module.find("GOMP_parallel") != nullptr || !is_gnu(module));
}

// The OpenMP runtime that is creating a thread, if any. A sanitizer's wrapper may add a frame.
Module runtime_that_calls(const CallSite& site) {
  std::array<void*, 2> callers = {};
  quick_unwinder.unwind(site, std::span(callers).first(has_sanitizer_heap() ? 2 : 1));
  for (const void* caller : callers) {
    if (const Module module(caller); is_runtime(module)) return module;
  }
  return Module(nullptr);
}

std::string name_of(const Module& module) {
  return internal::quote(internal::find_module(reinterpret_cast<uintptr_t>(module.begin()))->path);
}

// Names the runtime and a module that depends on it, preferring one that was on the stack when
// the pool started.
std::string describe_runtime(const Module& runtime, const CapturedStack& started) {
  Module importer(nullptr);
  const auto consider = [&](const Module& module) {
    if (!importer && module.needs(runtime)) importer = module;
  };
  for (const void* address : started.frames()) consider(Module(address));
  for_each_module(consider);
  return name_of(runtime) +
         (importer ? ", brought by " + name_of(importer) : ", loaded at run time");
}

void check_mixture(const Module& runtime, const CallSite& site) {
  struct Started {
    const void* runtime;
    CapturedStack origin;
  };
  constinit static std::array<std::atomic<const Started*>, 8> started = {};
  const auto is_this = [&](const Started* each) {
    return each != nullptr && each->runtime == runtime.begin();
  };
  if (std::ranges::any_of(started, is_this)) return;
  Started& own = make_permanent<Started>(runtime.begin(), CapturedStack());
  own.origin.capture(site);
  for (std::atomic<const Started*>& slot : started) {
    const Started* other = nullptr;
    if (slot.compare_exchange_strong(other, &own)) break;
    if (is_this(other)) return;
  }
  const Started& first = *started[0];
  const Module earlier(first.runtime);
  if (&first == &own || !earlier) return;
  report_here(
      {.kind = internal::kMixedOpenMp,
       .message = fmt::format(
           "a second OpenMP runtime starts a pool of threads\n  this one is {}\n  the first is {}",
           describe_runtime(runtime, own.origin), describe_runtime(earlier, first.origin)),
       .stacks = first.origin.labelled("the first started its pool here"),
       .hint = fmt::format(
           "the pools compete for the processors, and neither sees the other's settings or locks; "
           "{}",
           is_in_python() ? "install these packages from one source, so that they share a runtime"
                          : "build these against one runtime")});
}

Pool* own_pool(const Module& runtime, const CallSite& site) {
  Membership* const own = Memberships::own();
  if (own == nullptr) return nullptr;
  if (!std::exchange(leads_pools, true)) {
    for (Pool& pool : own->pools) pool = {nullptr, pool.started, nullptr};
  }
  for (Pool& pool : own->pools) {
    if (pool.runtime == nullptr) {
      pool.runtime = runtime.begin();
      pool.started.capture(site);
    }
    if (pool.runtime == runtime.begin()) return &pool;
  }
  return nullptr;
}

// Detects the host fallback of a `target` region, which has a pool of its own.
bool is_called_back_by(const Module& runtime) {
  std::array<void*, 64> frames;
  return std::ranges::any_of(
      std::span(frames).first(quick_unwinder.unwind(TENSAN_CALL_SITE(), frames)),
      [&](const void* address) { return runtime.contains(address); });
}

// Whether libgomp would use the thread's pool for this region. A nested region starts
// its own threads.
bool needs_pool(const Module& runtime, unsigned requested) {
  const bool is_dynamic = ask(runtime, "omp_get_dynamic") != 0;
  if (requested == 1 ||
      ((requested == 0 || is_dynamic) && ask(runtime, "omp_get_max_threads") == 1))
    return false;
  return ask(runtime, "omp_get_level") == 0 && ask(runtime, "omp_get_max_active_levels") > 0 &&
         ask(runtime, "omp_get_thread_limit") > 1 &&
         (!is_dynamic || ask(runtime, "omp_get_num_procs") > 1) && !is_called_back_by(runtime);
}

std::string cure(unsigned requested) {
  if (is_in_python()) {
    return "start workers with multiprocessing's 'spawn' or 'forkserver' method, or keep the child "
           "to one "
           "thread with torch.set_num_threads(1) or threadpoolctl; setting OMP_NUM_THREADS in the "
           "child does nothing";
  }
  return fmt::format(
      "call omp_pause_resource_all(omp_pause_soft) before the fork, or in the child {}use a new "
      "thread; setting OMP_NUM_THREADS there does nothing",
      requested == 0 ? "call omp_set_num_threads(1) or " : "ask for one thread or ");
}

}  // namespace

void note_new_thread(ThreadRecord& thread, const CallSite& site) {
  if (Membership* const earlier = Memberships::find(thread)) earlier->pool = nullptr;
  const Module runtime = checks.openmp ? runtime_that_calls(site) : Module(nullptr);
  if (!runtime || own_thread_record == nullptr) return;
  start_session();
  if (!checks.openmp) return;  // The options may only now have been read.
  const OwnWork own_work;
  check_mixture(runtime, site);
  if (!is_gnu(runtime) || ask(runtime, "omp_get_level") != 1) return;
  Membership& worker = Memberships::of(thread);
  worker.serves = own_thread_record->id;
  worker.pool = own_pool(runtime, site);
}

void note_abandoned_pools(const CapturedStack* fork) {
  Memberships::for_each_other([&](const ThreadRecord& thread, const Membership& worker) {
    if (!thread.is_live() || worker.pool == nullptr || worker.serves != own_thread_record->id ||
        fork == nullptr)
      return;
    worker.pool->abandoned_by = fork;
    has_abandoned_pool = true;
  });
}

void check_openmp_region(const void* entry, unsigned threads) {
  const Module runtime(entry);
  Membership* const own = Memberships::own();
  if (own == nullptr) return;
  const auto pool = std::ranges::find(own->pools, runtime.begin(), &Pool::runtime);
  if (pool == own->pools.end() || pool->abandoned_by == nullptr || !needs_pool(runtime, threads))
    return;
  const OwnWork own_work;
  Stacks stacks = pool->abandoned_by->labelled("forked here");
  append(stacks, pool->started.labelled("the pool was started here"));
  const bool counts = report_here(
      {.kind = internal::kOpenMpAfterFork,
       .message = fmt::format(
           "a forked child enters a parallel region, and would wait for ever for threads that "
           "stayed in the parent\n  the runtime is {}",
           describe_runtime(runtime, pool->started)),
       .stacks = std::move(stacks),
       .hint = cure(threads)});
  if (counts) internal::halt();
}

}  // namespace tensan::checker
