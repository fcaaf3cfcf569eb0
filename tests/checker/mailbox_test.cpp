#include "tensan/checker/core/mailbox.h"

#include <gtest/gtest.h>

#include <map>
#include <memory>

#include "tensan/checker/core/launches.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

TEST(Mailbox, DeliversEachSendersPiecesOnceAndInOrder) {
  constexpr size_t kSenders = 3;
  constexpr int kPieces = 500;
  const auto mailbox = std::make_unique<Mailbox>();
  std::map<uint32_t, int> counts;
  test::on_threads(kSenders + 1, [&](size_t thread) {
    if (thread < kSenders) {
      const uint32_t message = mailbox->begin_message(/*is_held=*/false);
      for (int i = 0; i < kPieces; ++i) {
        while (mailbox->post(message, internal::Channel::kText, std::to_string(i), i + 1 == kPieces)
                   .ticket == 0)
          std::this_thread::yield();
      }
      return;
    }
    for (size_t finished = 0; finished < kSenders; mailbox->wait(1)) {
      mailbox->deliver([&](const Mailbox::Piece& piece) {
        EXPECT_EQ(piece.text(), std::to_string(counts[piece.message]++));
        finished += piece.is_last;
      });
    }
  });
  EXPECT_EQ(counts.size(), kSenders);
}

TEST(Mailbox, AReceiptSaysWhenItsPieceHasBeenTaken) {
  const auto mailbox = std::make_unique<Mailbox>();
  const Mailbox::Receipt receipt = mailbox->post(2, internal::Channel::kJson, "{}", true);
  EXPECT_FALSE(mailbox->is_delivered(receipt));
  mailbox->deliver([](const Mailbox::Piece&) {});
  mailbox->post(4, internal::Channel::kJson, "{}", true);  // It takes the same slot.
  EXPECT_TRUE(mailbox->is_delivered(receipt));
}

TEST(Launches, NamesTheProgramsThatNeverJoined) {
  const auto launches = std::make_unique<Launches>();
  launches->add("/usr/bin/python3", "/usr/bin/python3");
  launches->add("python3", "python3");
  launches->add("/opt/static_tool", "/opt/static_tool");
  EXPECT_TRUE(launches->remove("/bin/python3"));
  EXPECT_FALSE(launches->remove("perl"));
  EXPECT_EQ(launches->names(), (std::vector<std::string>{"python3", "static_tool"}));
}

}  // namespace
}  // namespace tensan::checker
