#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "fuzz/parsers/harnesses.h"
#include "fuzz/parsers/words.h"
#include "fuzz/verdict.h"
#include "tensan/diag/error.h"
#include "tensan/diag/fuzzing.h"
#include "tensan/report/finding.h"
#include "tensan/report/fingerprint.h"
#include "tensan/report/json.h"
#include "tensan/report/write/html.h"
#include "tensan/report/write/junit.h"
#include "tensan/report/write/sarif.h"

namespace tensan::fuzz {
namespace {

using reporting::GroupList;
using Feed = void (*)(reporting::LogReader&, std::string_view);

constexpr std::string_view kMarkup = "<script>";
constexpr auto kLogWords =
    std::to_array<std::string_view>({"\n==1==ERROR: AddressSanitizer: ",
                                     "\n==1==ERROR: LeakSanitizer: detected memory leaks",
                                     "\n==1== ERROR: libFuzzer: deadly signal",
                                     "\nWARNING: ThreadSanitizer: data race (pid=1)",
                                     "\n==1==ERROR: tensan: ",
                                     "\n==2==WARNING: tensan: ",
                                     "\na.c:1:2: runtime error: shift exponent ",
                                     "\nSUMMARY: AddressSanitizer: ",
                                     "\nSUMMARY: tensan: ",
                                     "stack-overflow",
                                     "workspace-overflow",
                                     "SEGV",
                                     "\n    #0 0x1 in ",
                                     "\n    #1 0x2 in ",
                                     "\n    #2 ",
                                     "\n    #3 in ",
                                     " /src/a.c:10",
                                     " /src/b.c:20:5",
                                     " (/lib/libc.so.6+0x1f)",
                                     " (app+0x2e)",
                                     " (BuildId: ab)",
                                     "f<int>(int)",
                                     "operator()",
                                     "main",
                                     "std::",
                                     "\nDirect leak of 1 byte(s) allocated from:",
                                     "\nIndirect leak of ",
                                     "\n  Write of size 4 by thread T1:",
                                     "\n  [failed to restore the stack]",
                                     "\n  in Python:",
                                     "\n    ... #0 to #1 repeat 9 more times",
                                     "\nhint: ",
                                     "\ntensan: to replay this run: ",
                                     "\ntensan: the input is ",
                                     "\nTest unit written to ",
                                     "\n12: ",
                                     "\n2026-01-31T08:15:00Z ",
                                     "\n[rank1]: ",
                                     "\x1b[1m",
                                     "\x1b]8;;",
                                     kMarkup,
                                     R"({"version":1,"kind":"k","severity":"error","stacks":[)",
                                     R"({"frames":[{"file":"a.c","line":)",
                                     R"(,"repeated_frames":)",
                                     "}]}",
                                     "]}",
                                     R"(],"count":)",
                                     "\n"});

// Nothing if the log is refused.
std::optional<GroupList> read_in_blocks(std::string_view log, size_t block_bytes, Feed feed) {
  try {
    reporting::Groups groups;
    reporting::LogReader reader("log", groups);
    for (size_t start = 0; start < log.size(); start += block_bytes) {
      const std::string_view block = log.substr(start, block_bytes);
      feed != nullptr ? feed(reader, block) : reader.feed(block);
    }
    reader.finish();
    return groups.take();
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string written(const std::optional<GroupList>& groups,
                    void (*write)(const GroupList&, const reporting::Output&)) {
  std::string text;
  if (groups) write(*groups, [&](std::string_view piece) { text += piece; });
  return text;
}

std::string as_json(const std::optional<GroupList>& groups) {
  return written(groups, reporting::write_json_lines);
}

std::string with_crlf_and_colour(std::string_view log) {
  std::string text;
  for (const char letter : log) text += letter == '\n' ? "\x1b[0m\r\n" : std::string(1, letter);
  return text;
}

void check_outputs(GroupList& groups) {
  const auto junit = [](const GroupList& all, const reporting::Output& out) {
    reporting::write_junit(all, {}, out);
  };
  for (const std::string& page : {written(groups, reporting::write_html), written(groups, junit)}) {
    if (reporting::has(page, kMarkup) || reporting::printable(page) != page)
      report_wrong("a log's text is not escaped");
  }
  const auto sarif = [](const GroupList& all, const reporting::Output& out) {
    reporting::write_sarif(all, reporting::SourceTree("."), out);
  };
  written(groups, sarif);
  written(groups, reporting::write_overview);

  std::set<std::string> fingerprints;
  for (const reporting::Group& group : groups) {
    if (!fingerprints.insert(group.fingerprint).second)
      report_wrong("two groups have one fingerprint");
    if (!reporting::parse_group(as_json(GroupList{group})))
      report_wrong("a group's JSON does not read back");
  }
  reporting::compare_with_baseline(groups, groups);
  if (!std::ranges::all_of(
          groups, [](const auto& group) { return group.status == reporting::Status::kKnown; }))
    report_wrong("a log has new or fixed findings against itself");
}

}  // namespace

void fuzz_log(std::span<const uint8_t> input, Feed feed) {
  if (input.empty()) return;
  const std::string log = spell_out(input.subspan(1), kLogWords);
  if (internal::is_replaying()) internal::show_input("the log " + log);
  std::optional<GroupList> groups = read_in_blocks(log, log.size(), nullptr);
  const std::string expected = as_json(groups);
  if (as_json(read_in_blocks(log, 1U + input[0], feed)) != expected)
    report_wrong("a log has other groups when it is read in blocks");
  if (log.find_first_of(std::string_view("\0\r\x1b\xfe\xff", 5)) == log.npos &&
      as_json(read_in_blocks(with_crlf_and_colour(log), log.size(), nullptr)) != expected) {
    report_wrong("a log has other groups with CRLF and colour");
  }
  if (groups && !groups->empty()) check_outputs(*groups);
}

}  // namespace tensan::fuzz
