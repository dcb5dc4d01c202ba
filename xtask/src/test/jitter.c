/* Preloaded into test programs, it stops threads at random where they allocate, free or lock, and lets them run on after
 * the last exit handler. That opens the races in cuhip and HIP that an idle machine never shows. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))

void *__libc_malloc(size_t size);
void __libc_free(void *block);

static int is_on;
PER_THREAD uint64_t state, calls, rarity;

static uint64_t next_random(void) { return state ^= state << 13, state ^= state >> 7, state ^= state << 17; }

/* Each thread has its own rate, which falls as it goes so that busy ones still end. */
static void perhaps_pause(void) {
    if (!is_on) return;
    int error = errno;
    if (state == 0) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        state = now.tv_nsec * 0x9e3779b97f4a7c15 ^ (uintptr_t)&state;
        rarity = 2 << next_random() % 10;
    }
    if (next_random() % (rarity + ++calls / 64) == 0) usleep(20 << next_random() % 9);
    errno = error;
}

/* Compilers and other tools that the tests start are left alone. */
__attribute__((constructor)) static void start(void) {
    is_on = strncmp(program_invocation_name, TARGET, strlen(TARGET)) == 0 && !strstr(program_invocation_name, "/dist/");
}

__attribute__((destructor)) static void linger(void) {
    if (is_on) usleep(30000);
}

void *malloc(size_t size) { return perhaps_pause(), __libc_malloc(size); }

void free(void *block) { perhaps_pause(), __libc_free(block), perhaps_pause(); }

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    static int (*lock)(pthread_mutex_t *);
    if (!lock) lock = dlsym(RTLD_NEXT, __func__);
    return perhaps_pause(), lock(mutex);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    static int (*unlock)(pthread_mutex_t *);
    if (!unlock) unlock = dlsym(RTLD_NEXT, __func__);
    int result = unlock(mutex);
    return perhaps_pause(), result;
}
