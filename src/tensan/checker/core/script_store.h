#pragma once

#include <array>
#include <string_view>

#include "tensan/checker/core/python_frames.h"
#include "tensan/checker/core/stack_store.h"

namespace tensan::checker {

// Keeps Python stacks, cheaply enough for every malloc. A stack is recognised by the addresses of
// its instructions, and its names are copied only when it is new. It takes no lock, and does not
// call malloc.
class ScriptStore {
 public:
  static constexpr size_t kMostFrames = 12;

  // Keeps the thread's innermost frames. The result is 0 if it has none, or the store is full.
  StackId keep(const PythonFrames& python, void* thread);

  // Adds the frames to `stack`.
  void read(StackId id, internal::ScriptStack& stack) const;

 private:
  struct Place {
    StoreId file;
    StoreId function;
    int line;
  };
  using Places = std::array<StoreId, kMostFrames>;  // Any unused ones are 0.

  StackId keep_slowly(const PythonFrames& python, void* thread, uint64_t hash);
  StoreId keep_place(const PythonFrames& python, const PythonFrames::Frame& frame);
  StoreId keep_text(std::string_view text);
  std::string_view text(StoreId id) const { return id != 0 ? texts_[id] : ""; }

  // The latest stacks, each as part of its hash and its ID. Unlike the store, it stays in the
  // cache.
  static constexpr int kRecentBits = 10;
  std::array<std::atomic<uint64_t>, size_t{1} << kRecentBits> recent_ = {};

  HashStore<Places> stacks_;
  HashStore<Place> places_;
  HashStore<std::string_view> texts_;
  Arena letters_;
};

}  // namespace tensan::checker
