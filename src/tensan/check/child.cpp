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

#include "tensan/base/sanitizers/asan.h"
#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/output/output.h"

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
  const int nowhere = succeeded(sys::open("/dev/null", O_WRONLY));
  sys::dup2(nowhere, STDOUT_FILENO);
  sys::dup2(nowhere, STDERR_FILENO);
  std::array<int, 2> ends = {};
  succeeded(sys::pipe2(ends.data(), 0));
  sys::close(ends[0]);
  std::signal(SIGPIPE, SIG_DFL);
  divert_reports(ends[1], nowhere);
  if (__sanitizer_set_report_fd == nullptr) return;
  __sanitizer_set_report_fd(
      reinterpret_cast<void*>(intptr_t{ends[1]}));  // NOLINT(performance-no-int-to-ptr)
}

std::string contents_of(const Descriptor& file) {
  std::string text;
  std::array<char, 4096> block;
  for (ssize_t count = 0;
       (count = sys::pread(file.get(), block.data(), block.size(), std::ssize(text))) > 0;) {
    text.append(block.data(), static_cast<size_t>(count));
  }
  return text;
}

}  // namespace

void AuditChild::Unmap::operator()(Progress* progress) const {
  sys::munmap(progress, sizeof(Progress));
}

AuditChild::AuditChild(Reports reports, const std::function<void(Progress&)>& audit)
    : text_(succeeded(sys::memfd_create("tensan-text", MFD_CLOEXEC))),
      json_(succeeded(sys::memfd_create("tensan-json", MFD_CLOEXEC))) {
  void* shared = sys::mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  succeeded(shared == MAP_FAILED ? -1 : 0);
  progress_.reset(new (shared) Progress);
  std::array<int, 2> ends = {};
  succeeded(sys::pipe2(ends.data(), O_CLOEXEC));
  ended_ = Descriptor(ends[0]);
  const Descriptor held_by_child(ends[1]);

  std::fflush(nullptr);
  process_ = succeeded(sys::fork());
  if (process_ == 0) run(reports, audit);
}

AuditChild::~AuditChild() {
  if (process_ < 0) return;
  sys::kill(process_, SIGKILL);
  sys::waitpid(process_, nullptr, 0);
}

void AuditChild::run(Reports reports, const std::function<void(Progress&)>& audit) noexcept {
  sys::prctl(PR_SET_PDEATHSIG, uintptr_t{SIGKILL});
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  withdraw_replay();
  try {
    if (reports == Reports::kCutShort) {
      die_at_first_report();
    } else {
      sys::dup2(text_.get(), STDERR_FILENO);
      divert_reports(STDERR_FILENO, json_.get());
    }
    install_crash_handler();
    audit(*progress_);
  } catch (const Error& error) {
    // The checks catch what the operator throws, so this one is the audit's own.
    std::string_view(error.what()).copy(progress_->obstacle.data(), progress_->obstacle.size() - 1);
    _exit(1);
  }
  progress_->finished = true;
  // Skip the exit handlers, which belong to the parent. The leak check is the only one wanted here.
  std::fflush(nullptr);
  if (reports == Reports::kKeep) check_for_leaks();
  _exit(0);
}

Verdict AuditChild::finish() {
  int status = 0;
  while (sys::waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = -1;
  return {progress_->finished && status == 0, *progress_, contents_of(text_), contents_of(json_),
          status};
}

}  // namespace tensan::internal
