// Finds the files that are installed beside `tensan`, in a build tree or in a prefix that has been
// moved. Each function throws Error if its file is missing.
#pragma once

#include <filesystem>

namespace tensan::cli {

std::filesystem::path find_checker_library();
std::filesystem::path find_operator_program();

}  // namespace tensan::cli
