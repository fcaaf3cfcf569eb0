// Whichever system call fails, the library gives the right result or an Error that names the cause.
// An interrupted call or a short transfer changes nothing.

#include <csignal>
#include <cstring>
#include <filesystem>

#include "tensan/base/system/process.h"
#include "tensan/check/check.h"
#include "tensan/checker/launcher/run.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/report.h"
#include "tensan/operator.h"
#include "tensan/tensan.h"
#include "tests/faults/each_call.h"
#include "tests/support/engines.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

constexpr int kWrong = 3;

testing::AssertionResult is_explained(const InjectedFault& injected, const Outcome& outcome) {
  if (injected.is_transient() || !outcome.exited_with(kRefused)) return outcome.exited_with(0);
  return outcome.says(std::string("refused: ~(out of memory|") +
                      std::strerror(injected.fault.error) + ")");
}

ptrdiff_t count_entries(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

// As status_of, but a descriptor that is left open is wrong too.
int status_without_leaks(const std::function<void()>& body) {
  StackTrace::capture();  // The unwinder keeps a pipe.
  const ptrdiff_t before = count_entries("/proc/self/fd");
  const int status = status_of(body);
  return count_entries("/proc/self/fd") == before ? status : kWrong;
}

using EachCallOfAnEngine = testing::TestWithParam<std::string>;
TENSAN_TEST_ON(EachCallOfAnEngine, (std::vector<std::string>{"engine=threaded:workers=3",
                                                             "engine=naive", "engine=audit"}));

TEST_P(EachCallOfAnEngine, MayFail) {
  const auto compute = [] {
    Engine engine;
    const EngineScope scope(engine);
    const Tensor x = Tensor::from<float>({2, 2}, {3, 0, 0, 4});
    if (sum(square(x)).to_vector<float>() != std::vector<float>{25}) _exit(kWrong);
  };
  fail_each_call(
      GetParam() + ":hang_timeout_s=1000", [&] { return status_without_leaks(compute); },
      [](const InjectedFault& injected, const Outcome& outcome) {
        // The audit can neither go on nor throw if it cannot protect a variable.
        const bool has_given_up = injected.call == "mprotect" && outcome.died_by(SIGABRT);
        EXPECT_TRUE(has_given_up
                        ? outcome.says("cannot protect a variable's pages: Cannot allocate")
                        : is_explained(injected, outcome));
      });
}

TEST(EachCall, OfSavingATensorLeavesTheOldFileOrTheNewOne) {
  const Scratch scratch;
  const std::string path = scratch.write("tensor.npy", "old");
  const std::vector<float> values(3000, 1.5F);
  const auto save = [&] { save_npy(path, Tensor::from<float>({3000}, values)); };
  fail_each_call(
      "engine=naive", [&] { return status_without_leaks(save); },
      [&](const InjectedFault& injected, const Outcome& outcome) {
        EXPECT_TRUE(is_explained(injected, outcome));
        EXPECT_EQ(scratch.read("").size(), outcome.exited_with(0) ? 128 + 12000 : 3);
        EXPECT_EQ(count_entries(scratch.path("")), 1);
        scratch.write("tensor.npy", "old");
      });
}

TEST(EachCall, OfStartingAProcessMayFail) {
  const auto start = [] {
    internal::Process process;
    const int error = process.start({.command = {"/nonexistent"}, .log_fd = STDERR_FILENO});
    std::fprintf(stderr, "error: %s\n", std::strerror(error));
    return error != 0 ? 0 : kWrong;
  };
  fail_each_call("", start, [](const InjectedFault& injected, const Outcome& outcome) {
    // The error comes back through a pipe, which in practice neither fails nor fills up.
    if (!injected.is_transient() && (injected.call == "read" || injected.call == "write")) return;
    EXPECT_TRUE(outcome.exited_with(0));
    EXPECT_TRUE(outcome.says(std::strerror(ENOENT)) ||
                (!injected.is_transient() && outcome.says(std::strerror(injected.fault.error))))
        << outcome.output;
  });
}

TEST(EachCall, OfAReportLeavesItsMessageAndItsStatus) {
  const Scratch scratch;
  const auto report = [] {
    internal::report(
        {internal::kWrongResult, "the message", {internal::stack_at("", StackTrace::capture())}});
    return 0;
  };
  const std::string options =
      "stack_trace_depth=1:log_path=" + scratch.path("log") + ":json_path=" + scratch.path("json");
  fail_each_call(options, report, [&](const InjectedFault& injected, const Outcome& outcome) {
    const Outcome text = {.output = scratch.read("log") + outcome.output};
    const Outcome json = {.output = scratch.read("json")};
    std::filesystem::remove_all(scratch.path(""));
    std::filesystem::create_directory(scratch.path(""));
    if (injected.call == "open" && outcome.says("cannot write to json_path"))
      return;  // At start-up.

    EXPECT_TRUE(outcome.exited_with(66));
    const bool is_whole = text.says("wrong-result\nthe message\n    #0 .*SUMMARY~\n") &&
                          json.says("^[{]~the message~[}]\n$");
    EXPECT_TRUE(is_whole || !injected.is_transient()) << text.output << json.output;
    EXPECT_TRUE(is_whole || outcome.says("cannot write")) << text.output << json.output;
    EXPECT_TRUE(text.says("the message") || json.says("the message"));
  });
}

TEST(EachCall, OfACrashReportLeavesItsCauseAndItsSignal) {
  const Scratch scratch;
  const auto crash = [] {
    std::signal(SIGSEGV, SIG_DFL);  // A sanitizer would add a slow report of its own.
    install_crash_handler();
    write_near_null();
    return 0;
  };
  fail_each_call("symbolizer=" + scratch.write_symbolizer(), crash,
                 [](const InjectedFault& injected, const Outcome& outcome) {
                   EXPECT_TRUE(outcome.died_by(SIGSEGV));
                   if (injected.is_transient()) {
                     EXPECT_TRUE(outcome.says("SIGSEGV ~address 0x8 .*#0 ~the_function.*SUMMARY"));
                   } else {
                     // A write that fails loses its part of the text.
                     EXPECT_TRUE(outcome.says(injected.call == "write" ? "address 0x8|SUMMARY"
                                                                       : "address 0x8 .*SUMMARY"));
                   }
                 });
}

void copy_all(const KernelArgs& args) {
  std::ranges::copy(args.inputs[0].elements<float>(), args.outputs[0].elements<float>().begin());
}

int audit(void (*kernel)(const KernelArgs&)) {
  const OpRecord record = {
      .name = "copy",
      .inputs = {{"x"}},
      .dtypes = {DType::kFloat32},
      .infer = same_shape,
      .kernel = kernel,
      .reference = copy_all,
      .sample = [](Sampler& sampler, DType dtype) { return Sample{{sampler.tensor(dtype, {3})}}; }};
  bool has_passed = false;
  const int status = status_without_leaks(
      [&] { has_passed = check_operator(record, {.cases = 1, .size = 0, .only = {"values"}}); });
  return status != 0 || has_passed ? status : 1;
}

TEST(EachCall, OfAnAuditNeverBlamesACorrectKernel) {
  fail_each_call(
      "stack_trace_depth=0", [] { return audit(copy_all); },
      [](const InjectedFault& injected, const Outcome& outcome) {
        EXPECT_TRUE(is_explained(injected, outcome));
      });
}

TEST(EachCall, OfAnAuditNeverPassesAFaultyKernel) {
  const auto wrong = [](const KernelArgs& args) {
    std::ranges::fill(args.outputs[0].elements<float>(), 99.F);
  };
  fail_each_call(
      "stack_trace_depth=0", [&] { return audit(wrong); },
      [](const InjectedFault& injected, const Outcome& outcome) {
        if (!injected.is_transient() && outcome.exited_with(kRefused)) return;
        EXPECT_TRUE(outcome.exited_with(1));
        if (injected.is_transient()) {
          EXPECT_TRUE(outcome.says("wrong-result.*to replay"));
        }
      });
}

int run(const std::string& script, const Scratch& scratch) {
  checker::remember_signals();
  int status = kRefused;
  status_of([&] {
    status = checker::run_program(
        {.command = {"sh", "-c", script}, .json_path = scratch.path("json"), .skip = {}},
        CHECKER_LIBRARY);
  });
  return status;
}

TEST(EachCall, OfTheLauncherNeverBlamesACorrectProgram) {
  const Scratch scratch;
  fail_each_call(
      "", [&] { return run("exit 0", scratch); },
      [](const InjectedFault& injected, const Outcome& outcome) {
        EXPECT_TRUE(is_explained(injected, outcome));
      });
}

TEST(EachCall, OfTheLauncherNeverPassesAFaultyProgram) {
  const Scratch scratch;
  fail_each_call(
      "symbolizer=/bin/true", [&] { return run("sh -c 'kill -SEGV $$'; exit 0", scratch); },
      [&](const InjectedFault& injected, const Outcome& outcome) {
        const Outcome json = {.output = scratch.read("json")};
        std::filesystem::remove(scratch.path("json"));
        if (!injected.is_transient() && outcome.exited_with(kRefused)) return;
        EXPECT_TRUE(outcome.exited_with(66));
        if (injected.is_transient()) {
          EXPECT_TRUE(outcome.says("tensan: crash.*SUMMARY") && json.says("^[{]~crash~[}]\n$"))
              << outcome.output;
        }
      });
}

}  // namespace
}  // namespace tensan::test
