/* Preloaded into the program, to make something happen when it opens a chosen file.
 *
 *   TRAP_FILE   a pattern for the path
 *   TRAP_SKIP   how many such opens pass first, in each process
 *   TRAP_DOES   crash | hang | full (the disk) | a signal's number, sent once to the process;
 *               any number, 0 too, also slows each open
 *   TRAP_ONCE   a folder; if given, the trap springs only for the process that makes it */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long opens;

/* Returns whether the open is to fail. */
static bool spring(const char *path)
{
    const char *pattern = getenv("TRAP_FILE"), *skip = getenv("TRAP_SKIP");
    const char *action = getenv("TRAP_DOES"), *once = getenv("TRAP_ONCE");
    if (!pattern || !action || fnmatch(pattern, path, 0) != 0)
        return false;
    long sprung = atomic_fetch_add(&opens, 1) - (skip ? strtol(skip, NULL, 10) : 0);
    if (sprung < 0 || (once && mkdir(once, 0777) != 0))
        return false;
    if (strcmp(action, "crash") == 0)
        raise(SIGSEGV);
    while (strcmp(action, "hang") == 0)
        pause();
    if (strcmp(action, "full") == 0)
        return true;
    if (sprung == 0)
        kill(getpid(), (int)strtol(action, NULL, 10));
    /* Long enough for the signal to be seen while there is still work left. */
    usleep(150000);
    return false;
}

static int trapped_open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    unsigned mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(arguments, unsigned) : 0;
    va_end(arguments);
    if (!spring(path))
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    errno = ENOSPC;
    return -1;
}

static FILE *trapped_fopen(const char *path, const char *mode)
{
    __typeof__(trapped_fopen) *real = dlsym(RTLD_NEXT, "fopen64");
    if (!spring(path))
        return real(path, mode);
    errno = ENOSPC;
    return NULL;
}

__typeof__(trapped_fopen) fopen __attribute__((alias("trapped_fopen")));
__typeof__(trapped_open) open __attribute__((alias("trapped_open")));
__typeof__(trapped_open) open64 __attribute__((alias("trapped_open")));
