#include "tensan/check/child.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "tensan/diag/asan.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/report/output.h"
#include "tensan/diag/text.h"

// Null unless a sanitizer is linked.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_set_report_fd(void* descriptor);

namespace tensan::internal {
namespace {

int succeeded(int result) {
  if (result < 0) fail("cannot start a process for the audit: {}", errno_text(errno));
  return result;
}

void die_at_first_report() {
  const int nowhere = succeeded(open("/dev/null", O_WRONLY));
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  std::array<int, 2> ends = {};
  succeeded(pipe(ends.data()));
  close(ends[0]);
  std::signal(SIGPIPE, SIG_DFL);
  divert_reports(ends[1], nowhere);
  if (__sanitizer_set_report_fd == nullptr) return;
  __sanitizer_set_report_fd(
      reinterpret_cast<void*>(intptr_t{ends[1]}));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

void AuditChild::File::reset(int descriptor) {
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = descriptor;
}

std::string AuditChild::File::contents() const {
  std::string text;
  std::array<char, 4096> block;
  for (ssize_t count = 0;
       (count = pread(descriptor_, block.data(), block.size(), std::ssize(text))) > 0;) {
    text.append(block.data(), static_cast<size_t>(count));
  }
  return text;
}

void AuditChild::Unmap::operator()(Progress* progress) const { munmap(progress, sizeof(Progress)); }

AuditChild::AuditChild(Reports reports, const std::function<void(Progress&)>& audit)
    : text_(succeeded(memfd_create("tensan-text", MFD_CLOEXEC))),
      json_(succeeded(memfd_create("tensan-json", MFD_CLOEXEC))) {
  void* shared =
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  succeeded(shared == MAP_FAILED ? -1 : 0);
  progress_.reset(new (shared) Progress);
  std::array<int, 2> ends = {};
  succeeded(pipe2(ends.data(), O_CLOEXEC));
  ended_.reset(ends[0]);
  const File held_by_child(ends[1]);

  std::fflush(nullptr);
  process_ = succeeded(fork());
  if (process_ == 0) run(reports, audit);
}

AuditChild::~AuditChild() {
  if (process_ < 0) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

void AuditChild::run(Reports reports, const std::function<void(Progress&)>& audit) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  withdraw_replay();
  if (reports == Reports::kCutShort) {
    die_at_first_report();
  } else {
    dup2(text_.get(), STDERR_FILENO);
    divert_reports(STDERR_FILENO, json_.get());
  }
  install_crash_handler();
  audit(*progress_);
  progress_->finished = true;
  // Exit handlers belong to the parent. Of what they do, only the search for leaks is wanted.
  std::fflush(nullptr);
  if (reports == Reports::kKeep) check_for_leaks();
  _exit(0);
}

Verdict AuditChild::finish() {
  int status = 0;
  while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = -1;
  return {progress_->finished && status == 0, *progress_, text_.contents(), json_.contents(),
          status};
}

}  // namespace tensan::internal
