#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"

// Two tasks clear one buffer; if `faulty`, both declare only a read. They then take turns through
// relaxed atomics, which order nothing, so that the engine's own lock cannot come between them.
inline void clear_twice(bool faulty) {
  tensan::Engine& engine = tensan::default_engine();
  const tensan::Var var = engine.new_var();
  std::array<char, 256> buffer;
  std::atomic<int> step = 0;
  const auto await = [&](int wanted) {
    while (faulty && step.load(std::memory_order_relaxed) < wanted) std::this_thread::yield();
  };
  for (int turn = 0; turn < 2; ++turn) {
    engine.push(faulty ? tensan::TaskSpec{.reads = {var}} : tensan::TaskSpec{.writes = {var}},
                [&, turn] {
                  step.fetch_add(1, std::memory_order_relaxed);
                  await(2 + turn);
                  std::memset(buffer.data(), 0, opaque(buffer.size()));
                  step.fetch_add(1, std::memory_order_relaxed);
                });
  }
  engine.wait(var);
}
