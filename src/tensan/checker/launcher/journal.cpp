#include "tensan/checker/launcher/journal.h"

#include <algorithm>
#include <utility>

#include "tensan/base/sys.h"
#include "tensan/base/text/json_writer.h"
#include "tensan/base/text/scan.h"
#include "tensan/base/text/text.h"

namespace tensan::checker {
namespace {

using internal::Channel;

std::string_view first_line(std::string_view text) { return internal::before(text, "\n"); }

bool starts_a_finding(std::string_view text) {
  return internal::has_any(first_line(text), {"==ERROR: tensan: ", "==WARNING: tensan: "});
}

// Whether the observer may be waiting too, and so never get to show the report.
bool is_about_a_hang(std::string_view text) {
  return std::ranges::any_of(
      std::array{internal::kHang, internal::kDeadlock, internal::kWaitAfterFork},
      [&](internal::FindingKind kind) { return internal::has(first_line(text), kind.name); });
}

std::string escaped(std::string_view text) {
  internal::StringWriter out;
  out.write_escaped(text);
  return out.take();
}

// Adds the member "during" to a finding's JSON.
std::string with_step(std::string_view line, std::string_view step) {
  if (step.empty() || !line.ends_with('}')) return std::string(line);
  internal::StringWriter out;
  out.write(line.substr(0, line.size() - 1));
  out.write(R"(,"during":)");
  internal::JsonWriter(out).value(step);
  out.write("}");
  return out.take();
}

}  // namespace

Journal::Journal(Board& board, Publish publish)
    : board_(board),
      publish_(std::move(publish)),
      file_(keep_or_fail(internal::sys::memfd_create("findings", 0), "cannot make a journal")) {
  auto& path = board.observers.journal_path;
  path_for_others(file_).copy(path.data(), path.size() - 1);
}

void Journal::add(Mailbox::Sender sender, Channel channel, std::string_view text, bool is_held) {
  switch (channel) {
    case Channel::kText: return add_text(sender, text, is_held);
    case Channel::kObserver: return take_notice(sender.observer, text);
    case Channel::kJson:
      while (!text.empty()) add_json(sender, internal::take_field(text, '\n'), is_held);
  }
}

// A process sends a finding's text, and then its JSON.
void Journal::add_text(Mailbox::Sender sender, std::string_view text, bool is_held) {
  if (!starts_a_finding(text)) return publish_(Channel::kText, text, is_held);
  Entry& entry = awaiting_json_[sender.process];
  print(entry);
  entry = {.step = steps_[sender.observer], .text = std::string(text), .is_held = is_held};
  if (is_about_a_hang(text)) print(entry);
}

void Journal::add_json(Mailbox::Sender sender, std::string_view line, bool is_held) {
  const auto with_text = awaiting_json_.extract(sender.process);
  Entry& entry = unsettled_[++count_];
  entry =
      with_text ? with_text.mapped() : Entry{.step = steps_[sender.observer], .is_held = is_held};
  entry.json = with_step(line, entry.step) + "\n";
  append(sender.observer, count_, entry);
}

// If the write fails, the observer never settles the finding, so it is printed at the end.
void Journal::append(uint32_t observer, uint64_t number, const Entry& entry) {
  internal::StringWriter out;
  internal::JsonWriter json(out);
  json.object([&] {
    json.member("observer", observer);
    json.member("number", number);
    json.member("held", entry.is_held);
    json.member("text", entry.text);
    json.member("finding", entry.json);
  });
  const std::string line = out.take() + "\n";
  std::atomic<uint64_t>& end = board_.observers.journal_end;
  if (internal::sys::pwrite(file_.get(), line.data(), line.size(),
                            static_cast<off_t>(end.load())) == std::ssize(line)) {
    end += line.size();
  }
}

void Journal::take_notice(uint32_t observer, std::string_view notice) {
  if (notice.empty()) return;
  const auto kind = static_cast<Notice>(notice[0]);
  notice.remove_prefix(1);
  if (kind == Notice::kStep) {
    steps_[observer] = notice;
    return;
  }
  const auto settled =
      unsettled_.extract(static_cast<uint64_t>(internal::parse_integer(notice).value_or(0)));
  if (!settled) return;
  const Entry& entry = settled.mapped();
  kind == Notice::kShown ? publish_(Channel::kJson, entry.json, entry.is_held) : uncount(entry);
  if (unsettled_.empty()) {  // Give the memory back. Later lines follow a hole.
    board_.observers.journal_start = board_.observers.journal_end.load();
    internal::sys::ftruncate(file_.get(), 0);
  }
}

// A finding is counted by its own process, which may die before the report is complete.
void Journal::uncount(const Entry& entry) {
  --(internal::has(entry.json, R"("severity":"error")")
         ? (entry.is_held ? board_.held_errors : board_.errors)
         : (entry.is_held ? board_.held_warnings : board_.warnings));
  ++board_.observers.excused;
}

void Journal::print(Entry& entry) {
  if (entry.text.empty() || std::exchange(entry.is_printed, true)) return;
  const std::string step =
      entry.step.empty() ? "" : "tensan: that happened during " + escaped(entry.step) + "\n";
  publish_(Channel::kText, entry.text + step, entry.is_held);
}

void Journal::release() {
  for (auto& [number, entry] : std::exchange(unsettled_, {})) {
    print(entry);
    publish_(Channel::kJson, entry.json, entry.is_held);
  }
  for (auto& [process, entry] : std::exchange(awaiting_json_, {})) print(entry);
}

std::string Journal::describe_unfinished_steps() const {
  std::string lines;
  for (const auto& [observer, step] : steps_) {
    if (!step.empty()) lines += "\n  during " + escaped(step);
  }
  return lines;
}

}  // namespace tensan::checker
