/* Preloaded into a process, this adds the seconds in the file $CLOCK_OFFSET to its wall clock.
 * Debian 12's libfaketime cannot stand in: it makes Python's time.sleep fail when the monotonic clock is true. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int (*true_clock)(clockid_t, struct timespec *);
static volatile int64_t *offset;

int clock_gettime(clockid_t clock, struct timespec *now) {
    if (!true_clock) {
        int file = open(getenv("CLOCK_OFFSET"), O_RDONLY);
        offset = mmap(NULL, sizeof *offset, PROT_READ, MAP_SHARED, file, 0);
        close(file);
        true_clock = dlsym(RTLD_NEXT, "clock_gettime");
    }
    int status = true_clock(clock, now);
    if (clock == CLOCK_REALTIME) now->tv_sec += *offset;
    return status;
}
