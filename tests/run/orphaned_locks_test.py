"""A child's wait for a lock is reported if it can never end, and is otherwise left alone."""

from scenarios import Scenarios, scenario

LOCKS = """#include <threads.h>
pthread_mutex_t mutex, other;
pthread_rwlock_t rw;
mtx_t standard;
int lock(pthread_mutex_t *which = &mutex) { return pthread_mutex_lock(which); }
int unlock() { return pthread_mutex_unlock(&mutex); }
int rdlock() { return pthread_rwlock_rdlock(&rw); }
int wrlock() { return pthread_rwlock_wrlock(&rw); }
int rwunlock() { return pthread_rwlock_unlock(&rw); }
void make_mutex(int type, int (*set)(pthread_mutexattr_t *, int) = pthread_mutexattr_settype) {
  pthread_mutexattr_t attributes = {};
  MUST(set(&attributes, type) == 0 && pthread_mutex_init(&mutex, &attributes) == 0);
}
// As if the fork came between taking the mutex and recording its owner.
void forget_owner() { mutex.__data.__owner = 0; }
"""

CHECKING_OWNER = ["PTHREAD_MUTEX_RECURSIVE", "PTHREAD_MUTEX_ERRORCHECK"]
IGNORING_OWNER = ["PTHREAD_MUTEX_NORMAL", "PTHREAD_MUTEX_ADAPTIVE_NP"]


def report(lock, holder, fate, hint):
    return {
        "kind": "lock-held-at-fork",
        "message": f"a forked child would wait for ever for the {lock} at ADDRESS, "
        f"which {holder} held at the fork, {fate}",
        "hint": hint,
    }


def orphaned(lock, holder="thread T1"):
    hint = (
        "take the lock in a pthread_atfork handler and release it on both sides, "
        "or fork before starting threads, or only exec in the child"
    )
    return report(lock, holder, "and that thread stayed in the parent", hint)


def renumbered(lock):
    hint = (
        "this kind of lock knows its owner by an ID that the fork has changed, so the child "
        "cannot unlock it; initialise it again in the child's fork handler"
    )
    return report(lock, "thread P0", "under the ID that it had in the parent", hint)


class Mutexes(Scenarios):
    PRELUDE = LOCKS

    test_every_type_is_followed = scenario(
        "make_mutex(%s); ON(1, lock()); follow_child(fork()); lock();",
        orphaned("mutex"),
        each=CHECKING_OWNER + IGNORING_OWNER,
    )
    test_the_stack_is_of_the_fork_that_lost_the_owner = scenario(
        """ON(1, lock());
        follow_parent(fork());
        follow_child(fork());  // forked here
        ON(2, lock(&other));
        follow_child(fork());
        lock();  // reported""",
        orphaned("mutex"),
    )
    test_an_unrecorded_owner_is_blamed_on_the_last_fork_that_lost_threads = scenario(
        """ON(1); follow_child(fork());
        ON(2, lock(); forget_owner());
        follow_child(fork());  // forked here
        follow_child(fork());
        lock();""",
        orphaned("mutex", "a thread"),
    )
    test_the_thread_that_survived_one_fork_can_be_lost_by_the_next = scenario(
        "ON(1); follow_child(fork()); lock(); ON(2, follow_child(fork()); lock());",
        orphaned("mutex", "thread P1"),
    )
    test_an_owner_that_is_checked_by_id_is_lost_in_every_descendant = scenario(
        "make_mutex(%s); lock(); for (int i = 0; i < %d; ++i) follow_child(fork()); lock();",
        renumbered("mutex"),
        each=[(kind, forks) for kind in CHECKING_OWNER for forks in (1, 8)],
    )
    test_a_wait_that_may_end_is_left_alone = scenario(
        "%s; lock();",
        prints="blocks",
        each=[
            "ON(1, lock())",
            "ON(1); follow_child(fork()); ON(2, lock())",
            "ON(1); follow_child(fork()); make_mutex(PTHREAD_MUTEX_RECURSIVE); ON(2, lock())",
            "lock(); forget_owner(); follow_child(fork())",
            *(f"make_mutex({t}); lock(); ON(1); follow_child(fork())" for t in IGNORING_OWNER),
            "make_mutex(PTHREAD_PROCESS_SHARED, pthread_mutexattr_setpshared); ON(1, lock());"
            "follow_child(fork())",
        ],
    )
    test_another_thread_has_half_a_second_to_release_it = scenario(
        """ON(1, lock(); mtx_lock(&standard)); follow_child(fork()); ON(2);
        AFTER_MS(499, ON(2, unlock(); mtx_unlock(&standard)));
        MUST(%s);""",
        each=[
            "lock() == 0 && pthread_mutex_trylock(&mutex) == EBUSY",
            "mtx_lock(&standard) == thrd_success && mtx_trylock(&standard) == thrd_busy",
        ],
    )
    test_it_is_reported_after_that_or_at_once_if_the_child_is_alone = scenario(
        "ON(1, lock()); follow_child(fork()); %s; lock();",
        orphaned("mutex"),
        each=["ON(2); AFTER_MS(501, ON(2, unlock()))", "AFTER_MS(1, unlock())"],
    )
    test_another_thread_may_turn_out_to_be_the_owner = scenario(
        """ON(1); follow_child(fork()); ON(2, lock(); forget_owner());
        AFTER_MS(%d, ON(2, mutex.__data.__owner = gettid())); lock();""",
        prints="blocks",
        each=[1, 499],
    )
    test_a_free_c11_mutex_is_taken = scenario(
        """ON(1); follow_child(fork());
        MUST(mtx_lock(&standard) == thrd_success && mtx_trylock(&standard) == thrd_busy);"""
    )

    ORPHAN = "ON(1, lock()); follow_child(fork()); lock();"
    test_the_child_ends_though_errors_do_not_halt = scenario(ORPHAN, orphaned("mutex"), halts=False)
    test_a_suppressed_wait_goes_on = scenario(ORPHAN, prints="blocks", suppress="lock-held-at-fork")
    test_it_can_be_skipped = scenario(ORPHAN, prints="blocks", skip="fork")
    test_it_counts_in_a_librarys_constructor = scenario(ORPHAN, orphaned("mutex"), is_early=True)
    test_it_can_be_skipped_there = scenario(ORPHAN, prints="blocks", skip="fork", is_early=True)
    test_a_fork_handler_that_was_registered_before_the_checker_started_is_checked = scenario(
        "pthread_atfork(NULL, NULL, [] { lock(); }); ON(1, lock()); follow_child(fork());",
        orphaned("mutex"),
        is_early=True,
    )


class ReadWriteLocks(Scenarios):
    PRELUDE = LOCKS

    test_the_holder_is_named = scenario(
        "ON(2); ON(1, %s); ON(3); follow_child(fork()); %s;",
        orphaned("read-write lock"),
        each=[("wrlock()", "rdlock()"), ("wrlock()", "wrlock()"), ("rdlock()", "wrlock()")],
    )
    test_a_writer_is_known_however_many_locks_it_holds = scenario(
        """static pthread_rwlock_t many[100];
        ON(1, for (auto &each : many) pthread_rwlock_rdlock(&each); wrlock());
        follow_child(fork()); rdlock();""",
        orphaned("read-write lock"),
    )
    test_a_lost_thread_that_was_only_waiting_is_given_the_lock = scenario(
        """rdlock(); ON(1, run_freely(); wrlock());
        const unsigned has_writer = 2;
        while (!(*(volatile unsigned *)&rw.__data.__readers & has_writer)) sched_yield();
        follow_child(fork()); rwunlock(); rdlock();""",
        orphaned("read-write lock"),
    )
    test_a_hold_that_is_over_or_was_refused_does_not_hide_the_orphan = scenario(
        "ON(1, rdlock()); %s; follow_child(fork()); wrlock();",
        orphaned("read-write lock"),
        each=["rdlock(); rwunlock()", "MUST(pthread_rwlock_trywrlock(&rw) == EBUSY)"],
    )
    test_a_reader_that_only_tried_is_followed = scenario(
        "ON(1, pthread_rwlock_tryrdlock(&rw)); follow_child(fork()); wrlock();",
        orphaned("read-write lock"),
    )
    test_it_is_reported_once_the_live_readers_have_left = scenario(
        """ON(1, rdlock()); follow_child(fork()); ON(2, MUST(rdlock() == 0));
        AFTER_MS(5000, ON(2, SAY("leaves"); rwunlock())); wrlock();""",
        orphaned("read-write lock"),
        prints="leaves",
    )
    test_readers_share_it_with_a_lost_one = scenario(
        """ON(1, rdlock()); follow_child(fork()); ON(2, MUST(rdlock() == 0));
        MUST(rdlock() == 0); MUST(rw.__data.__readers >> 3 == 3);"""
    )
    test_another_thread_may_release_it = scenario(
        """ON(1, rdlock()); follow_child(fork()); ON(2); AFTER_MS(499, ON(2, rwunlock()));
        MUST(wrlock() == 0); MUST(pthread_rwlock_tryrdlock(&rw) == EBUSY);"""
    )
    test_a_child_cannot_release_its_own_write_lock = scenario(
        "wrlock(); follow_child(fork()); wrlock();", renumbered("read-write lock")
    )
    test_a_wait_that_may_end_or_is_not_the_forks_fault_is_left_alone = scenario(
        "%s; wrlock();",
        prints="blocks",
        each=[
            "ON(1, rdlock())",
            "wrlock(); follow_child(fork()); ON(1)",
            "ON(1, rdlock(); rwunlock()); follow_child(fork()); ON(2, wrlock())",
            "ON(1, rdlock()); rdlock(); follow_child(fork())",
            """pthread_rwlockattr_t shared = {};
            pthread_rwlockattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
            pthread_rwlock_init(&rw, &shared); ON(1, wrlock()); follow_child(fork())""",
        ],
    )
    test_it_can_be_skipped = scenario(
        "ON(1, wrlock()); follow_child(fork()); wrlock();", prints="blocks", skip="fork"
    )
