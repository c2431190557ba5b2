/* Preloaded into the worker: reading a file goes wrong in the way that its name says. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The parent of a vfork waits in the same state as the reader of a dead mount. */
static void wait_like_a_dead_mount(void) {
    if (vfork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;) syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    }
}

ssize_t pread64(int descriptor, void *buffer, size_t size, off64_t offset) {
    char link[64], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    if (!name || !strstr(program_invocation_short_name, "worker")) name = "";
    if (strstr(name, "crash")) {
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    while (strstr(name, "hang")) pause();
    if (strstr(name, "killed")) raise(SIGKILL);
    if (strstr(name, "dead_mount")) wait_like_a_dead_mount();
    if (strstr(name, "eio_early") || (strstr(name, "eio_late") && offset > 60000)) {
        errno = EIO;
        return -1;
    }
    return syscall(SYS_pread64, descriptor, buffer, size, offset);
}
