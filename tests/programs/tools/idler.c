/* Sleeps in one call and in a thread's, and works in another.
 * Prints whether the kernel allows perf events, and the CPU time of the work in nanoseconds.
 * With arguments, it runs them as a command to which perf events are refused. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void *nap(void *unused) {
    usleep(30000);
    return unused;
}

__attribute__((noinline)) long work(void) {
    struct timespec start, now;
    long spent;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        spent = (now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec;
    } while (spent < 20000000);
    return spent;
}

static int run_without_perf_events(char **command) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        execv(command[0], command);
    return 1;
}

int main(int count, char **arguments) {
    if (count > 1) return run_without_perf_events(arguments + 1);
    pthread_t thread;
    nap(0);
    pthread_create(&thread, 0, nap, 0);
    long spent = work();
    pthread_join(thread, 0);
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof event, .exclude_kernel = 1, .exclude_hv = 1};
    int is_allowed = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) >= 0;
    printf("%s %ld\n", is_allowed ? "allowed" : "refused", spent);
    return 0;
}
