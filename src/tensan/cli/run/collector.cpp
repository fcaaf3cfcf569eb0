#include "tensan/cli/run/collector.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <set>

#include "tensan/diag/fail.h"
#include "tensan/diag/options.h"
#include "tensan/diag/report/output.h"
#include "tensan/diag/symbols/cached_symbols.h"
#include "tensan/diag/text.h"

namespace tensan::cli {
namespace {

using internal::counted;
using preload::Board;

Board* map_board(const Descriptor& file) {
  void* const memory =
      ftruncate(file.get(), sizeof(Board)) != 0
          ? MAP_FAILED
          : mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED)
    internal::fail("cannot share memory with the program: {}", internal::errno_text(errno));
  return static_cast<Board*>(memory);
}

Board::Channel channel_for(const Pipe& pipe) {
  Board::Channel channel = {.path = {}, .inode = pipe.writer.inode()};
  pipe.writer.path().copy(channel.path.data(), channel.path.size() - 1);
  return channel;
}

template <class Take>
void drain(const Pipe& pipe, const Take& take) {
  std::array<char, 16384> buffer;
  for (ssize_t size = 0; (size = read(pipe.reader.get(), buffer.data(), buffer.size())) > 0;) {
    take(std::string_view(buffer.data(), static_cast<size_t>(size)));
  }
}

std::string describe_imports(const Board& board) {
  constexpr size_t kMostNamed = 5;
  std::set<std::string_view> names;
  for (const Board::Import& import : board.imports_without_contract) {
    if (import.hash != 0)
      names.emplace(import.name.data(), strnlen(import.name.data(), import.name.size()));
  }
  internal::StringWriter text;
  text.print("{} without a contract", counted(names.size(), "imported routine"));
  if (names.empty() || names.size() > kMostNamed) return text.take();
  for (const std::string_view& name : names) {
    text.write(&name == &*names.begin() ? " (" : ", ");
    text.write_escaped(name);
  }
  return text.take() + ")";
}

std::string closing_line(const Board& board, bool checks_blas) {
  const std::string findings =
      counted(board.errors, "error") + ", " + counted(board.warnings, "warning");
  if (board.programs == 0) {
    return findings +
           "; nothing was intercepted: the checker could not be loaded into the program, which may "
           "be "
           "statically linked or set-user-ID";
  }
  if (!checks_blas) return findings + "; BLAS and LAPACK calls were not checked";
  uint64_t calls = 0;
  uint64_t unknown_extents = 0;
  for (const preload::Tally& tally : board.tallies) {
    calls += tally.calls;
    unknown_extents += tally.unknown_extents;
  }
  const std::string totals = fmt::format(
      "{}; {} checked, {}, {} of unknown extent", findings, counted(calls, "BLAS or LAPACK call"),
      describe_imports(board), counted(unknown_extents, "array"));
  return calls > 0 ? totals
                   : totals +
                         "; no call was intercepted: the program made none, or has BLAS statically "
                         "linked";
}

}  // namespace

Collector::Collector(const std::optional<std::string>& json_path, double timeout_s)
    : json_path_(json_path.value_or("")),
      board_file_(memfd_create("tensan", 0), "cannot share memory with the program"),
      board_(map_board(board_file_)),
      text_(O_NONBLOCK),
      json_(O_NONBLOCK) {
  if (json_path) {
    const std::string doing = "cannot write to " + internal::quote(*json_path);
    json_file_ = Descriptor(open(json_path->c_str(), O_WRONLY | O_CREAT | O_APPEND, 0666), doing);
  }
  board_->channels = {channel_for(text_), channel_for(json_)};
  board_->has_terminal = isatty(STDERR_FILENO) == 1;
  board_->timeout_s = timeout_s;
}

Collector::~Collector() { munmap(board_, sizeof(Board)); }

std::string Collector::address() const {
  return fmt::format("{}:{}", board_file_.inode(), board_file_.path());
}

// A device or a pipe cannot be truncated, and need not be. Nor may what a shell has opened for us.
void Collector::begin() {
  const bool is_stream = json_path_.starts_with("/dev/std") || json_path_.starts_with("/dev/fd/");
  [[maybe_unused]] const int status =
      json_file_.get() >= 0 && !is_stream ? ftruncate(json_file_.get(), 0) : 0;
}

void Collector::write_json(std::string_view text) {
  if (json_file_.get() >= 0 && json_error_ == 0) json_error_ = write_all(json_file_.get(), text);
}

void Collector::relay(int wait_ms, int other_fd) {
  std::array<pollfd, 3> requests = {
      {{text_.reader.get(), POLLIN, 0}, {json_.reader.get(), POLLIN, 0}, {other_fd, POLLIN, 0}}};
  poll(requests.data(), requests.size(), wait_ms);
  drain(text_, [](std::string_view text) { write_all(STDERR_FILENO, text); });
  drain(json_, [&](std::string_view text) { write_json(text); });
}

void Collector::report(internal::FindingKind kind, std::string_view message,
                       std::string_view hint) {
  relay(0);
  const internal::Report report = {.kind = kind, .message = message, .hint = hint};
  const internal::CachedSymbols symbols({});
  {
    const internal::Log log;
    internal::FileWriter out(log.fd());
    write_head(out, report, log.colour());
    write_body(out, report, symbols, log.colour());
  }
  internal::StringWriter line;
  internal::write_json(line, report, symbols);
  const std::string text = line.take();
  write_json(text);
  internal::append_json(text);
  ++board_->errors;
}

void Collector::finish(bool checks_blas) {
  relay(0);
  write_all(STDERR_FILENO, "tensan: " + closing_line(*board_, checks_blas) + "\n");
  if (json_error_ != 0)
    internal::fail("cannot write to {}: {}", internal::quote(json_path_),
                   internal::errno_text(json_error_));
}

}  // namespace tensan::cli
