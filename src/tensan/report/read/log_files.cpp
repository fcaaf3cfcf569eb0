#include "tensan/report/read/log_files.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <memory>
#include <set>

#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/report/read/file_kind.h"
#include "tensan/report/read/log_reader.h"

namespace tensan::reporting {
namespace {

std::string cannot_read(const std::string& path) { return "cannot read " + internal::quote(path); }

std::set<std::string> entries_of(const std::string& folder) {
  std::set<std::string> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end;
       next.increment(error)) {
    entries.insert(next->path());
  }
  if (error) internal::fail("{}: {}", cannot_read(folder), error.message());
  return entries;
}

void add_folder(const std::string& top, LogFiles& logs) {
  std::set<std::pair<dev_t, ino_t>> seen;
  std::set<std::string> files;
  // Symbolic links are queued last, so that a file is listed under its own name if it can be.
  for (std::deque<std::string> paths = {top}; !paths.empty();) {
    const std::string path = std::move(paths.front());
    paths.pop_front();
    struct stat status = {};
    if (internal::sys::stat(path.c_str(), &status) != 0)
      internal::fail("{}: {}", cannot_read(path), internal::errno_text(errno));
    if (!seen.emplace(status.st_dev, status.st_ino).second) continue;
    if (S_ISREG(status.st_mode)) files.insert(path);
    if (S_ISFIFO(status.st_mode))
      internal::fail("{}: it is a pipe, which is read only if it is named", cannot_read(path));
    if (!S_ISDIR(status.st_mode)) continue;
    logs.folders.push_back(path);
    for (const std::string& entry : entries_of(path)) {
      std::error_code ignored;
      std::filesystem::is_symlink(entry, ignored) ? paths.push_back(entry)
                                                  : paths.push_front(entry);
    }
  }
  if (files.empty()) internal::fail("{}: the folder has no files", cannot_read(top));
  for (const std::string& file : files) logs.files.push_back({file, /*is_in_folder=*/true});
}

void read_stream(std::FILE* stream, const LogFiles::File& file, Groups& groups,
                 Omissions& omissions) {
  using enum FileKind::Content;
  constexpr size_t kBlockBytes = size_t{1} << 18;
  std::vector<char> block(kBlockBytes);
  const auto next_block = [&] {
    const std::string_view bytes(block.data(), std::fread(block.data(), 1, block.size(), stream));
    if (std::ferror(stream) != 0) throw Error(internal::errno_text(errno));
    return bytes;
  };
  const std::string_view start = next_block();
  const FileKind kind = kind_of_file(start);
  if (kind.content == kPacked)
    internal::fail("it is {}; unpack it, or pipe its text to 'tensan report -'", kind.name);
  if (kind.content == kNoLog) {
    if (!file.is_in_folder) internal::fail("it is {}, not a log", kind.name);
    return omissions.skipped.push_back(
        fmt::format("skipped {}: it is {}", internal::quote(file.path), kind.name));
  }
  LogReader reader(file.path == "-" ? "standard input" : file.path, groups);
  reader.feed(start);
  while (std::feof(stream) == 0) reader.feed(next_block());
  reader.finish();
  if (kind.content == kBinary) {
    omissions.unread.push_back(fmt::format("{}: it is {}", cannot_read(file.path), kind.name));
  } else if (const int64_t line = reader.compressed_line(); line > 0) {
    omissions.unread.push_back(
        fmt::format("{}: compressed data starts on line {}", cannot_read(file.path), line));
  }
}

void read_file(const LogFiles::File& file, Groups& groups, Omissions& omissions) {
  try {
    if (file.path == "-") return read_stream(stdin, file, groups, omissions);
    const auto close = [](std::FILE* stream) { std::fclose(stream); };
    const std::unique_ptr<std::FILE, decltype(close)> stream(std::fopen(file.path.c_str(), "rbe"));
    if (!stream) throw Error(internal::errno_text(errno));
    read_stream(stream.get(), file, groups, omissions);
  } catch (const Error& error) {
    throw error.in_context(cannot_read(file.path));
  }
}

}  // namespace

LogFiles find_logs(const std::vector<std::string>& paths) {
  LogFiles logs;
  for (const std::string& path : paths) {
    if (std::error_code ignored; path != "-" && std::filesystem::is_directory(path, ignored)) {
      add_folder(path, logs);
    } else {
      logs.files.push_back({path, /*is_in_folder=*/false});
    }
  }
  return logs;
}

Omissions read_logs(const LogFiles& logs, Groups& groups) {
  Omissions omissions;
  for (const LogFiles::File& file : logs.files) read_file(file, groups, omissions);
  if (!logs.files.empty() && omissions.skipped.size() == logs.files.size())
    internal::fail("there is no log to read; {}", omissions.skipped[0]);
  return omissions;
}

}  // namespace tensan::reporting
