#include "tensan/diag/symbols/cached_symbols.h"

#include <link.h>

#include <atomic>
#include <deque>
#include <memory>
#include <new>
#include <set>
#include <unordered_map>
#include <utility>

#include "tensan/base/arch/context.h"
#include "tensan/base/sync/fork.h"
#include "tensan/base/sync/lazy.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/options_internal.h"
#include "tensan/diag/symbols/libdw.h"
#include "tensan/diag/symbols/lookup.h"

namespace tensan::internal {
namespace {

// One batch of look-ups in libdw. The thread that runs it shares ownership, because the caller may
// time out and leave.
struct Job {
  void run() noexcept {
    try {
      results = read_debug_info(instructions);
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
    finished.store(true);
  }

  std::vector<uintptr_t> instructions;
  std::vector<std::vector<Frame>> results;
  bool out_of_memory = false;
  std::atomic<bool> finished{false};
};

// Runs the job on a thread of its own if possible, so that it can time out and has enough stack.
bool finishes_in_time(const std::shared_ptr<Job>& job) {
  const auto main = [](void* share) -> void* {
    const HiddenFromTsan hidden;
    const std::unique_ptr<std::shared_ptr<Job>> own(static_cast<std::shared_ptr<Job>*>(share));
    (*own)->run();
    return nullptr;
  };
  auto* share = new std::shared_ptr<Job>(job);
  pthread_t thread;
  if (tsan_lost_this_child() || start_thread(thread, kReporterStackBytes, main, share) != 0) {
    main(share);
    return true;
  }
  const Deadline deadline(report_timeout_seconds());
  while (!job->finished.load() && !deadline.passed()) pause_briefly();
  const bool finished = job->finished.load();
  finished ? pthread_join(thread, nullptr) : pthread_detach(thread);
  return finished;
}

uint64_t count_unloaded_modules() {
  uint64_t count = 0;
  const auto read = [](dl_phdr_info* info, size_t /*size*/, void* result) {
    *static_cast<uint64_t*>(result) = info->dlpi_subs;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return count;
}

// Frames and their names are never freed, so views of them need no owner.
struct Cache {
  void insert(const Job& job) TENSAN_REQUIRES(mutex) {
    for (size_t i = 0; i < job.instructions.size(); ++i) {
      std::vector<FrameView>& frames = storage.emplace_back();
      for (const Frame& each : job.results[i]) {
        frames.push_back(
            {*names.insert(each.function).first, *names.insert(each.file).first, each.line});
      }
      by_instruction[job.instructions[i]] = frames;
    }
  }

  Mutex mutex{LockRank::kSymbolCache};
  std::unordered_map<uintptr_t, std::span<const FrameView>> by_instruction TENSAN_GUARDED_BY(mutex);
  uint64_t unloaded_modules TENSAN_GUARDED_BY(mutex) = 0;
  std::deque<std::vector<FrameView>> storage TENSAN_GUARDED_BY(mutex);
  std::set<std::string> names TENSAN_GUARDED_BY(mutex);
  // A job that has timed out. No other job starts until it finishes.
  std::shared_ptr<Job> overdue TENSAN_GUARDED_BY(mutex);
};

constinit Lazy<Cache> process_cache;
constinit ForkGate lookup_gate(LockRank::kSymbolLookups);
const ForkRegistration kForkRegistration = close_across_fork<lookup_gate>();

}  // namespace

CachedSymbols::CachedSymbols(std::span<const StackView> stacks) noexcept {
  try {
    load(stacks);
  } catch (const std::bad_alloc&) {
    problem_ = "there was no memory to look up names";
  }
}

void CachedSymbols::load(std::span<const StackView> stacks) {
  const HiddenFromTsan hidden;
  const ForkGate::Pass pass(lookup_gate);
  Cache& cache = process_cache.get(std::make_unique<Cache>);
  const uint64_t unloaded = count_unloaded_modules();
  const MutexLock lock(cache.mutex);
  // Another library may have taken the addresses of one that was unloaded.
  if (std::exchange(cache.unloaded_modules, unloaded) != unloaded) cache.by_instruction.clear();

  const auto job = std::make_shared<Job>();
  for (const StackView& stack : stacks) {
    for (void* address : stack.addresses) {
      const uintptr_t instruction = instruction_before(address);
      if (const auto known = cache.by_instruction.find(instruction);
          known != cache.by_instruction.end()) {
        frames_.insert(*known);
      } else if (frames_.try_emplace(instruction).second) {
        job->instructions.push_back(instruction);
      }
    }
  }
  if (job->instructions.empty()) return;

  if (cache.overdue && cache.overdue->finished.load()) cache.overdue.reset();
  if (!cache.overdue && !finishes_in_time(job)) cache.overdue = job;
  if (cache.overdue) {
    problem_ = "reading the debug information took longer than report_timeout_ms";
    return;
  }
  if (job->out_of_memory) throw std::bad_alloc();
  cache.insert(*job);
  for (const uintptr_t each : job->instructions) frames_[each] = cache.by_instruction[each];
}

std::span<const FrameView> CachedSymbols::at(uintptr_t instruction) const {
  const auto found = frames_.find(instruction);
  return found != frames_.end() ? found->second : std::span<const FrameView>();
}

void with_symbols(std::span<const StackView> stacks, void (*use)(const Symbols&, const void*),
                  const void* context) {
  use(CachedSymbols(stacks), context);
}

}  // namespace tensan::internal
