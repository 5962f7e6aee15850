// Preloaded into a process, spoils the write, flush or rename that is numbered FAULT_AT among those under FAULT_IN.
// FAULT is `kill`, `fail` for that one alone, or `fill` for a disk that is full from then on.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int spoils(const char *path, int is_write) {
    static _Atomic long count;
    const char *fault = getenv("FAULT"), *folder = getenv("FAULT_IN");
    if (strncmp(path, folder, strlen(folder))) return 0;
    long past = ++count - atol(getenv("FAULT_AT"));
    if (past == 0) fputs("spoilt\n", stderr);
    if (past == 0 && !strcmp(fault, "kill")) raise(SIGKILL);
    int is_full = !strcmp(fault, "fill");
    errno = is_full ? ENOSPC : EIO;
    return is_full ? past >= 0 && is_write : past == 0;
}

static int spoils_file(int file, int is_write) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && spoils(path, is_write);
}

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) {
    return spoils_file(file, 1) ? -1 : REAL(pwrite64)(file, bytes, size, offset);
}

// Sockets count as the folder /socket.
ssize_t send(int socket, const void *bytes, size_t size, int flags) {
    return spoils("/socket", 1) ? -1 : REAL(send)(socket, bytes, size, flags);
}

int fsync(int file) { return spoils_file(file, 0) ? -1 : REAL(fsync)(file); }

int fdatasync(int file) { return spoils_file(file, 0) ? -1 : REAL(fdatasync)(file); }

int rename(const char *from, const char *to) { return spoils(from, 0) ? -1 : REAL(rename)(from, to); }
