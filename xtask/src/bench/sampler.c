// Preloaded into Python, it samples each thread's CPU time. `print_samples` names the file that each sample fell in.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CAPACITY = 1 << 18, DEPTH = 16, OWN_FRAMES = 2, PERIOD_NS = 4000000 };

static struct {
    void *frames[DEPTH];
    int periods;
} samples[CAPACITY];
static unsigned taken;
static int is_on;

static void take(int signal, siginfo_t *timer, void *context) {
    int saved = errno;
    unsigned index = __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED);
    if (index < CAPACITY) {
        backtrace(samples[index].frames, DEPTH);
        samples[index].periods = 1 + timer->si_overrun;
    }
    errno = saved;
}

// One timer for the process would bill a thread that blocks signals to another.
static void sample_this_thread(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, ._sigev_un._tid = gettid()};
    struct itimerspec period = {{0, PERIOD_NS}, {0, PERIOD_NS}};
    timer_t timer;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPROF);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) || timer_settime(timer, 0, &period, NULL)) abort();
}

__attribute__((constructor)) static void start(void) {
    // The programs that lead to Python inherit the preload too.
    is_on = !strcmp(program_invocation_short_name, "python");
    if (!is_on) return;
    // The first call loads the unwinder, which a signal handler must not do.
    backtrace(samples[0].frames, 1);
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = take, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    sample_this_thread();
}

struct job {
    void *(*run)(void *);
    void *argument;
};

static void *run_sampled(void *boxed) {
    struct job job = *(struct job *)boxed;
    free(boxed);
    if (is_on) sample_this_thread();
    return job.run(job.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    struct job *job = malloc(sizeof *job);
    *job = (struct job){run, argument};
    return create(thread, attributes, run_sampled, job);
}

// Time in the C library, and so in system calls, belongs to its caller.
static const char *owner(void **frames) {
    Dl_info found;
    for (int at = OWN_FRAMES; at < DEPTH && frames[at]; at++) {
        if (!dladdr(frames[at], &found)) break;
        if (!strstr(found.dli_fname, "/libc.so") && !strstr(found.dli_fname, "vdso")) return found.dli_fname;
    }
    return "unknown";
}

// Prints the milliseconds and the file of each sample.
void print_samples(void) {
    signal(SIGPROF, SIG_IGN);
    if (taken > CAPACITY) abort();
    for (unsigned index = 0; index < taken; index++)
        printf("%d %s\n", samples[index].periods * (PERIOD_NS / 1000000), owner(samples[index].frames));
    fflush(stdout);
}
