// A CUDA program that a test steers. It reads a command from each line of its input, and answers with one line.

#define _GNU_SOURCE
#include <cuda.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRY(call) do { CUresult result = (call); if (result) return result; } while (0)

static CUcontext context;
static CUmodule module;
static unsigned stored;
static volatile sig_atomic_t signals_seen;

static CUresult use_device(int device) {
    TRY(cuInit(0));
    TRY(cuDevicePrimaryCtxRetain(&context, device));
    return cuCtxSetCurrent(context);
}

static CUresult load(const char *path) {
    if (!context) TRY(use_device(0));
    return cuModuleLoad(&module, path);
}

static CUresult run(const char *name) {
    CUfunction function;
    CUdeviceptr out;
    TRY(cuModuleGetFunction(&function, module, name));
    TRY(cuMemAlloc(&out, sizeof stored));
    TRY(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out}, NULL));
    return cuMemcpyDtoH(&stored, out, sizeof stored);
}

static void *look_up(void *name) {
    CUfunction function;
    cuModuleGetFunction(&function, module, name);
    return NULL;
}

static void count_signal(int signal) {
    (void)signal;
    signals_seen++;
}

static const int WATCHED[] = {SIGCHLD, SIGPIPE, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ, SIGSEGV, SIGABRT};
#define EACH_WATCHED(index) for (size_t index = 0; index < sizeof WATCHED / sizeof *WATCHED; index++)

static void report_signals(void) {
    int changed = 0;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    EACH_WATCHED(index) {
        struct sigaction action;
        sigaction(WATCHED[index], NULL, &action);
        changed += action.sa_handler != count_signal || sigismember(&blocked, WATCHED[index]);
    }
    int childless = waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD;
    printf("%d seen, %d changed, %s\n", signals_seen, changed, childless ? "no child" : "a child");
}

// The child stays until the test kills it. Its answer shows that fork has returned there.
static void fork_and_stay(void) {
    if (fork() == 0) {
        printf("%d\n", getpid());
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        alarm(600);
        for (;;) pause();
    }
}

static void say(CUresult result, int has_value) {
    const char *name = "ok";
    if (result) cuGetErrorName(result, &name);
    if (!result && has_value) printf("%u\n", stored);
    else puts(name);
}

int main(void) {
    char line[4096];
    alarm(600);
    setlinebuf(stdout);
    while (fgets(line, sizeof line, stdin)) {
        char *command = strtok(line, " \n"), *argument = strtok(NULL, "\n");
        pthread_t thread;
        if (!strcmp(command, "device")) say(use_device(atoi(argument)), 0);
        else if (!strcmp(command, "load")) say(load(argument), 0);
        else if (!strcmp(command, "run")) say(run(argument), 1);
        else if (!strcmp(command, "look-up-aside")) say(pthread_create(&thread, NULL, look_up, strdup(argument)), 0);
        else if (!strcmp(command, "signals")) report_signals();
        else if (!strcmp(command, "fork")) fork_and_stay();
        else if (!strcmp(command, "privileged")) puts(getauxval(AT_SECURE) ? "yes" : "no");
        else if (!strcmp(command, "watch-signals")) {
            EACH_WATCHED(index) signal(WATCHED[index], count_signal);
            puts("ok");
        } else return 2;
    }
    return 0;
}
