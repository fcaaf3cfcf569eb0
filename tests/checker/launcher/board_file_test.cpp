#include "tensan/checker/launcher/board_file.h"

#include <gtest/gtest.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>
#include <optional>

#include "tensan/base/memory.h"
#include "tests/checker/launcher/boards.h"
#include "tests/support/errors.h"
#include "tests/support/failing_calls.h"

namespace tensan::checker {
namespace {

using test::BoardAddress;

// Asks a launcher for its board, as a process of another user does.
class Client {
 public:
  Client(const std::string& socket_name, const std::string& word)
      : socket_(socket(AF_UNIX, SOCK_DGRAM, 0)) {
    sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
    const auto* const generic = reinterpret_cast<const sockaddr*>(&address);
    EXPECT_EQ(bind(socket_.get(), generic, sizeof(sa_family_t)), 0);
    const size_t size = sizeof(sa_family_t) + 1 + socket_name.copy(address.sun_path + 1, 100);
    EXPECT_EQ(
        sendto(socket_.get(), word.data(), word.size(), 0, generic, static_cast<socklen_t>(size)),
        std::ssize(word));
  }

  // Converts to false if there is no answer.
  Descriptor answer() const {
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
    msghdr message = {};
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    int fd = -1;
    if (recvmsg(socket_.get(), &message, MSG_DONTWAIT) >= 0)
      std::memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof fd);
    return Descriptor(fd);
  }

 private:
  Descriptor socket_;
};

TEST(BoardFile, IsAPrivateFileOfFixedSizeThatEndsWithTheSuppressions) {
  const BoardFile file("/known");
  const BoardAddress address(file.address());
  const Descriptor opened = address.open();
  struct stat status = {};
  ASSERT_EQ(fstat(opened.get(), &status), 0);
  EXPECT_EQ(std::to_string(status.st_ino), address.inode);
  EXPECT_EQ(status.st_mode & 0777, 0600);
  EXPECT_NE(ftruncate(opened.get(), 0), 0);
  EXPECT_NE(ftruncate(opened.get(), status.st_size + 1), 0);

  std::string tail(100, '?');
  tail.resize(static_cast<size_t>(pread(opened.get(), tail.data(), tail.size(), sizeof(Board))));
  EXPECT_EQ(tail, std::string("/known\0\0", 8));
}

TEST(BoardFile, MapsTheWholeBoardAndLeavesNothingBehind) {
  const ptrdiff_t descriptors = test::count_descriptors();
  std::optional<BoardFile> file(std::in_place, "");
  const Descriptor opened = BoardAddress(file->address()).open();
  char* const last = reinterpret_cast<char*>(&file->board() + 1) - 8;
  ASSERT_EQ(pwrite(opened.get(), "!", 1, sizeof(Board) - 8), 1);
  EXPECT_EQ(*last, '!');

  const uintptr_t first = internal::address_of(&file->board());
  file.reset();
  const std::array is_mapped = {internal::is_readable(first),
                                internal::is_readable(internal::address_of(last))};
  EXPECT_EQ(is_mapped, (std::array{false, false}));
  EXPECT_EQ(test::count_descriptors(), descriptors + 1);

  void* const copy = mmap(nullptr, sizeof(Board), PROT_READ, MAP_SHARED, opened.get(), 0);
  EXPECT_FALSE(static_cast<const Board*>(copy)->is_launcher_listening());
  munmap(copy, sizeof(Board));
}

TEST(BoardFile, IdentifiesTheLaunchersStandardError) {
  struct stat status = {};
  ASSERT_EQ(fstat(STDERR_FILENO, &status), 0);
  const BoardFile file("");
  EXPECT_EQ(file.board().standard_error.device, status.st_dev);
  EXPECT_EQ(file.board().standard_error.inode, status.st_ino);
  EXPECT_EQ(file.board().standard_error.is_terminal, isatty(STDERR_FILENO) != 0);
}

TEST(BoardFile, EveryDigitOfTheSecretIsRandom) {
  std::vector<std::string> secrets;
  for (int i = 0; i < 16; ++i) secrets.push_back(BoardAddress(BoardFile("").address()).secret);
  for (size_t digit = 0; digit < 32; ++digit) {
    const auto differs = [&](const std::string& each) {
      return each.at(digit) != secrets[0][digit];
    };
    EXPECT_TRUE(std::ranges::any_of(secrets, differs)) << digit;
  }
  EXPECT_TRUE(std::ranges::any_of(
      secrets, [](const std::string& each) { return each.substr(0, 16) != each.substr(16); }));
}

TEST(BoardFile, IsGivenToThoseWithTheSecretAndIsInUseUntilTheyAllLetGo) {
  const BoardFile file("");
  const BoardAddress address(file.address());
  const Client silent(address.socket, "");
  const Client first(address.socket, address.secret);
  const Client stranger(address.socket, address.secret + "0");
  const Client second(address.socket, address.secret);
  const ptrdiff_t descriptors = test::count_descriptors();
  file.answer_requests();
  EXPECT_EQ(test::count_descriptors(), descriptors);
  EXPECT_FALSE(silent.answer());
  EXPECT_FALSE(stranger.answer());

  EXPECT_FALSE(file.is_in_use());
  std::array boards = {test::locked(first.answer()), test::locked(second.answer())};
  for (Descriptor& board : boards) {
    EXPECT_TRUE(file.is_in_use());
    board = Descriptor();
  }
  EXPECT_FALSE(file.is_in_use());
}

TEST(BoardFile, ARequestThatCannotBeMetHoldsUpNoOther) {
  const BoardFile file("");
  const BoardAddress address(file.address());
  const Client first(address.socket, address.secret);
  const Client second(address.socket, address.secret);
  const test::FailingCalls failing("open", {.error = EMFILE}, /*spared=*/0, /*times=*/1);
  file.answer_requests();
  EXPECT_FALSE(first.answer());
  EXPECT_TRUE(second.answer());
}

TEST(BoardFile, ListensUntilItIsToldToStop) {
  BoardFile file("");
  EXPECT_TRUE(file.board().is_launcher_listening());
  file.stop_listening();
  EXPECT_FALSE(file.board().is_launcher_listening());
  EXPECT_LT(file.request_fd(), 0);
}

TEST(BoardFile, DoesWithoutASocket) {
  for (const char* call : {"socket", "bind"}) {
    const test::FailingCalls failing(call, {.error = EACCES});
    const BoardAddress address(BoardFile("").address());
    EXPECT_EQ(address.socket, "") << call;
  }
}

TEST(BoardFile, SaysWhyItCannotBeMade) {
  for (const char* call : {"memfd_create", "fchmod", "pwrite", "getrandom", "mmap", "fstat"}) {
    const test::FailingCalls failing(call, {.error = EIO});
    EXPECT_ERROR(BoardFile("").address(), "cannot share memory with the program: Input/output")
        << call;
  }
  const test::FailingCalls failing("readlink", {.error = ENOENT});
  EXPECT_ERROR(BoardFile("").address(), "tensan run needs /proc: No such file");
}

}  // namespace
}  // namespace tensan::checker
