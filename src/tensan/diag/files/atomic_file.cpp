#include "tensan/diag/files/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::internal {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOpenFiles = "/proc/self/fd";

// Follows symbolic links, even when the last one dangles; stat() has already refused a loop.
// Returns an empty path for a link to a descriptor, such as /dev/stdout, whose target is not a path
// that can be written to.
fs::path resolve(fs::path path, std::error_code& error) {
  path = fs::absolute(path, error);
  while (!error) {
    const fs::path folder = fs::canonical(path.parent_path(), error);
    path = folder / path.filename();
    if (std::error_code absent; error || !fs::is_symlink(path, absent)) break;
    if (folder.native().starts_with("/proc/")) return {};
    path = folder / fs::read_symlink(path, error);
  }
  return path;
}

}  // namespace

// Not mkstemp, which ignores the umask.
template <class Create>
void AtomicFile::claim_temporary_name(const Create& create) {
  for (int attempt = 0;; ++attempt) {
    std::string name =
        fs::path(target_).replace_filename(fmt::format(".tensan-{}-{}.tmp", getpid(), attempt));
    if (create(name.c_str())) {
      temporary_ = std::move(name);
      return;
    }
    if (errno != EEXIST) refuse(errno);
  }
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat existing = {};
  const bool exists = sys::stat(path_.c_str(), &existing) == 0;
  if (!exists && (errno != ENOENT || path_.empty() || path_.ends_with('/'))) refuse(errno);
  std::error_code error;
  if (!exists || S_ISREG(existing.st_mode)) target_ = resolve(path_, error);
  if (error) refuse(error.value());
  if (target_.empty()) {
    descriptor_ = sys::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (descriptor_ < 0) refuse(errno);
    return;
  }
  // Refuse a read-only file: renaming over it would succeed, but it is meant to stay as it is.
  if (exists && sys::faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) refuse(errno);

  if (sys::access(kOpenFiles, X_OK) == 0) {
    descriptor_ = sys::open(fs::path(target_).parent_path().c_str(),
                            O_WRONLY | O_TMPFILE | O_CLOEXEC, DEFFILEMODE);
  }
  if (descriptor_ < 0) {
    claim_temporary_name([&](const char* name) {
      descriptor_ = sys::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
      return descriptor_ >= 0;
    });
  }
  // Failure is ignored: some file systems have no permissions.
  if (exists) sys::fchmod(descriptor_, existing.st_mode & ACCESSPERMS);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) sys::close(descriptor_);
  if (!temporary_.empty()) sys::unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  const int error =
      write_all(descriptor_, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  if (error != 0) refuse(error);
}

void AtomicFile::sync() {
  if (!target_.empty() && sys::fsync(descriptor_) != 0 && errno != EINVAL) refuse(errno);
}

void AtomicFile::close() {
  if (!target_.empty() && temporary_.empty()) {
    const std::string unnamed = fmt::format("{}/{}", kOpenFiles, descriptor_);
    claim_temporary_name([&](const char* name) {
      return sys::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (sys::close(std::exchange(descriptor_, -1)) != 0) refuse(errno);
}

void AtomicFile::commit() {
  if (!temporary_.empty() && sys::rename(temporary_.c_str(), target_.c_str()) != 0) refuse(errno);
  temporary_.clear();
}

void AtomicFile::refuse(int code) const {
  fail("{}: cannot write: {}", quote(path_), errno_text(code));
}

}  // namespace tensan::internal
