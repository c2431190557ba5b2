/* Preloaded into the worker: FFmpeg is refused its large allocations, from the REFUSE_FROM-th to the REFUSE_TO-th. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

int posix_memalign(void **memory, size_t alignment, size_t size) {
    static _Atomic int count;
    Dl_info caller;
    if (size > 100000 && dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libavutil")) {
        int number = ++count;
        /* As glibc's does, it sets errno as well. */
        if (number >= atoi(getenv("REFUSE_FROM")) && number <= atoi(getenv("REFUSE_TO"))) return errno = ENOMEM;
    }
    *memory = memalign(alignment, size);
    return *memory ? 0 : ENOMEM;
}
