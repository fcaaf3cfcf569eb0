// Connects this process to the launcher, through the board (core/board.h).
#pragma once

#include <string_view>

#include "tensan/checker/core/board.h"

namespace tensan::checker {

// Maps the board, and sends this library's reports there. Does nothing without a launcher.
void join_launcher();

// Marks a script without `#!` as checked. The C library runs such a script with a shell whose exec
// we never see, so the launch was recorded under the script's name.
void join_as_script(const char* path);

// Null without a launcher.
Board* board();

// Whether the launcher started this very process.
bool is_first_process();

// The observer that this process is under (core/observers.h), or 0. All of these but the two
// questions need a board.
void set_observer(uint32_t id);
uint32_t own_observer();
bool is_observed();
void send_notice(Notice notice, std::string_view subject);  // Cuts a subject of over 4 kB short.

// While this is on, the thread's reports count only if the program as a whole fails.
void hold_reports(bool hold);
bool are_reports_held();

// Whether a value of kLauncherVariable is the one that this process joined by.
bool is_own_launcher(std::string_view address);

}  // namespace tensan::checker
