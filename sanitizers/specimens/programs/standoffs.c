// libs: -pthread -D_GNU_SOURCE
// waits: for another process
// expect unread_pipe watched_child: deadlock severity=error | 2 processes wait for each other.*for process \d+ to end.*to write to a full pipe, which only process.*in await_child.*in send_much
// expect both_send: deadlock severity=error | to write to a full socket.*in send_much
// expect own_pipe: deadlock severity=error | only it could do.*which only it itself could read
// expect unread_pipe_with_handler: deadlock severity=warning | full pipe
// expect unclosed_read unclosed_poll unclosed_select unclosed_epoll: deadlock severity=warning | to read from a pipe.*closed the other end
// expect lock_across_wait: deadlock severity=warning | for a shared lock or semaphore
// expect slow_reader socket_timeout drained_at_alarm named_semaphore unchecked_reader: nothing
// Processes that wait for each other through pipes, sockets and shared memory.
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

enum { kLongSeconds = 4, kMuchBytes = 1 << 22 };

static int ends[2];
static char much[kMuchBytes];

__attribute__((noinline)) static int send_much(int fd) {
  return write(fd, much, sizeof much) != sizeof much;
}

static void drain(int fd) {
  for (ssize_t left = sizeof much, count = 1; left > 0 && count > 0; left -= count)
    count = read(fd, much, sizeof much);
}

static void drain_pipe(int signal) { drain(ends[0]); }
static void carry_on(int signal) {}

__attribute__((noinline)) static int await_child(void) {
  int status = 0;
  return wait(&status) < 0 || status != 0;
}

static int unread_pipe(void) {
  if (fork() == 0) close(ends[0]), _exit(send_much(ends[1]));
  close(ends[1]);
  CASE(unread_pipe_with_handler) signal(SIGTERM, carry_on);
  CASE(watched_child) signal(SIGCHLD, carry_on);
  CASE(drained_at_alarm) signal(SIGALRM, drain_pipe), alarm(kLongSeconds);
  CASE(slow_reader) sleep(kLongSeconds), fixed = 1;
  CASE(unchecked_reader) {
    if (fork() == 0) {
      dup2(ends[0], STDIN_FILENO);
      execle("/bin/sh", "sh", "-c", "/bin/sleep 4; /bin/cat >/dev/null", NULL, NULL);
    }
    await_child();
  }
  if (fixed) drain(ends[0]);
  return await_child();
}

static int both_send(void) {
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  const int is_child = fork() == 0;
  const int fd = ends[is_child];
  close(ends[!is_child]);
  CASE(socket_timeout) {
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){kLongSeconds},
               sizeof(struct timeval));
    signal(SIGPIPE, SIG_IGN), send_much(fd), close(fd);
    return is_child ? 0 : await_child();
  }
  if (fixed && is_child) drain(fd);
  send_much(fd);
  if (is_child) _exit(0);
  drain(fd);
  return await_child();
}

static int own_pipe(void) {
  if (fixed) fcntl(ends[1], F_SETFL, O_NONBLOCK);
  return send_much(ends[1]), 0;
}

static int await_end_of_input(int fd) {
  CASE(unclosed_poll) poll(&(struct pollfd){fd, POLLIN}, 1, -1);
  CASE(unclosed_select) {
    fd_set set = {0};
    FD_SET(fd, &set);
    select(fd + 1, &set, NULL, NULL, NULL);
  }
  CASE(unclosed_epoll) {
    struct epoll_event event = {EPOLLIN};
    const int loop = epoll_create1(0);
    epoll_ctl(loop, EPOLL_CTL_ADD, fd, &event);
    epoll_wait(loop, &event, 1, -1);
  }
  return read(fd, much, 1) != 0;
}

static int unclosed(void) {
  if (fork() == 0) close(ends[1]), _exit(await_end_of_input(ends[0]));
  if (fixed) close(ends[1]);
  return await_child();
}

static int lock_across_wait(void) {
  sem_t* lock = mmap(NULL, sizeof *lock, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(lock, 1, 0);
  if (fork() == 0) _exit(sem_wait(lock));
  if (fixed) sem_post(lock);
  return await_child();
}

// The process that posts it has not opened it yet.
static int named_semaphore(void) {
  char name[32];
  snprintf(name, sizeof name, "/standoffs-%d", getpid());
  if (fork() == 0) {
    if (fork() == 0) sleep(15), sem_post(sem_open(name, 0));  // Longer than any check waits.
    _exit(0);
  }
  await_child();
  sem_t* semaphore = sem_open(name, O_CREAT, 0600, 0);
  if (fork() == 0) _exit(sem_wait(semaphore));
  return await_child() | sem_unlink(name);
}

int main(int argc, char** argv) {
  begin(argc, argv);
  if (pipe(ends) != 0) return 1;
  CASE(both_send) return both_send();
  CASE(socket_timeout) return both_send();
  CASE(own_pipe) return own_pipe();
  CASE(lock_across_wait) return lock_across_wait();
  CASE(named_semaphore) return named_semaphore();
  return strncmp(chosen_case, "unclosed", strlen("unclosed")) == 0 ? unclosed() : unread_pipe();
}
