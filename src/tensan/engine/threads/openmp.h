// Everything that the engine asks of the OpenMP runtime.
#pragma once

namespace tensan::internal {

class Loop;

// Starts the runtime, which makes libomp install its fork handlers.
void initialize_openmp();

// Runs `loop` on a team of `threads`, the caller included.
void run_on_openmp(Loop& loop, int threads);

// The default team size for regions that the calling thread starts.
int openmp_threads();
void set_openmp_threads(int threads);

// The same for a worker, capped at OpenMP's own default. Cheap when nothing changes.
void limit_openmp_team(int threads);

// Ends the calling thread's libgomp team, if it has one. A child that inherits the team without
// its threads hangs in its first parallel region. libomp needs no such help.
//
// The engine's threads call this before they end, too. Otherwise the team ends later, unjoined, and
// may hold the loader's lock at a fork: some builds of libgcc take it to unwind an exiting thread.
void release_openmp_team();

}  // namespace tensan::internal
