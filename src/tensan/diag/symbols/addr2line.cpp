#include "tensan/diag/symbols/addr2line.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "tensan/base/arch/context.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/subprocess.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/options_internal.h"

namespace tensan::internal {
namespace {

// Debian names LLVM's tools after their version.
constexpr int kNewestLlvm = 40;
constexpr int kOldestLlvm = 14;

bool search(std::string_view folders, std::string_view name, FixedText<PATH_MAX>& found) {
  while (!folders.empty()) {
    const std::string_view folder = take_field(folders, ':');
    found.clear();
    found.print("{}/{}", folder, name);
    if (folder.starts_with('/') && sys::access(found.c_str(), X_OK) == 0) return true;
  }
  return false;
}

// `place` is "file:line", with question marks for what is unknown, and perhaps a discriminator.
FrameView parse_frame(std::string_view function, std::string_view place) {
  FrameView frame;
  if (function != "??") frame.function = function;
  const size_t colon = place.rfind(':');
  if (colon == std::string_view::npos || place.starts_with("??")) return frame;
  std::from_chars(&place[colon] + 1, std::to_address(place.end()), frame.line);
  // Without a line number, a relative file name may be only a guess from the symbol table.
  if (frame.line > 0 || place.starts_with('/')) frame.file = place.substr(0, colon);
  return frame;
}

}  // namespace

void Addr2lineSymbols::load(std::span<const StackView> stacks,
                            std::string_view search_path) noexcept {
  for (const StackView& stack : stacks) {
    for (void* address : stack.addresses) add(instruction_before(address));
  }
  if (entry_count_ == 0 || options().symbolizer == "none") return;
  if (!find_program(search_path)) {
    problem_.write("no symbolizer was found; install LLVM or binutils, or set symbolizer=PATH");
    return;
  }

  const Deadline deadline(report_timeout_seconds());
  std::span<Entry> rest(entries_.data(), entry_count_);
  bool answered = true;
  while (!rest.empty() && !deadline.passed()) {
    const char* module = rest[0].place.path;
    const auto others =
        std::ranges::partition(rest, [&](const Entry& each) { return each.place.path == module; });
    const std::span<Entry> asked = rest.first(rest.size() - others.size());
    if (find_file(asked[0]) && !ask(asked, deadline)) {
      answered &= !deadline.passed() && switch_to_binutils(search_path) && ask(asked, deadline);
    }
    rest = others;
  }
  if (answered && rest.empty()) return;
  problem_.clear();
  problem_.write("the symbolizer ");
  problem_.write_quoted(program_.view());
  problem_.write(deadline.passed() ? " took longer than report_timeout_ms" : " failed");
}

void Addr2lineSymbols::add(uintptr_t instruction) {
  const std::span known(entries_.data(), entry_count_);
  if (entry_count_ == entries_.size() ||
      std::ranges::find(known, instruction, &Entry::instruction) != known.end()) {
    return;
  }
  if (const auto place = find_module(instruction)) {
    entries_[entry_count_] = {instruction, *place, 0, 0};
    ++entry_count_;
  }
}

bool Addr2lineSymbols::find_program(std::string_view search_path) {
  if (const std::string& chosen = options().symbolizer; !chosen.empty()) {
    if (chosen.find('/') == std::string::npos) return search(search_path, chosen, program_);
    program_.write(chosen);
    return sys::access(program_.c_str(), X_OK) == 0;
  }
  for (int version = kNewestLlvm; version >= kOldestLlvm; --version) {
    FixedText<32> name;
    name.print("llvm-addr2line-{}", version);
    if (search(search_path, name.view(), program_)) return true;
  }
  return search(search_path, "llvm-addr2line", program_) ||
         search(search_path, "addr2line", program_);
}

// LLVM's tool maps far more libraries, and so cannot start under a tight `ulimit -v`.
bool Addr2lineSymbols::switch_to_binutils(std::string_view search_path) {
  if (!options().symbolizer.empty() || program_.view().ends_with("/addr2line")) return false;
  if (search(search_path, "addr2line", program_)) return true;
  find_program(search_path);  // Puts back the name that the search overwrote.
  return false;
}

// Finds the module's file from /proc/self/maps, because the name under which it was loaded may be
// relative, or may by now be another file's.
bool Addr2lineSymbols::find_file(const Entry& entry) {
  const std::string_view path =
      find_mapped_file(entry.instruction, std::span(text_).subspan(text_size_));
  file_.clear();
  if (!path.ends_with(" (deleted)")) {
    file_.write(path.empty() ? entry.place.path : path);
  } else if (entry.place.is_program) {
    file_.print("/proc/{}/exe", getpid());
  } else if (problem_.view().empty()) {
    problem_.write_quoted(entry.place.path);
    problem_.write(" has been deleted or replaced since it was loaded");
  }
  return sys::access(file_.c_str(), R_OK) == 0;  // Fails for the vDSO, which has no file.
}

bool Addr2lineSymbols::ask(std::span<Entry> of_one_module, const Deadline& deadline) {
  // Under this name llvm-symbolizer behaves as addr2line too.
  const std::array fixed = {"addr2line", "-afiC", "-e", file_.c_str()};
  auto argument = std::ranges::copy(fixed, arguments_.begin()).out;
  for (size_t i = 0; i < of_one_module.size(); ++i) {
    offsets_[i].clear();
    offsets_[i].print("{:#x}", of_one_module[i].place.offset);
    *argument++ = offsets_[i].c_str();
  }
  *argument = nullptr;

  const std::string_view output = read_program_output(
      program_.c_str(), arguments_.data(), std::span(text_).subspan(text_size_), deadline);
  text_size_ += output.size();
  return parse(output, of_one_module);
}

// Each answer is a line with the address, and then a function line and a place line for each frame.
bool Addr2lineSymbols::parse(std::string_view output, std::span<Entry> asked) {
  for (Entry& entry : asked) {
    if (!take_field(output, '\n').starts_with("0x")) return false;
    entry.first_frame = frame_count_;
    entry.frame_count = 0;
    while (!output.empty() && !output.starts_with("0x") && frame_count_ < frames_.size()) {
      const std::string_view function = take_field(output, '\n');
      frames_[frame_count_++] = parse_frame(function, take_field(output, '\n'));
      ++entry.frame_count;
    }
  }
  return true;
}

std::span<const FrameView> Addr2lineSymbols::at(uintptr_t instruction) const {
  const std::span known(entries_.data(), entry_count_);
  const auto entry = std::ranges::find(known, instruction, &Entry::instruction);
  if (entry == known.end()) return {};
  return std::span(frames_).subspan(entry->first_frame, entry->frame_count);
}

}  // namespace tensan::internal
