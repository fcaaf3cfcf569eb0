// Reads the output of a mutation run. A survivor does not fail the stage, because it may be
// harmless.

#include "tensan/nightly/stage_log.h"

namespace tensan::nightly {
namespace {

class MutationLog final : public StageLog {
 public:
  explicit MutationLog(Stage& stage) : stage_(stage) {}

  // A survivor's line is followed by its diff, and then by an empty line.
  void add_line(std::string_view line, double /*seconds*/) override {
    constexpr std::string_view kSurvived = "survived: ";
    if (is_in_diff_) {
      is_in_diff_ = !line.empty();
      if (is_in_diff_) stage_.survivors.back().diff.append(line).append("\n");
    } else if (line.starts_with(kSurvived)) {
      stage_.survivors.push_back({std::string(line.substr(kSurvived.size()))});
      is_in_diff_ = true;
    } else if (line.starts_with("caught ")) {
      stage_.note = line;
    }
  }

  reporting::GroupList finish() override { return {}; }

 private:
  Stage& stage_;
  bool is_in_diff_ = false;
};

}  // namespace

std::unique_ptr<StageLog> make_mutation_log(Stage& stage) {
  return std::make_unique<MutationLog>(stage);
}

}  // namespace tensan::nightly
