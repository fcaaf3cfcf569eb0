#include "tensan/report/read/notices.h"

#include <array>

#include "tensan/base/text/text.h"
#include "tensan/report/finding.h"
#include "tensan/report/read/pattern.h"
#include "tensan/report/read/process_mark.h"

namespace tensan::reporting {
namespace {

using enum Notice::Role;

struct NoticeForm {
  std::string_view pattern;  // A pattern that starts with == must follow "==4121==".
  std::string_view kind;
  std::string_view tool = "sanitizer";  // Unless the line names a sanitizer.
  Notice::Role role = kFailure;
};

constexpr std::string_view kToolFailure = "tool-failure";
constexpr std::string_view kDeadlySignal = "deadly-signal";
constexpr std::string_view kHeapCorruption = "heap-corruption";
constexpr std::string_view kDied = internal::kCrash.name;
constexpr std::string_view kGlibc = "glibc";
constexpr std::string_view kShell = "shell";

constexpr NoticeForm harmless(std::string_view pattern) { return {pattern, "", "", kHarmless}; }

constexpr NoticeForm sequel(std::string_view pattern) {
  return {pattern, kToolFailure, "sanitizer", kAftermath};
}

constexpr NoticeForm glibc_abort(std::string_view pattern,
                                 std::string_view kind = kHeapCorruption) {
  return {pattern, kind, kGlibc, kBeforeSignal};
}

// The first that matches counts.
constexpr auto kNoticeForms = std::to_array<NoticeForm>({
    // The sanitizer goes on after these. If it cannot, a FATAL line follows.
    harmless("WARNING: @: memory layout is incompatible%"),
    harmless("WARNING: @: unexpected memory mapping%"),
    harmless("WARNING: @: %Allocator allocation overflow%"),
    harmless("WARNING: DataFlowSanitizer: %"),
    harmless("==ERROR: unknown pc %"),
    harmless("==ERROR: SanitizerCoverage: %"),

    // The further lines of a failure.
    sequel("FATAL: Make sure to compile with -fPIE%"),
    sequel("FATAL: Make sure you are not using unlimited stack"),
    sequel("FATAL: Disabling ASLR is known%"),
    sequel("FATAL: If running under GDB%"),
    sequel("FATAL: Please file a bug."),
    sequel("ReserveShadowMemoryRange failed while%"),
    sequel("HINT: LeakSanitizer does not work under ptrace%"),
    sequel("@: nested bug in the same thread, aborting."),
    sequel("@: while reporting a bug found another one%"),
    sequel("ERROR: Invalid value for % option: '%'"),

    // A sanitizer that could not start, or gave up.
    {"ERROR: @ failed to %", kToolFailure},
    {"ERROR: @ %() failed $", kToolFailure},
    {"FATAL: @%", kToolFailure},
    {"FATAL: Internal error: @%", kToolFailure},
    {"FATAL: Code 0x~ is out of application range%", kToolFailure},
    {"FATAL: Cannot protect memory range 0x%", kToolFailure},
    {"@: CHECK failed: %:$ %", kToolFailure},
    {"@ CHECK failed: %:$ %", kToolFailure},
    {"safestack CHECK failed: %:$ %", kToolFailure},
    {"@: ERROR: %", kToolFailure},
    {"@: Out of memory.%", kToolFailure},
    {"@: Thread limit ($ threads) exceeded%", kToolFailure},
    {"@: hard rss limit exhausted%", kToolFailure},
    {"@: failed to parse suppressions%", kToolFailure},
    {"@: failed to read suppressions file%", kToolFailure},
    {"@: failed to %thread key%", kToolFailure},
    {"@: failed to setup at% callback%", kToolFailure},
    {"@: failed to mprotect %", kToolFailure},
    {"@: failed to restore address %", kToolFailure},
    {"@: called_from_lib suppression % is matched against%", kToolFailure},
    {"@: library % that was matched against % is unloaded", kToolFailure},
    {"@: too many %(max: $)", kToolFailure},
    {"@: please use either 'quarantine_size'%", kToolFailure},
    {"@: thread_local_quarantine_size_kb can be%", kToolFailure},
    {"@: incorrect value for %", kToolFailure},
    {"@: can't find longjmp buf", kToolFailure},
    {"@: dup thread with used id %", kToolFailure},
    {"@: mmap at bad address%", kToolFailure},
    {"@: %thread %finished with ignores enabled%", kToolFailure},
    {"@: detect_leaks is not supported on this platform%", kToolFailure},
    {"@: %. Dying%", kToolFailure},
    {"@'s allocator is terminating the process%", kToolFailure},
    {"@ has encountered a fatal error.", kToolFailure},
    {"@ requires a kernel with tagged address ABI.", kToolFailure},
    {"@ failed to enable tagged address syscall ABI.", kToolFailure},
    {"==ASan runtime does not come first in initial library list%", kToolFailure},
    {"ASan runtime does not come first in initial library list; you should%", kToolFailure},
    {"Your application is linked against incompatible ASan runtimes.", kToolFailure},
    {"Shadow memory range interleaves with an existing memory mapping. ASan%", kToolFailure},
    {"ERROR: Failed to protect the shadow gap. %", kToolFailure},
    {"ERROR: Failed to mmap", kToolFailure},
    {"ERROR: Failed to munmap", kToolFailure},
    {"ERROR: Flag parsing failed.", kToolFailure},
    {"ERROR: Can't open file: % (reason: $)", kToolFailure},
    {"ERROR: Can't create directory: %", kToolFailure},
    {"(total_mmaped >> 20) < common_flags()->mmap_limit_mb", kToolFailure},
    {"error while loading shared libraries: lib%san.so%", kToolFailure},
    {"error while loading shared libraries: libclang_rt.%", kToolFailure},
    {"Failed to read options from '%': error $", kToolFailure},
    {"failed to reset shadow memory", kToolFailure},
    {"==execve failed, errno $", kToolFailure},
    {"==You are trying to dlopen a % with RTLD_DEEPBIND%", kToolFailure},
    {"==Interceptors are not working%", kToolFailure},
    {"libFuzzer: % failed with $", kToolFailure, kLibFuzzer},
    {"ERROR: The required directory \"%\" does not exist", kToolFailure, kLibFuzzer},
    {"ERROR: no interesting inputs were found%", kToolFailure, kLibFuzzer},
    {"ERROR: The size of coverage PC tables does not match%", kToolFailure, kLibFuzzer},
    {"ERROR: argv[0] has been modified in LLVMFuzzerInitialize", kToolFailure, kLibFuzzer},
    {"% is no longer supported by libFuzzer.", kToolFailure, kLibFuzzer},
    {"GWP-ASan ERROR: %", kToolFailure, "GWP-ASan"},
    {"GWP-ASan Error: %", kToolFailure, "GWP-ASan"},
    {"Failed to % guarded pool allocator memory%", kToolFailure, "GWP-ASan"},
    {"Scudo ERROR: internal %", kToolFailure, "Scudo"},
    {"Scudo ERROR: CHECK failed%", kToolFailure, "Scudo"},

    // Faults that have no stack, or none that can be read.
    {"@:DEADLYSIGNAL", kDeadlySignal, "", kBeforeSignal},
    {"ASAN:DEADLYSIGNAL", kDeadlySignal, "AddressSanitizer", kBeforeSignal},
    {"ASAN:SIGSEGV", kDeadlySignal, "AddressSanitizer", kBeforeSignal},
    {"ubsan: % by 0x~", "undefined-behavior", kUbsan},
    {"ubsan: too many errors", "undefined-behavior", kUbsan, kAftermath},
    {"Real-time violation: intercepted call to %", "unsafe-library-call", "RealtimeSanitizer"},
    {"*** GWP-ASan detected a memory error ***", kHeapCorruption, "GWP-ASan", kBeforeSignal},
    {"Scudo ERROR: %", "allocator-error", "Scudo", kBeforeSignal},
    glibc_abort("malloc(): %corrupt%"),
    glibc_abort("malloc(): invalid %"),
    glibc_abort("malloc(): mismatching %"),
    glibc_abort("malloc(): unaligned %"),
    glibc_abort("malloc_consolidate(): %chunk%"),
    glibc_abort("free(): invalid pointer"),
    glibc_abort("free(): invalid %size%"),
    glibc_abort("free(): %detected in tcache%"),
    glibc_abort("free(): corrupted unsorted chunks"),
    glibc_abort("realloc(): invalid pointer"),
    glibc_abort("realloc(): invalid % size"),
    glibc_abort("munmap_chunk(): invalid pointer"),
    glibc_abort("mremap_chunk(): invalid pointer"),
    glibc_abort("tcache_thread_shutdown(): unaligned%"),
    glibc_abort("double free or corruption (%)"),
    glibc_abort("corrupted size vs. prev_size%"),
    glibc_abort("corrupted double-linked list%"),
    glibc_abort("invalid fastbin entry (free)"),
    glibc_abort("Fatal glibc error: malloc%"),
    glibc_abort("malloc.c:$: %: Assertion `%' failed."),
    glibc_abort("*** Error in `%': %: 0x~ ***"),
    glibc_abort("*** glibc detected *** %: 0x~ ***"),
    glibc_abort("*** stack smashing detected ***:%terminated", "stack-smashing"),
    glibc_abort("*** buffer overflow detected ***:%terminated", "buffer-overflow"),
    glibc_abort("*** % ***: terminated", kDied),
    glibc_abort("*** %n in writable segment detected ***", kDied),
    glibc_abort("Fatal glibc error: %", kDied),
    glibc_abort("Fatal error: glibc detected %", kDied),

    // Valgrind's and compute-sanitizer's own failures, and their totals.
    {"valgrind: the 'impossible' happened%", kToolFailure, kValgrind},
    {"vex: the `impossible' happened%", kToolFailure, kValgrind},
    {"valgrind: %Fatal error at startup%", kToolFailure, kValgrind},
    {"valgrind: %: No such file or directory", kToolFailure, kValgrind},
    {"valgrind: %command not found", kToolFailure, kValgrind},
    {"valgrind: %: Permission denied", kToolFailure, kValgrind},
    {"valgrind: %: cannot execute binary file", kToolFailure, kValgrind},
    {"valgrind: failed to start tool %", kToolFailure, kValgrind},
    {"valgrind: mmap(%) failed %", kToolFailure, kValgrind},
    {"valgrind: Unknown option: %", kToolFailure, kValgrind},
    {"valgrind: Bad option: %", kToolFailure, kValgrind},
    {"%.c:$ (%): Assertion '%' failed.", kToolFailure, kValgrind},
    {"==Valgrind's memory management: out of memory%", kToolFailure, kValgrind},
    {"==Valgrind: I can't recover%", kToolFailure, kValgrind},
    {"==ERROR SUMMARY: ^ errors from %", kUnclassified, kValgrind, kAftermath},
    {"$/$ MemCheck: #$: %Defects: ^", kUnclassified, "CTest", kAftermath},
    {"========= ERROR SUMMARY: ^ error%", kUnclassified, kComputeSanitizer, kAftermath},
    {"========= RACECHECK SUMMARY: %(^ error%", kUnclassified, kComputeSanitizer, kAftermath},
    {"========= Target application returned an error", kUnclassified, kComputeSanitizer,
     kAftermath},

    {"tensan: the audit of % ended with % $", kDied, kTensan},
    {"tensan: the checker is out of memory", kToolFailure, kTensan},
    {"tensan: engine=audit cannot protect %", kToolFailure, kTensan},
    {"tensan: the program called %, which none of its libraries defines%", kToolFailure, kTensan},
    {"tensan: a fatal signal arrived %", kDied, kTensan, kAftermath},
    {"tensan: check '%' failed for %", kUnclassified, kTensan, kAftermath},
    {"$ of $ operator% passed; failed: %", kUnclassified, kTensan, kAftermath},
    {"tensan: ^ error%", kUnclassified, kTensan, kAftermath},
    {"^ error% and $ warning% in $ report%", kUnclassified, kTensan, kAftermath},

    // What is left of a report that went elsewhere.
    {"==ABORTING", kUnclassified, "sanitizer", kAftermath},
    {"SUMMARY: @: %", kUnclassified, "", kAftermath},
    {"SUMMARY: libFuzzer: %", kUnclassified, kLibFuzzer, kAftermath},
    {"@: reported ^ warnings", kUnclassified, "", kAftermath},
    {"@: ^ warnings reported.", kUnclassified, "", kAftermath},
    {"Found ^ data race(s)", kUnclassified, kGoRaceDetector, kAftermath},
    {"race detected during execution of test", kUnclassified, kGoRaceDetector, kAftermath},

    // A crash that no sanitizer or other tool reported.
    {"terminate called after throwing an instance of '%'", kDied, "libstdc++", kAftermath},
    {"terminate called without an active exception", kDied, "libstdc++", kAftermath},
    {"libc++abi: terminating%", kDied, "libc++", kAftermath},
    {"%:$: %Assertion `%' failed.", kDied, kGlibc, kAftermath},
    {"%:$: %: Assertion '%' failed.", kDied, "libstdc++", kAftermath},
    {"Fatal Python error: %", kDied, "Python", kAftermath},
    {"Program received signal SIGSEGV%", kDied, "program", kAftermath},
    {"$/$ Test %#$: %***Exception: %", kDied, "CTest", kAftermath},
    {"Segmentation fault", kDied, kShell, kAftermath},
    {"Segmentation fault%(core dumped)%", kDied, kShell, kAftermath},
    {"Aborted %(core dumped)%", kDied, kShell, kAftermath},
    {"Bus error %(core dumped)%", kDied, kShell, kAftermath},
    {"Illegal instruction %(core dumped)%", kDied, kShell, kAftermath},
    {"Floating point exception%(core dumped)%", kDied, kShell, kAftermath},
    {"line $: %$ Segmentation fault %", kDied, kShell, kAftermath},
    {"line $: %$ Aborted  %", kDied, kShell, kAftermath},
    {"line $: %$ %(core dumped) %", kDied, kShell, kAftermath},

    // Only the sanitizers and Valgrind start a line like this.
    {"==ERROR: %", kUnclassified},
    {"==FATAL: %", kUnclassified},
});

constexpr std::string_view kRule = "==";

constexpr bool needs_process(const NoticeForm& form) {
  return form.pattern.starts_with(kRule) && form.pattern[kRule.size()] != '=';
}

static_assert(std::ranges::all_of(kNoticeForms, [](const NoticeForm& form) {
  return needs_process(form) ||
         longest_literal(form.pattern).size() >= WordFinder::kShortestWordBytes;
}));

WordFinder finder_of_notices_and(std::initializer_list<std::string_view> words) {
  WordFinder finder;
  for (const std::string_view word : words) finder.add(word);
  for (const NoticeForm& form : kNoticeForms) {
    if (!needs_process(form)) finder.add(longest_literal(form.pattern));
  }
  return finder;
}

std::string_view sanitizer_named_in(std::string_view text) {
  constexpr std::string_view kSuffix = "Sanitizer";
  const size_t place = text.find(kSuffix);
  if (place == text.npos) return {};
  text = text.substr(0, place + kSuffix.size());
  return take_last_while(text, is_letter);
}

std::optional<Notice> match_notice(std::string_view text, bool follows_process) {
  for (const NoticeForm& form : kNoticeForms) {
    if (needs_process(form) && !follows_process) continue;
    if (!matches(form.pattern.substr(needs_process(form) ? kRule.size() : 0), text)) continue;
    const std::string_view sanitizer = sanitizer_named_in(text);
    Notice notice = {form.role, finding_from_message(sanitizer.empty() ? form.tool : sanitizer,
                                                     form.kind, text)};
    // UBSan's minimal runtime gives only an address. Its offset in the page is the same in every
    // run, so that identifies the fault.
    constexpr size_t kPageDigits = 3;
    if (form.pattern.ends_with('~'))
      notice.finding.subject.append(", ending in ").append(text.substr(text.size() - kPageDigits));
    return notice;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Notice> parse_notice(std::string_view line) {
  if (const std::optional<ProcessMark> mark = find_process_mark(line)) {
    if (is_quotation(mark->margin)) return std::nullopt;
    return match_notice(internal::trim(mark->rest), /*follows_process=*/true);
  }
  static const WordFinder kFinder = finder_of_notices_and({});
  if (!kFinder.finds_any_in(line)) return std::nullopt;
  constexpr size_t kLongestMarginBytes = 256;
  take_while(line, [](char letter) { return letter == '.'; });
  for (size_t start = 0; start < std::min(line.size(), kLongestMarginBytes); ++start) {
    const std::string_view margin = line.substr(0, start);
    if (is_blank(line[start]) || !ends_like_a_prefix(margin)) continue;
    if (auto notice = match_notice(line.substr(start), /*follows_process=*/false)) return notice;
  }
  return std::nullopt;
}

Finding finding_from_message(std::string_view tool, std::string_view kind,
                             std::string_view message) {
  Finding finding = {
      .kind = {std::string(kind)}, .message = clipped(message), .tool = clipped(tool)};
  // Addresses, sizes and process ids differ from run to run. Digits inside a name do not.
  for (std::string_view rest = finding.message; !rest.empty();) {
    finding.subject += take_while(rest, [](char letter) { return !is_word_part(letter); });
    const std::string_view word = take_while(rest, is_word_part);
    finding.subject += !word.empty() && is_digit(word[0]) ? "N" : word;
  }
  return finding;
}

bool may_concern_a_report(std::string_view text) {
  static const WordFinder kFinder = finder_of_notices_and(
      {"Sanitizer", "libFuzzer", "tensan: ", "runtime error", "Test unit written", "DATA RACE",
       "=========", "severity", "tensanStack", "\\u003d\\u003d", "&#61;&#61;", R"("MESSAGE":[)",
       R"("MESSAGE": [)"});
  if (kFinder.finds_any_in(text)) return true;
  for (std::string_view rest = after(text, kRule); !rest.empty(); rest = after(rest, kRule)) {
    take_while(rest, [](char letter) { return letter == '='; });
    if (!rest.empty() && is_digit(rest[0])) return true;
  }
  return false;
}

bool ends_like_a_prefix(std::string_view margin) {
  if (is_quotation(margin)) return false;
  if (margin.empty() || margin.ends_with('\t') || margin.ends_with('>')) return true;
  if (margin.ends_with('.')) return margin.size() == 1 || !is_word_part(margin.end()[-2]);
  if (!margin.ends_with(' ')) return false;
  take_last_while(margin, is_blank);
  if (is_any(margin, {"-", "|"}) || margin.starts_with("ok ") || has(margin, "CHECK") ||
      std::ranges::count(margin, '"') % 2 == 1) {
    return false;
  }
  return margin == "E" || margin.ends_with("...") ||
         (!margin.empty() && has(":-|]>", margin.substr(margin.size() - 1)));
}

bool names_or_describes_a_test(std::string_view line) {
  const size_t mark =
      std::min({line.find("ERROR: "), line.find("WARNING: "), line.find(": runtime error: ")});
  if (mark == line.npos) return false;
  const std::string_view margin = line.substr(0, mark);
  const size_t open = margin.rfind('[');
  const bool is_parameter = open != margin.npos && open > 0 && is_word_part(margin[open - 1]) &&
                            !has(margin.substr(open), "]") && has(line.substr(mark), "]");
  const auto starts_like = [&](std::string_view pattern) {
    return matches(pattern, internal::trim(margin));
  };
  constexpr std::array kCTestLines = {"Start %$: %", "$/$ Test %#$: %", "$/$ Test: %",
                                      "$/$ Testing: %"};
  return is_parameter || has(margin, " // ") || line.ends_with(" ... ok") ||
         std::ranges::any_of(kCTestLines, starts_like);
}

bool is_quotation(std::string_view margin) {
  return margin.ends_with('"') || margin.ends_with('\'') || margin.ends_with('`') ||
         starts_with_any(margin, {"// ", "/* ", "+ ", "++ ", "$ "});
}

}  // namespace tensan::reporting
