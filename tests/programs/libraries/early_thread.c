/* A library whose constructor starts a thread, which makes calls until `entry` stops it. */
#include <pthread.h>
#include <sched.h>

#include "case.h"

static pthread_t thread;
static _Atomic int is_wanted = 1;

KEEP void poll_once(void) { sched_yield(); BARRIER(); }
KEEP void last_word(void) { BARRIER(); }
KEEP void *poller(void *unused) { while (is_wanted) poll_once(); last_word(); return unused; }
KEEP __attribute__((constructor)) void start_poller(void) { pthread_create(&thread, NULL, poller, NULL); }
KEEP int entry(int n) { is_wanted = 0; return pthread_join(thread, NULL) + n; }
