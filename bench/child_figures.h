#pragma once

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

// Runs a program that is beside this one, and returns the `count` numbers that it prints.
inline std::vector<double> figures_from(const std::string& name, const std::string& arguments,
                                        size_t count) {
  const auto program = std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
  setenv("PROGRAM", program.c_str(), 1);  // Keeps the path away from the shell's parser.
  std::FILE* output = popen(("\"$PROGRAM\" " + arguments).c_str(), "r");
  std::vector<double> figures;
  for (double figure = 0; output != nullptr && std::fscanf(output, "%lf", &figure) == 1;)
    figures.push_back(figure);
  if (output == nullptr || pclose(output) != 0 || figures.size() != count)
    throw std::runtime_error(program.string() + " failed");
  return figures;
}
