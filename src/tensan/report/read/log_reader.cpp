#include "tensan/report/read/log_reader.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <set>
#include <vector>

#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"
#include "tensan/report/read/prefix.h"
#include "tensan/report/read/scan.h"

namespace tensan::reporting {
namespace {

// Such a file would seem to have no findings.
void refuse_archive(std::string_view start) {
  if (starts_with_any(start, {"\x1f\x8b", "PK\3\4", "\3757zXZ", "\x28\xb5\x2f\xfd", "BZh9"}))
    internal::fail("it is compressed; unpack it, or pipe it to 'tensan report -'");
}

void read_stream(std::FILE* file, const std::string& name, Groups& groups) {
  constexpr size_t kBlockBytes = size_t{1} << 18;
  LogReader reader(name, groups);
  std::vector<char> block(kBlockBytes);
  for (bool is_first = true; std::feof(file) == 0; is_first = false) {
    const std::string_view bytes(block.data(), std::fread(block.data(), 1, block.size(), file));
    if (std::ferror(file) != 0) throw Error(internal::errno_text(errno));
    if (is_first) refuse_archive(bytes);
    reader.feed(bytes);
  }
  reader.finish();
}

void read_file(const std::string& path, Groups& groups) {
  try {
    if (path == "-") return read_stream(stdin, "standard input", groups);
    const auto close = [](std::FILE* file) { std::fclose(file); };
    const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
    if (!file) throw Error(internal::errno_text(errno));
    read_stream(file.get(), path, groups);
  } catch (const Error& error) {
    throw error.in_context("cannot read " + internal::quote(path));
  }
}

}  // namespace

LogReader::LogReader(std::string name, Groups& groups)
    : name_(std::move(name)),
      groups_(groups),
      sink_([this](Finding&& finding, int64_t line) {
        groups_.add(std::move(finding), {name_, line});
      }),
      lines_([this](std::string_view line, bool is_whole) { add_line(line, is_whole); }) {}

void LogReader::finish() {
  lines_.finish();
  for (auto& [name, writer] : writers_) writer.assembler.flush();
  writers_.clear();
}

void LogReader::add_line(std::string_view line, bool is_whole) {
  const int64_t number = line_number_ + 1;
  line_number_ += is_whole ? 1 : 0;
  const std::string_view text = without_prefix(line, writer_name_);

  if (text.ends_with('}') && has(text, R"("stacks")")) {
    if (std::optional<Group> group =
            json_.parse(text.substr(std::min(text.find('{'), text.size())))) {
      if (group->seen_in.empty()) group->seen_in = {{name_, number}};
      if (group->count > 0) groups_.add(*std::move(group));
      return;
    }
  }
  const auto known = writers_.find(writer_name_);
  const bool is_in_report = known != writers_.end() && known->second.assembler.is_in_report();
  if (!is_in_report && !may_concern_a_report(text)) return;
  Writer& writer = known != writers_.end() ? known->second : current_writer();
  writer.last_line = number;
  writer.assembler.add({text, number, is_whole});
}

LogReader::Writer& LogReader::current_writer() {
  if (writers_.size() == kMostWriters) {
    const auto idlest = std::ranges::min_element(
        writers_, {}, [](const auto& each) { return each.second.last_line; });
    idlest->second.assembler.flush();
    writers_.erase(idlest);
  }
  return writers_.emplace(writer_name_, Writer{Assembler(sink_)}).first->second;
}

void read_log(const std::string& path, Groups& groups) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (path == "-" || !fs::is_directory(path, error)) return read_file(path, groups);
  std::set<std::string> files;
  for (fs::recursive_directory_iterator next(path, error), end; !error && next != end;
       next.increment(error)) {
    if (std::error_code ignored; next->is_regular_file(ignored)) files.insert(next->path());
  }
  if (error) internal::fail("cannot read {}: {}", internal::quote(path), error.message());
  for (const std::string& file : files) read_file(file, groups);
}

}  // namespace tensan::reporting
