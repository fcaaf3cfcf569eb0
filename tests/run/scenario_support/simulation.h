// What a scenario is written with: threads that take turns, and a clock that moves only on request.
//
// The library comes between the checker and the C library, so the checker's own waits are simulated
// too. They take no real time, and their outcome does not depend on the machine's load.
#pragma once

#include <stdio.h>
#include <sys/types.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*Action)(void);

// The program's scripts. Its first argument chooses one.
extern const Action scripts[];
void play(char** argv);

// Has the thread with this number, which starts at its first use, run the action. Returns when the
// action ends or parks.
void run_on(int thread, Action action);
void park(void);
void resume(int thread);
void end_thread(int thread);

// Lets run_on return while the action goes on. This thread's waits for locks are then real.
void run_freely(void);

// Makes this thread park when it next walks the list of loaded modules.
void park_in_next_walk(void);

// Takes fork's result. The child goes on with the script, and the parent ends as the child does.
void follow_child(pid_t child);
// Takes fork's result. The child ends at once, and the parent goes on.
void follow_parent(pid_t child);

void pass_ms(long milliseconds);

// Runs the action once a wait has taken the clock that far. A wait for a lock with no time limit
// prints "blocks" and brings the action forward. If there is none, it ends the process.
void after_ms(long milliseconds, Action action);

// Simulates the sleeps in `action`, until after_ms's action has run, and prints how long they took.
void time_sleeps(Action action);

#ifdef __cplusplus
}
#endif

#define ON(thread, ...) run_on(thread, [] { __VA_ARGS__; })
#define AFTER_MS(milliseconds, ...) after_ms(milliseconds, [] { __VA_ARGS__; })
#define TIMED(...) time_sleeps([] { __VA_ARGS__; })
#define SAY(...) (dprintf(STDOUT_FILENO, __VA_ARGS__), dprintf(STDOUT_FILENO, " "))
#define MUST(condition) ((condition) ? (void)0 : (SAY("failed: %s", #condition), _exit(1)))
