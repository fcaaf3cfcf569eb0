// A Probe sees every way in which a kernel can take memory from the heap and give it back.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <span>
#include <vector>

#include "tensan/tensor/probe.h"

namespace tensan::test {
namespace {

using internal::Probe;
using internal::ProbeScope;

constexpr size_t kBlockBytes = 128;
constexpr std::align_val_t kBlockAlignment{64};

struct HeapForm {
  const char* name;
  void* (*take)();
  void (*give)(void*);
  bool throws = false;
  bool clears = false;
};

// These two go through a volatile, or the compiler would turn them into malloc and free.
void* realloc_nothing() {
  void* const volatile nothing = nullptr;
  return std::realloc(nothing, kBlockBytes);
}

void realloc_to_nothing(void* block) {
  void* const volatile left = std::realloc(block, 0);
  std::free(left);
}

void* take_posix_aligned() {
  void* block = nullptr;
  return posix_memalign(&block, 64, kBlockBytes) == 0 ? block : nullptr;
}

std::vector<HeapForm> heap_forms() {
  using std::nothrow;
  const auto free = [](void* block) { std::free(block); };
  return {
      {"malloc", [] { return std::malloc(kBlockBytes); }, free},
      {"calloc", [] { return std::calloc(2, kBlockBytes / 2); }, free, false, true},
      {"aligned_alloc", [] { return std::aligned_alloc(64, kBlockBytes); }, free},
      {"posix_memalign", take_posix_aligned, free},
      {"realloc", realloc_nothing, realloc_to_nothing},
      {"new", [] { return operator new(kBlockBytes); }, [](void* block) { operator delete(block); },
       true},
      {"new[]", [] { return operator new[](kBlockBytes); },
       [](void* block) { operator delete[](block); }, true},
      {"aligned new", [] { return operator new(kBlockBytes, kBlockAlignment); },
       [](void* block) { operator delete(block, kBlockAlignment); }, true},
      {"aligned new[]", [] { return operator new[](kBlockBytes, kBlockAlignment); },
       [](void* block) { operator delete[](block, kBlockAlignment); }, true},
      {"nothrow new", [] { return operator new(kBlockBytes, nothrow); },
       [](void* block) { operator delete(block, nothrow); }},
      {"nothrow new[]", [] { return operator new[](kBlockBytes, nothrow); },
       [](void* block) { operator delete[](block, nothrow); }},
      {"aligned nothrow new", [] { return operator new(kBlockBytes, kBlockAlignment, nothrow); },
       [](void* block) { operator delete(block, kBlockAlignment, nothrow); }},
      {"aligned nothrow new[]",
       [] { return operator new[](kBlockBytes, kBlockAlignment, nothrow); },
       [](void* block) { operator delete[](block, kBlockAlignment, nothrow); }},
  };
}

// The compiler assumes that an allocator touches no Probe, so it must not see which one is called.
template <class Function, class... Arguments>
auto call_probed(Probe& probe, Function* function, Arguments... arguments) {
  Function* const volatile unknown = function;
  const ProbeScope scope(&probe);
  return unknown(arguments...);
}

TEST(ProbedHeap, CountsAndFillsEveryBlock) {
  for (const HeapForm& form : heap_forms()) {
    SCOPED_TRACE(form.name);
    Probe probe;
    probe.fill = std::byte{0xa5};
    void* const block = call_probed(probe, form.take);
    EXPECT_EQ(probe.allocations, 1);
    EXPECT_EQ(probe.live_blocks, 1);
    const std::span bytes(static_cast<std::byte*>(block), kBlockBytes);
    EXPECT_EQ(std::ranges::count(bytes, form.clears ? std::byte{0} : *probe.fill),
              std::ssize(bytes));
    call_probed(probe, form.give, block);
    EXPECT_EQ(probe.live_blocks, 0);
  }
}

TEST(ProbedHeap, RefusesAsEachFunctionWould) {
  for (const HeapForm& form : heap_forms()) {
    SCOPED_TRACE(form.name);
    Probe probe;
    probe.first_refused = probe.last_refused = 1;
    if (form.throws) {
      EXPECT_THROW(call_probed(probe, form.take), std::bad_alloc);
    } else {
      EXPECT_EQ(call_probed(probe, form.take), nullptr);
    }
    EXPECT_EQ(probe.live_blocks, 0);
    void* const second = call_probed(probe, form.take);
    EXPECT_NE(second, nullptr);
    form.give(second);
  }
}

TEST(ProbedHeap, KeepsABlockThatCannotGrow) {
  Probe probe;
  probe.fill = std::byte{7};
  probe.first_refused = probe.last_refused = 2;
  const auto grow = +[](void* block) { return std::realloc(block, 100 * kBlockBytes); };
  void* block = call_probed(probe, realloc_nothing);
  *static_cast<char*>(block) = 'x';
  EXPECT_EQ(call_probed(probe, grow, block), nullptr);
  block = call_probed(probe, grow, block);
  EXPECT_EQ(*static_cast<char*>(block), 'x');
  EXPECT_EQ(probe.live_blocks, 1);
  std::free(block);
}

}  // namespace
}  // namespace tensan::test
