#include "tensan/diag/output/suppressions.h"

#include <fnmatch.h>

#include "tensan/diag/crash_handler.h"
#include "tensan/diag/files/text_file.h"
#include "tensan/diag/report.h"
#include "tests/support/alone.h"
#include "tests/support/errors.h"
#include "tests/support/seeds.h"

namespace tensan::test {
namespace {

using internal::decode_text;
using internal::pattern_matches;
using internal::Suppressions;
using namespace std::string_view_literals;

[[gnu::noinline]] void known_offender() {
  internal::report({.kind = internal::kWrongResult,
                    .message = "wrong",
                    .stacks = {internal::stack_at("", StackTrace::capture())},
                    .task = "legacy step"});
}

Outcome run_with(std::string_view text) {
  const Scratch scratch;
  return run_alone("suppressions=" + scratch.write("supp", text), known_offender);
}

TEST(Suppressions, MatchAFunctionFileModuleOrTask) {
  for (const char* line : {"wrong-result:known_offender", "wrong-result:^tensan::*::known_off",
                           "wrong-result:diag/suppressions_test.cpp$", "wrong-result:diag_test$",
                           "wrong-result:^legacy step$", "version:1\nwrong-result:^main$",
                           "\xef\xbb\xbf# why\r\n\r\n  wrong-result :\tknown_offender \r\n"}) {
    const Outcome outcome = run_with(line);
    EXPECT_TRUE(outcome.exited_with(0)) << line;
    EXPECT_EQ(outcome.output, "") << line;
  }
}

TEST(Suppressions, LeaveOtherFindingsAlone) {
  EXPECT_TRUE(
      run_with("hang:known_offender\nwrong-result:unrelated\n#wrong-result:*").exited_with(66));
}

TEST(Suppressions, ForOneTaskLeaveAnotherWithTheSameStackAlone) {
  const Scratch scratch;
  const Outcome outcome = run_alone("suppressions=" + scratch.write("supp", "hang:^legacy$"), [] {
    const StackTrace here = StackTrace::capture();
    for (const char* name : {"legacy", "legacy", "mine"}) {
      internal::report({internal::kHang, name, {internal::stack_at("", here)}, name});
    }
  });
  EXPECT_TRUE(outcome.exited_with(66));
  EXPECT_TRUE(outcome.says("^==~hang\nmine\n"));
}

TEST(Suppressions, Patterns) {
  EXPECT_TRUE(pattern_matches("b", "abc"));
  EXPECT_TRUE(pattern_matches("^a*c$", "abcbc"));
  EXPECT_TRUE(pattern_matches("a**b*", "xab"));
  EXPECT_FALSE(pattern_matches("^b", "abc"));
  EXPECT_FALSE(pattern_matches("^b*c", "abc"));
  EXPECT_FALSE(pattern_matches("b$", "abc"));
  EXPECT_FALSE(pattern_matches("^ab*bc$", "abc"));
  EXPECT_FALSE(pattern_matches("*", ""));
}

TEST(Suppressions, PatternsAgreeWithTheShells) {
  for_each_seed(5000, [](Random& random) {
    const auto word = [&](std::string_view letters, uint64_t size) {
      std::string text;
      while (text.size() < size) text += letters[random.below(letters.size())];
      return text;
    };
    const std::string text = word("ab", 1 + random.below(5));
    const std::string middle = word("ab*", random.below(5));
    const bool at_start = random.below(2) == 0;
    const bool at_end = random.below(2) == 0;
    const std::string pattern = (at_start ? "^" : "") + middle + (at_end ? "$" : "");
    const std::string glob = (at_start ? "" : "*") + middle + (at_end ? "" : "*");
    EXPECT_EQ(pattern_matches(pattern, text), fnmatch(glob.c_str(), text.c_str(), 0) == 0)
        << pattern << " in " << text;
  });
}

TEST(Suppressions, ARuleSeesEveryFrameOfItsOwnKindOfFinding) {
  const std::array<internal::FrameView, 2> frames = {
      {{.function = "hidden", .file = "src/tensan/engine/engine.cpp"},
       {.function = "shown", .file = "user.cpp", .module = "libuser.so"}}};
  const std::array<internal::StackView, 2> stacks = {
      {{}, {.frames = frames, .skip_machinery = true}}};
  const auto matches = [&](const std::string& rules) {
    return Suppressions(rules).matches({.kind = internal::kHang, .stacks = stacks}, {});
  };
  for (const std::string pattern : {"hidden", "shown", "user.cpp", "libuser"}) {
    EXPECT_TRUE(matches("hang:other\nhang:" + pattern)) << pattern;
    EXPECT_FALSE(matches("hang:other\nlost-error:" + pattern)) << pattern;
  }
  EXPECT_TRUE(Suppressions("hang:*").matches({.kind = internal::kHang}, {}));
  EXPECT_TRUE(Suppressions("hang:a").has_rules_for(internal::kHang));
  EXPECT_FALSE(Suppressions("hang:a").has_rules_for(internal::kLostError));
}

TEST(Suppressions, ErrorsNameTheLine) {
  EXPECT_ERROR(Suppressions("\n# x\nundeclared_read:f"),
               "line 3: unknown kind 'undeclared_read'; did you mean 'undeclared-read'?");
  EXPECT_ERROR(Suppressions("race:f"), "(the nearest is 'hang')");
  EXPECT_ERROR(Suppressions("hang"), "line 1: expected kind:pattern, got 'hang'");
  EXPECT_ERROR(Suppressions("hang: "), "expected kind:pattern");
  EXPECT_ERROR(Suppressions("crash:f"), "'crash' cannot be suppressed");
  EXPECT_ERROR(Suppressions("version:2"), "reads version 1, not '2'");
}

TEST(Suppressions, ABadFileIsRefusedBeforeAnyFinding) {
  const Scratch scratch;
  for (const auto& [path, message] : std::initializer_list<std::pair<std::string, const char*>>{
           {scratch.write("typo", "hang:a\r\nhnag:b"), "typo': line 2: ~did you mean 'hang'"},
           {scratch.path("absent"), "absent': No such file"},
           {scratch.path(""), "Is a directory"},
           {"/dev/zero", "larger than the limit"}}) {
    const Outcome outcome = run_alone("suppressions=" + path, install_crash_handler);
    EXPECT_TRUE(outcome.exited_with(2));
    EXPECT_TRUE(outcome.says(message));
  }
}

TEST(TextFile, ReadsEveryCommonEncoding) {
  const std::string clean = "a\n\xc3\xa9\xf0\x9f\x99\x82";
  for (const std::string_view bytes :
       {"\xef\xbb\xbf\x61\r\n\xc3\xa9\xf0\x9f\x99\x82"sv, "a\r\xc3\xa9\xf0\x9f\x99\x82"sv,
        "\xff\xfe\x61\0\r\0\n\0\xe9\0\x3d\xd8\x42\xde"sv, "a\0\n\0\xe9\0\x3d\xd8\x42\xde"sv,
        "\xfe\xff\0a\0\n\0\xe9\xd8\x3d\xde\x42"sv,
        "\xff\xfe\0\0a\0\0\0\n\0\0\0\xe9\0\0\0\x42\xf6\x01\0"sv}) {
    EXPECT_EQ(decode_text(bytes), clean);
  }
  EXPECT_EQ(decode_text(""), "");
  EXPECT_ERROR(decode_text("ab\0c"sv), "not text");
  EXPECT_ERROR(decode_text("\xff\xfe\x61"), "middle of a character");
}

}  // namespace
}  // namespace tensan::test
