// Where a report's text and JSON go.

#include "tensan/diag/output/output.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

#include "tensan/base/system/clock.h"
#include "tensan/diag/embedding.h"
#include "tensan/diag/report.h"
#include "tests/diag/harness.h"
#include "tests/support/failing_calls.h"

namespace tensan::test {
namespace {

using internal::append_json;
using internal::Descriptor;
using internal::Log;
using internal::report_settings;

constexpr std::string_view kErrorLine = "{\"severity\":\"error\"}\n";
constexpr std::string_view kWarningLine = "{\"severity\":\"warning\"}\n";

// Makes this process act as one that links tensan, under `tensan run`.
FakeLauncher& link_launcher() {
  void* const library = dlopen(PLUGIN, RTLD_NOW | RTLD_GLOBAL);
  *static_cast<const void**>(dlsym(library, "offered_launcher")) = &FakeLauncher::get().interface;
  setenv(internal::kLauncherVariable, "", 1);
  return FakeLauncher::get();
}

internal::LauncherStderr own_standard_error() {
  struct stat own = {};
  fstat(STDERR_FILENO, &own);
  return {own.st_dev, own.st_ino, false};
}

TEST(ReportSettings, ColourDependsOnTheEnvironment) {
  for (const char* no_colour : {static_cast<const char*>(nullptr), ""}) {
    check_alone("", [&] {
      unsetenv("TERM");
      no_colour != nullptr ? setenv("NO_COLOR", no_colour, 1) : unsetenv("NO_COLOR");
      EXPECT_TRUE(report_settings().colour_allowed);
    });
  }
}

TEST(ReportSettings, NeedNoEnvironment) {
  check_alone("log_path=stderr", [] {
    unsetenv("PATH");
    link_launcher();
    unsetenv(internal::kLauncherVariable);
    EXPECT_EQ(report_settings().search_path, "/usr/bin");
    EXPECT_EQ(report_settings().log_path, "");
    EXPECT_EQ(report_settings().launcher, nullptr);
  });
}

TEST(ReportSettings, AMissingLauncherLeavesNoErrorForTheProgramToFind) {
  check_alone("", [] {
    setenv(internal::kLauncherVariable, "", 1);
    EXPECT_EQ(report_settings().launcher, nullptr);
    EXPECT_EQ(dlerror(), nullptr);
  });
}

TEST(ReportSettings, TheLauncherSuppliesOnlyTheSuppressionsThatItRead) {
  const Scratch scratch;
  for (const auto& [path, text] : std::map<std::string, std::string>{
           {FakeLauncher::get().interface.suppressions_path, "hang:*"},
           {scratch.write("own", "hang:mine"), "hang:mine"}}) {
    check_alone("suppressions=" + path, [expected = text] {
      link_launcher();
      EXPECT_EQ(report_settings().suppressions_text, expected);
    });
  }
}

// As in a daemon: it has closed standard input, cleared its umask and changed its folder.
TEST(ReportFiles, AreWhereTheyWereAtTheStartAndAreNotKeptOpen) {
  const Scratch scratch;
  check_alone("log_path=log:json_path=json", [&] {
    Capture errors;
    std::filesystem::current_path(scratch.path(""));
    umask(0);
    close(STDIN_FILENO);
    const size_t descriptors = count_descriptors();
    report_settings();
    std::filesystem::create_directory("elsewhere");
    std::filesystem::current_path("elsewhere");
    for (const char* text : {"one\n", "two\n"}) {
      Log().write(text);
      append_json(text);
    }
    EXPECT_EQ(count_descriptors(), descriptors);
    EXPECT_EQ(errors.take().output, "");
    for (const std::string& name : {"log." + std::to_string(getpid()), std::string("json")}) {
      EXPECT_EQ(scratch.read(name), "one\ntwo\n");
      EXPECT_EQ(std::filesystem::status(scratch.path(name)).permissions(),
                static_cast<std::filesystem::perms>(0666));
    }
  });
}

TEST(ReportFiles, AFailedWriteIsExplained) {
  const Scratch scratch;
  check_alone("log_path=" + scratch.path("log") + ":json_path=" + scratch.path("json"), [&] {
    Capture errors;
    report_settings();
    const std::string log = scratch.path("log." + std::to_string(getpid()));
    for (const auto& [error, reason] :
         std::map<int, std::string>{{EPERM, "Operation not permitted"}, {9999, "unknown error"}}) {
      for (const char* call : {"open", "write"}) {
        {
          const FailingCalls failing(call, {.error = error}, 0, 1);
          Log().write("the text\n");
        }
        EXPECT_EQ(errors.take().output,
                  fmt::format("tensan: cannot write to '{}': {}\nthe text\n", log, reason));
        const FailingCalls failing(call, {.error = error}, 0, 1);
        append_json(kErrorLine);
        EXPECT_EQ(errors.take().output,
                  fmt::format("tensan: cannot write to '{}': {}\n", scratch.path("json"), reason));
      }
    }
  });
}

TEST(ReportFiles, StandardOutputIsUsedAndLeftOpen) {
  check_alone("log_path=stdout", [] {
    const FakeLauncher& launcher = FakeLauncher::embed();
    Capture output(STDOUT_FILENO);
    Capture errors;
    for (const char* text : {"one ", "two "}) Log().write(text);
    const FailingCalls failing("write", {.error = EPIPE}, 0, 1);
    Log().write("lost ");
    internal::LogWriter(nullptr).write("without a log");
    EXPECT_EQ(output.take().output, "one two ");
    EXPECT_EQ(errors.take().output, "without a log");
    EXPECT_EQ(launcher.calls, "");
  });
}

bool is_locked(const std::string& path) {
  const int rival = open(path.c_str(), O_RDONLY);  // A Descriptor would call the injector again.
  const bool refused = flock(rival, LOCK_EX | LOCK_NB) != 0;
  close(rival);
  return refused;
}

TEST(JsonLock, IsHeldWhileALineIsWritten) {
  const Scratch scratch;
  check_alone("json_path=" + scratch.path("json"), [] {
    static std::string states;
    report_settings();
    internal::sys::set_injector([](const char* call) {
      if (std::string_view(call) != "flock")
        states += fmt::format("{}:{} ", call, is_locked(report_settings().json_path));
      return internal::sys::Fault();
    });
    append_json(kErrorLine);
    internal::sys::set_injector(nullptr);
    EXPECT_EQ(states, "open:false write:true close:false ");
  });
}

TEST(JsonLock, IsWaitedForButNotForEver) {
  const Scratch scratch;
  check_alone("report_timeout_ms=200:json_path=" + scratch.write("json", ""), [&] {
    const Descriptor rival(open(scratch.path("json").c_str(), O_RDONLY));
    flock(rival.get(), LOCK_EX);
    const internal::Stopwatch watch;
    append_json(kErrorLine);
    EXPECT_GE(watch.seconds(), 0.1);
    EXPECT_EQ(scratch.read("json"), kErrorLine);
  });
}

TEST(JsonLock, IsNotWaitedForIfItIsFreeOrUnsupported) {
  const Scratch scratch;
  check_alone("report_timeout_ms=40000:json_path=" + scratch.path("json"), [&] {
    const internal::Stopwatch watch;
    errno = EWOULDBLOCK;
    append_json(kErrorLine);
    const FailingCalls failing("flock", {.error = ENOLCK});
    append_json(kWarningLine);
    EXPECT_LT(watch.seconds(), 20);
    EXPECT_EQ(scratch.read("json"), fmt::format("{}{}", kErrorLine, kWarningLine));
  });
}

TEST(DivertedReports, GoOnlyToTheParentsDescriptors) {
  const Scratch scratch;
  for (const std::string& options :
       {std::string(), "log_path=" + scratch.path("file") + ":json_path=" + scratch.path("file")}) {
    check_alone(options, [&] {
      const FakeLauncher& launcher = FakeLauncher::embed();
      Capture text(STDIN_FILENO);
      Capture json(STDOUT_FILENO);
      internal::divert_reports(STDIN_FILENO, STDOUT_FILENO);
      for (int i = 0; i < 2; ++i) {
        Log().write("text");
        append_json(kErrorLine);
        EXPECT_EQ(text.take().output, "text");
        EXPECT_EQ(json.take().output, kErrorLine);
      }
      EXPECT_EQ(launcher.calls, "");
      EXPECT_EQ(scratch.read("file"), "");
    });
  }
}

// Says who gets a piece of text.
std::string readers_of_text(FakeLauncher& launcher, Capture& errors) {
  launcher.text = "";
  {
    const Log log;
    log.write("laun");
    log.write("cher");
  }
  return launcher.text + (errors.take().output == "launcher" ? " stderr" : "");
}

TEST(Launcher, GetsTheCheckersTextWhileItListens) {
  check_alone("", [] {
    FakeLauncher& launcher = FakeLauncher::embed();
    Capture errors;
    launcher.interface.standard_error = own_standard_error();
    EXPECT_EQ(readers_of_text(launcher, errors), "launcher");
    EXPECT_TRUE(internal::launcher_sets_status());
    launcher.accepts_text = false;
    EXPECT_EQ(readers_of_text(launcher, errors), " stderr");
    launcher.accepts_text = true;
    launcher.is_listening = false;
    EXPECT_EQ(readers_of_text(launcher, errors), " stderr");
    EXPECT_FALSE(internal::launcher_sets_status());
  });
}

TEST(Launcher, GetsALinkedProgramsTextIfThatIsRedirected) {
  check_alone("", [] {
    FakeLauncher& launcher = link_launcher();
    Capture errors;
    const auto [device, inode, is_terminal] = own_standard_error();
    launcher.interface.standard_error = {device, inode, is_terminal};
    EXPECT_EQ(readers_of_text(launcher, errors), " stderr");
    launcher.interface.standard_error = {device + 1, inode, is_terminal};
    EXPECT_EQ(readers_of_text(launcher, errors), "launcher stderr");
    launcher.interface.standard_error = {device, inode + 1, is_terminal};
    EXPECT_EQ(readers_of_text(launcher, errors), "launcher stderr");
    EXPECT_FALSE(internal::launcher_sets_status());
    launcher.is_listening = false;
    EXPECT_EQ(readers_of_text(launcher, errors), " stderr");
  });
}

TEST(Launcher, TextHasColourOnlyIfEveryReaderIsATerminal) {
  check_alone("", [] {
    unsetenv("NO_COLOR");
    unsetenv("TERM");
    FakeLauncher& launcher = link_launcher();
    const Descriptor master(posix_openpt(O_RDWR));
    unlockpt(master.get());
    const Descriptor terminal(open(ptsname(master.get()), O_WRONLY | O_NOCTTY));
    for (const bool is_checker : {false, true}) {
      for (const bool own_is_terminal : {false, true}) {
        for (const bool launchers_is_terminal : {false, true}) {
          const Capture errors;
          if (own_is_terminal) dup2(terminal.get(), STDERR_FILENO);
          if (is_checker) FakeLauncher::embed();
          launcher.interface.standard_error.is_terminal = launchers_is_terminal;
          EXPECT_EQ(Log().colour(), launchers_is_terminal && (is_checker || own_is_terminal));
        }
      }
    }
  });
}

TEST(Launcher, CountsEachLineAndGetsLongMessagesWhole) {
  const Scratch scratch;
  check_alone("json_path=" + scratch.path("json"), [&] {
    const FakeLauncher& launcher = FakeLauncher::embed();
    const std::string lines =
        fmt::format("{}{}{}\n{}", kWarningLine, kErrorLine, std::string(20000, 'x'), kErrorLine);
    append_json(lines);
    EXPECT_EQ(launcher.calls, "warning error warning error json ");
    EXPECT_EQ(launcher.json, lines);
    EXPECT_EQ(scratch.read("json"), lines);
  });
}

}  // namespace
}  // namespace tensan::test
