#include "tensan/checker/launcher/collector.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <utility>

#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/text/text.h"
#include "tensan/checker/launcher/closing_line.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/options_internal.h"
#include "tensan/diag/output/output.h"
#include "tensan/findings/json.h"

namespace tensan::checker {
namespace {

// One call cannot wait for both the mailbox and a descriptor, so descriptors are polled.
constexpr int kPollingMs = 20;

}  // namespace

Collector::Collector(const std::optional<std::string>& json_path,
                     const std::string& suppressions_path, double timeout_s)
    : json_path_(json_path.value_or("")),
      file_(suppressions_path),
      journal_(board(), std::bind_front(&Collector::publish, this)) {
  if (json_path) {
    const std::string doing = "cannot write to " + internal::quote(*json_path);
    json_file_ = keep_or_fail(
        internal::sys::open(json_path->c_str(), O_WRONLY | O_CREAT | O_APPEND, 0666), doing);
  }
  board().timeout_s = timeout_s;
  board().launcher_id = getpid();
  board().launchers_parent = getppid();
}

// Empties the JSON file. That fails harmlessly for a device or a pipe. A stream that the shell
// opened for us must not be truncated.
void Collector::begin() {
  const bool is_stream = json_path_.starts_with("/dev/std") || json_path_.starts_with("/dev/fd/");
  if (json_file_ && !is_stream) internal::sys::ftruncate(json_file_.get(), 0);
}

void Collector::write_json(std::string_view text) {
  if (json_file_.get() >= 0 && json_error_ == 0)
    json_error_ = internal::write_all(json_file_.get(), text);
  internal::append_json(text);
}

void Collector::take(const Mailbox::Piece& piece) {
  // Long enough for the sender's symbolizer to give up.
  const internal::Deadline deadline(1.5 * internal::report_timeout_seconds());
  const auto place = unfinished_.try_emplace(piece.message, Message{piece.channel, deadline}).first;
  Message& message = place->second;
  message.text += piece.text();
  message.deadline = deadline;
  if (piece.is_last == 0) return;
  const bool is_held = Mailbox::is_held(piece.message);
  piece.sender.observer != 0 ? journal_.add(piece.sender, message.channel, message.text, is_held)
                             : publish(message.channel, message.text, is_held);
  unfinished_.erase(place);
}

void Collector::publish(internal::Channel channel, std::string_view text, bool is_held) {
  constexpr double kSecondsToGatherRepeats = 2;
  if (is_held) {
    held_.emplace_back(channel, text);
  } else if (channel == internal::Channel::kJson) {
    write_json(text);
  } else if (!repeats_.add(text)) {
    internal::write_all(STDERR_FILENO, text);
  } else if (!repeats_due_) {
    repeats_due_.emplace(kSecondsToGatherRepeats);
  }
}

void Collector::show_repeats() {
  if (std::exchange(repeats_due_, std::nullopt))
    internal::write_all(STDERR_FILENO, repeats_.take_lines());
}

void Collector::forget_repeats() {
  relay(0);
  show_repeats();
  repeats_ = {};
}

void Collector::release_observed_reports() {
  relay(0);
  journal_.release();
}

void Collector::release_held_reports() {
  relay(0);
  for (const auto& [channel, text] : std::exchange(held_, {}))
    publish(channel, text, /*is_held=*/false);
  board().errors += board().held_errors.exchange(0);
  board().warnings += board().held_warnings.exchange(0);
}

// Prints incomplete text messages, whose sender has been killed or stopped, or is stuck. Incomplete
// JSON would be of no use, and is not written.
void Collector::show_unfinished(bool only_overdue) {
  std::erase_if(unfinished_, [&](const auto& entry) {
    const Message& message = entry.second;
    if (message.channel != internal::Channel::kText || (only_overdue && !message.deadline.passed()))
      return false;
    internal::write_all(STDERR_FILENO, message.text + (message.text.ends_with('\n') ? "" : "\n"));
    return true;
  });
}

void Collector::relay(int wait_ms, int other_fd) {
  std::array<pollfd, 2> requests = {{{file_.request_fd(), POLLIN, 0}, {other_fd, POLLIN, 0}}};
  if (internal::sys::poll(requests.data(), requests.size(), 0) == 0)
    board().mailbox.wait(wait_ms < 0 ? kPollingMs : std::min(wait_ms, kPollingMs));
  board().launchers_parent = getppid();
  if (requests[0].revents != 0) file_.answer_requests();
  board().mailbox.deliver([&](const Mailbox::Piece& piece) { take(piece); });
  show_unfinished(/*only_overdue=*/true);
  if (repeats_due_ && repeats_due_->passed()) show_repeats();
  ++board().rounds;
}

// A process does not hold the board between exec and the start of the new program, so wait for
// pending launches too. Wait only briefly, because a program that will never load the checker
// looks the same.
void Collector::await_descendants() {
  constexpr double kPatienceSeconds = 2;
  constexpr double kPatienceForExecSeconds = 0.25;
  const internal::Deadline deadline(kPatienceSeconds);
  for (internal::Deadline for_exec(kPatienceForExecSeconds); !deadline.passed(); relay(2)) {
    const uint32_t programs = board().programs;
    if (file_.is_in_use()) {
      for_exec = internal::Deadline(kPatienceForExecSeconds);
    } else if ((board().launches.names().empty() || for_exec.passed()) &&
               board().programs == programs) {
      return;
    }
  }
}

void Collector::report(internal::FindingKind kind, std::string_view message,
                       std::string_view hint) {
  relay(0);
  const internal::FindingView finding = {
      .kind = kind, .message = message, .hint = hint, .process = getpid()};
  const internal::Symbols symbols;
  {
    const internal::Log log;
    internal::LogWriter out(&log);
    write_head(out, finding, log.colour());
    write_body(out, finding, symbols, log.colour());
  }
  internal::StringWriter line;
  internal::write_json_line(line, finding, symbols);
  write_json(line.take());
  ++board().errors;
}

bool Collector::finish(const Options& chosen) {
  file_.stop_listening();
  release_observed_reports();
  show_unfinished(/*only_overdue=*/false);
  show_repeats();
  const bool has_errors = board().errors > 0;
  internal::write_all(STDERR_FILENO,
                      "tensan: " + closing_line(board(), chosen, file_.is_in_use()) + "\n");
  if (json_error_ != 0)
    internal::fail("cannot write to {}: {}", internal::quote(json_path_),
                   internal::errno_text(json_error_));
  return has_errors;
}

}  // namespace tensan::checker
