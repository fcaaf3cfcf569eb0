#pragma once

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

// Runs a shell command, and returns the `count` numbers that it prints.
inline std::vector<double> figures_of(const std::string& command, size_t count) {
  std::FILE* output = popen(command.c_str(), "r");
  std::vector<double> figures;
  for (double figure = 0; output != nullptr && std::fscanf(output, "%lf", &figure) == 1;)
    figures.push_back(figure);
  if (output == nullptr || pclose(output) != 0 || figures.size() != count)
    throw std::runtime_error(command + " failed");
  return figures;
}

// The same for a program that is beside this one.
inline std::vector<double> figures_from(const std::string& name, const std::string& arguments,
                                        size_t count) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  setenv("BIN", folder.c_str(), 1);  // Keeps the path away from the shell's parser.
  return figures_of("\"$BIN\"/" + name + " " + arguments, count);
}
