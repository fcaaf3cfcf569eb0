// A scratch folder in which `tensan doctor` builds and runs its probes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tensan::cli {

using Words = std::vector<std::string>;

struct Attempt {
  bool succeeded() const { return status == 0; }
  bool says(std::string_view text) const { return output.find(text) != std::string::npos; }

  // The line that best explains a failure.
  std::string complaint() const;

  std::optional<int> status;  // 128 plus the signal if one ended it, and nothing if it hung.
  std::string output;
};

struct Conditions {
  Words environment = {};  // NAME=VALUE, over this process's own.
  double timeout_s = 60;
  bool randomises_addresses = true;
};

class Workbench {
 public:
  Workbench();  // Throws Error.
  Workbench(const Workbench&) = delete;
  Workbench& operator=(const Workbench&) = delete;
  ~Workbench();

  // Compiles `source` to probe(), replacing the previous one.
  Attempt build(const std::string& compiler, std::string_view source, const Words& flags) const;
  std::string probe() const { return folder_ / "probe"; }

  // Runs the command in the scratch folder, and kills whatever it leaves running.
  Attempt run(const Words& command, const Conditions& conditions = {}) const;

  std::string write_file(std::string_view name, std::string_view text) const;

 private:
  std::filesystem::path folder_;
};

// The absolute path of the program `name` in PATH, if there is one.
std::optional<std::string> find_on_path(const std::string& name);

}  // namespace tensan::cli
