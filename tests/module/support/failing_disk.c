// Preloaded into a client, this breaks each write of a cache entry half-way, as FAILING_DISK says: "full" or "kill".

#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t size) {
    if (size < 6 || memcmp(bytes, "cuhip\0", 6)) return syscall(SYS_write, file, bytes, size);
    syscall(SYS_write, file, bytes, size / 2);
    if (!strcmp(getenv("FAILING_DISK"), "kill")) raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}
