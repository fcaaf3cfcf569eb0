// The options, and the link to the launcher if there is one.
#pragma once

#include <string_view>

#include "tensan/preload/board.h"

namespace tensan::preload {

// Everything is on until the options have been read.
struct Checks {
  bool blas = true;
  bool fork = true;
  bool openmp = true;
  bool env = true;
  bool crashes = true;
};
inline constinit Checks checks;

// Reads the options and joins the launcher, once. Other libraries' constructors run before this
// one's, so whatever may report calls it first.
void start_session();
bool has_session();

// Null without a launcher.
Board* board();

// For a new thread. Without a launcher nobody reads it.
Tally& take_tally();

void note_import_without_contract(std::string_view name);

}  // namespace tensan::preload
