// Two tasks race in the child of a process whose engine had workers running.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "sanitizers/specimens/race.h"

void run_specimen(bool faulty) {
  clear_twice(/*faulty=*/false);
  const pid_t child = fork();
  if (child == 0) return clear_twice(faulty);
  int status = 0;
  waitpid(child, &status, 0);
  std::exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}
