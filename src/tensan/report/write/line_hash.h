// The `primaryLocationLineHash` by which GitHub's code scanning follows an alert across edits.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensan::reporting {

// One for each line of a file, such as "39fa2ee980eb94b0:1". They are the same as those that the
// upload-sarif action computes; it warns about any that differs.
std::vector<std::string> line_hashes(std::string_view text);

}  // namespace tensan::reporting
