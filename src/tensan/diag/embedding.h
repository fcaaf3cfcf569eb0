// What `tensan run`'s library adds to the reports of its own copy of this folder. In a program that
// links tensan none of it is set.
#pragma once

#include <atomic>
#include <cstdint>

#include "tensan/diag/kinds.h"

namespace tensan::internal {

class ScriptStack;
class Writer;
struct StackView;

enum class Channel : uint8_t { kText, kJson };

// Set once, before any report. Every function must be async-signal-safe.
struct Embedding {
  // Where there is a launcher, it takes the reports and sets the exit status. A negative descriptor
  // means that it has gone.
  int (*open_channel)(Channel) = nullptr;
  void (*count_finding)(FindingKind) = nullptr;
  std::atomic<uint32_t>* report_turns = nullptr;  // How often any process has locked the text.
  bool launcher_has_terminal = false;

  // Both concern the calling thread.
  void (*read_script_stack)(ScriptStack&) = nullptr;
  void (*describe_activity)(Writer&) = nullptr;

  // Where the work that this thread is doing was asked for, if it is known.
  void (*find_related_stack)(StackView&) = nullptr;
};

inline constinit Embedding embedding;

}  // namespace tensan::internal
