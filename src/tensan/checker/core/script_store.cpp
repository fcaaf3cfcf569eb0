#include "tensan/checker/core/script_store.h"

#include <functional>

namespace tensan::checker {
namespace {

constexpr uint64_t kIdMask = (uint64_t{1} << kStoreIdBits) - 1;

// A module's code is freed once it has run, and the next module's may take its address. The name of
// its file is another object, which then seldom has the same address and the same length as well.
uint64_t identify(const PythonFrames::Frame& frame) {
  constexpr size_t kLengthWord = 2;
  const uintptr_t length = static_cast<const uintptr_t*>(frame.file)[kLengthWord];
  return frame.position ^ std::rotl(address_of(frame.code), 16) ^
         std::rotl(address_of(frame.file), 32) ^ std::rotl(length, 54);
}

}  // namespace

StackId ScriptStore::keep(const PythonFrames& python, void* thread) {
  uint64_t hash = 0;
  python.walk(thread, kMostFrames,
              [&](const PythonFrames::Frame& frame) { hash = add_to_hash(hash, identify(frame)); });
  if (hash == 0) return 0;
  std::atomic<uint64_t>& recent = recent_[hash >> (64 - kRecentBits)];
  const uint64_t tag = (hash << kRecentBits) & ~kIdMask;
  if (const uint64_t word = recent.load(std::memory_order_acquire); (word & ~kIdMask) == tag)
    return static_cast<StackId>(word & kIdMask);
  const StackId id = keep_slowly(python, thread, hash);
  if (id != 0) recent.store(tag | id, std::memory_order_release);
  return id;
}

[[gnu::noinline]] StackId ScriptStore::keep_slowly(const PythonFrames& python, void* thread,
                                                   uint64_t hash) {
  return stacks_.keep(hash, [&](Places& places) {
    size_t count = 0;
    python.walk(thread, kMostFrames, [&](const PythonFrames::Frame& frame) {
      places[count++] = keep_place(python, frame);
    });
  });
}

[[gnu::noinline]] StoreId ScriptStore::keep_place(const PythonFrames& python,
                                                  const PythonFrames::Frame& frame) {
  return places_.keep(add_to_hash(0, identify(frame)), [&](Place& place) {
    internal::FixedText<512> name;
    python.write_file(name, frame);
    place.file = keep_text(name.view());
    name.clear();
    python.write_function(name, frame);
    place.function = keep_text(name.view());
    place.line = python.line_of(frame);
  });
}

StoreId ScriptStore::keep_text(std::string_view text) {
  return texts_.keep(std::hash<std::string_view>()(text), [&](std::string_view& kept) {
    if (auto* const letters = static_cast<char*>(letters_.allocate(text.size(), /*alignment=*/1)))
      kept = {letters, text.copy(letters, text.size())};
  });
}

void ScriptStore::read(StackId id, internal::ScriptStack& stack) const {
  if (id == 0) return;
  for (const StoreId each : stacks_[id]) {
    if (each == 0) return;
    const Place& place = places_[each];
    // Line 0 is for code that the interpreter has made up.
    if (place.line > 0) stack.add({text(place.function), text(place.file), place.line});
  }
}

}  // namespace tensan::checker
