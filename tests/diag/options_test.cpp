#include "tensan/diag/options.h"

#include <cstdlib>

#include "tensan/diag/options_internal.h"
#include "tests/support/errors.h"

namespace tensan {
namespace {

TEST(Options, ParsesEachType) {
  const Options parsed = parse_options("engine=naive:workers=3:parallel=openmp:halt_on_error=0");
  EXPECT_EQ(parsed.engine, EngineKind::kNaive);
  EXPECT_EQ(parsed.workers, 3);
  EXPECT_EQ(parsed.parallel, ParallelKind::kOpenMp);
  EXPECT_FALSE(parsed.halt_on_error);
  EXPECT_EQ(parsed.exitcode, 66);
}

TEST(Options, ToleratesStraySeparatorsAndSpace) {
  EXPECT_EQ(parse_options(": workers = 5 ::engine=naive\r\n").workers, 5);
}

TEST(Options, QuotesProtectAValue) {
  const Options parsed = parse_options(R"(log_path = "a: b's" :suppressions='"c"':json_path=d'e)");
  EXPECT_EQ(parsed.log_path, "a: b's");
  EXPECT_EQ(parsed.suppressions, "\"c\"");
  EXPECT_EQ(parsed.json_path, "d'e");
  EXPECT_EQ(internal::format_options(parsed),
            R"(seed=0:suppressions='"c"':log_path="a: b's":json_path="d'e")");
  EXPECT_ERROR(parse_options("log_path='a:b"), "'log_path' must end with its closing quote");
  EXPECT_ERROR(parse_options("log_path='a'b"), "must end with its closing quote");
}

TEST(Options, TheLastSettingWins) { EXPECT_EQ(parse_options("workers=1:workers=2").workers, 2); }

TEST(Options, NamesWhatIsWrong) {
  EXPECT_ERROR(parse_options("wokers=2"), "unknown option 'wokers'; did you mean 'workers'?");
  EXPECT_ERROR(parse_options("engine=fast"), "engine must be one of threaded, naive");
  EXPECT_ERROR(parse_options("workers=-1"), "workers must be an integer from 0 to 1024, got '-1'");
  EXPECT_ERROR(parse_options("workers=99999999999999999999"), "workers must be an integer");
  EXPECT_ERROR(parse_options("workers"), "got ''");
  EXPECT_ERROR(parse_options("help=\x1b[0m"), "got '\\x1b[0m'");
}

TEST(OptionsDeathTest, ABadEnvironmentIsStatus2) {
  EXPECT_EXIT((setenv("TENSAN_OPTIONS", "enigne=naive", 1), options()), testing::ExitedWithCode(2),
              "TENSAN_OPTIONS: unknown option 'enigne'");
}

TEST(OptionsDeathTest, TheEnvironmentIsReadOnce) {
  const auto read_twice = [] {
    setenv("TENSAN_OPTIONS", "workers=7:help=1", 1);
    options();
    setenv("TENSAN_OPTIONS", "workers=8", 1);
    std::exit(options().workers);
  };
  EXPECT_EXIT(read_twice(), testing::ExitedWithCode(7), "workers=7\n +Worker threads");
}

}  // namespace
}  // namespace tensan
