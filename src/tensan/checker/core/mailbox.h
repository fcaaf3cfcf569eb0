// Carries reports from every process to the launcher, through the board. Shared memory needs
// no descriptor or permission, so it still works after a process closes its descriptors or
// changes its user.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <string_view>
#include <utility>
#include <vector>

#include "tensan/base/sys.h"
#include "tensan/diag/launcher.h"

namespace tensan::checker {

// It starts as zeros. No sender waits for another, so one that dies costs at most a slot.
class Mailbox {
 public:
  static constexpr size_t kPieceBytes = 4080;

  struct Sender {
    pid_t process;
    uint32_t observer;  // 0 for none.
  };

  struct Piece {
    uint32_t message;
    Sender sender;
    uint16_t size;
    internal::Channel channel;
    uint8_t is_last;
    std::array<char, kPieceBytes> bytes;

    std::string_view text() const { return {bytes.data(), std::min<size_t>(size, kPieceBytes)}; }
  };

  // Identifies a posted piece, so that its sender can tell when it has been delivered.
  struct Receipt {
    size_t slot = 0;
    uint64_t ticket = 0;  // 0 if there was no room.
  };

  // Returns a new message's ID. The launcher shows a held message only if the program fails.
  uint32_t begin_message(bool is_held) { return (2 * ++messages_) + (is_held ? 1 : 0); }
  static bool is_held(uint32_t message) { return message % 2 == 1; }

  // `text` must fit in a piece. Async-signal-safe.
  Receipt post(uint32_t message, internal::Channel channel, std::string_view text, bool is_last,
               Sender sender = {}) {
    for (size_t slot = 0; slot < kSlots; ++slot) {
      if (uint64_t state = kFree; !states_[slot].compare_exchange_strong(state, kBeingWritten))
        continue;
      Piece& piece = pieces_[slot];
      piece.message = message;
      piece.sender = sender;
      piece.size = static_cast<uint16_t>(text.copy(piece.bytes.data(), kPieceBytes));
      piece.channel = channel;
      piece.is_last = is_last ? 1 : 0;
      const uint64_t ticket = ++tickets_;
      states_[slot] = ticket;
      has_news_ = 1;
      TENSAN_SYSCALL(futex, &has_news_, FUTEX_WAKE, 1, nullptr, nullptr, 0);
      return {slot, ticket};
    }
    return {};
  }

  bool is_delivered(Receipt receipt) const { return states_[receipt.slot] != receipt.ticket; }

  // Identifies all that has been posted so far.
  uint64_t last_ticket() const { return tickets_; }
  bool is_delivered_up_to(uint64_t ticket) const {
    return std::ranges::none_of(states_,
                                [&](uint64_t each) { return each != kFree && each <= ticket; });
  }

  // For the launcher. Returns early for a signal, or if a piece has come since the last call.
  void wait(int milliseconds) {
    const timespec limit = {milliseconds / 1000, (milliseconds % 1000) * 1'000'000L};
    TENSAN_SYSCALL(futex, &has_news_, FUTEX_WAIT, 0, &limit, nullptr, 0);
    has_news_ = 0;
  }

  // For the launcher. Calls `take(piece)` for each posted piece. Each sender's pieces
  // come in order.
  template <class Take>
  void deliver(const Take& take) {
    // Leave pieces that are posted during the scan for next time. Such a piece's predecessor could
    // be in a slot that the scan has already passed.
    const uint64_t last_ticket = tickets_;
    std::vector<std::pair<uint64_t, size_t>> posted;
    for (size_t slot = 0; slot < kSlots; ++slot) {
      const uint64_t ticket = states_[slot];
      if (ticket != kFree && ticket <= last_ticket) posted.emplace_back(ticket, slot);
    }
    std::ranges::sort(posted);
    for (const auto& [ticket, slot] : posted) {
      take(pieces_[slot]);
      states_[slot] = kFree;
    }
  }

 private:
  static constexpr size_t kSlots = 128;
  static constexpr uint64_t kFree = 0;
  static constexpr uint64_t kBeingWritten = UINT64_MAX;

  std::atomic<uint32_t> has_news_;
  std::atomic<uint32_t> messages_;
  std::atomic<uint64_t> tickets_;
  std::array<std::atomic<uint64_t>, kSlots> states_;  // kFree, kBeingWritten or a ticket.
  std::array<Piece, kSlots> pieces_;
};

}  // namespace tensan::checker
