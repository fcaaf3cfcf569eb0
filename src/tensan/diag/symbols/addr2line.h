#pragma once

#include <array>
#include <climits>

#include "tensan/base/system/clock.h"
#include "tensan/base/system/module.h"
#include "tensan/base/text/writer.h"
#include "tensan/findings/symbols.h"

namespace tensan::internal {

// The symbolizer for signal handlers. It asks another process, LLVM's or GNU's addr2line, so the
// state of this one's heap does not matter. The object is too large to put on a stack.
class Addr2lineSymbols final : public Symbols {
 public:
  // Call once. It returns within report_timeout_ms. `search_path` is in the form of PATH.
  void load(std::span<const StackView> stacks, std::string_view search_path) noexcept;

  std::span<const FrameView> at(uintptr_t instruction) const override;
  std::string_view problem() const override { return problem_.view(); }

 private:
  static constexpr size_t kMostEntries = 1024;

  struct Entry {
    uintptr_t instruction;
    ModulePlace place;
    size_t first_frame;
    size_t frame_count;
  };

  void add(uintptr_t instruction);
  bool find_program(std::string_view search_path);
  bool switch_to_binutils(std::string_view search_path);
  bool find_file(const Entry& entry);
  bool ask(std::span<Entry> of_one_module, const Deadline& deadline);
  bool parse(std::string_view output, std::span<Entry> asked);

  std::array<Entry, kMostEntries> entries_;
  size_t entry_count_ = 0;
  std::array<FrameView, 4 * kMostEntries> frames_;
  size_t frame_count_ = 0;
  std::array<char, size_t{1} << 20> text_;  // addr2line's output, into which frames_ points.
  size_t text_size_ = 0;

  FixedText<PATH_MAX> program_;
  FixedText<PATH_MAX> file_;
  std::array<FixedText<18>, kMostEntries> offsets_;
  std::array<const char*, kMostEntries + 5> arguments_;
  FixedText<512> problem_;
};

}  // namespace tensan::internal
