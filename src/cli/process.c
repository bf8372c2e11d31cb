#include "cli/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"

enum { CANNOT_START = 127, SIGNALLED = 128 };

/* These calls fail only when the host is out of processes, descriptors or memory. As with
 * bookkeeping allocations, the process ends and the run is resumed. */
static long must(long result, const char *call)
{
    if (result < 0) {
        hr_log_error("%s failed: %s", call, strerror(errno));
        exit(HR_EXIT_STOPPED);
    }
    return result;
}

int hr_watch_signals(int also)
{
    const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGUSR1, also};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < HR_COUNT_OF(numbers) && numbers[i]; i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return must(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd");
}

int hr_next_signal(int signals)
{
    struct signalfd_siginfo info;
    return read(signals, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

pid_t hr_spawn(const char *const *command, hr_spawn_options options)
{
    /* If whoever started us ignores SIGCHLD, children would leave no status. */
    signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid();
    pid_t child = must(fork(), "fork");
    if (child > 0)
        return child;

    if (options.detached)
        setsid();
    prctl(PR_SET_PDEATHSIG, options.orphan_signal);
    if (getppid() != parent)
        _exit(CANNOT_START);
    for (int stream = 0; stream < 3; stream++)
        dup2(options.streams[stream], stream);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(command[0], (char *const *)command);
    hr_log_error("cannot start %s: %s", command[0], strerror(errno));
    _exit(CANNOT_START);
}

bool hr_reap(pid_t child, bool wait, int *status)
{
    int raw = 0;
    if (must(TEMP_FAILURE_RETRY(waitpid(child, &raw, wait ? 0 : WNOHANG)), "waitpid") == 0)
        return false;
    *status = WIFEXITED(raw) ? WEXITSTATUS(raw) : SIGNALLED + WTERMSIG(raw);
    return true;
}

int hr_memory_file(const void *data, size_t size)
{
    int file = must(memfd_create("harrow", MFD_CLOEXEC), "memfd_create");
    must(pwrite(file, data, size, 0), "write");
    return file;
}

char *hr_memory_file_text(int file, size_t *size)
{
    struct stat info;
    must(fstat(file, &info), "fstat");
    char *text = HR_NEW(char, (size_t)info.st_size + 1);
    size_t length = must(pread(file, text, (size_t)info.st_size, 0), "read");
    if (size)
        *size = length;
    return text;
}

int hr_capture(const char *const *command, const char *input, char **output)
{
    int in = hr_memory_file(input, strlen(input));
    int out = hr_memory_file("", 0);
    int status = 0;
    hr_reap(hr_spawn(command, (hr_spawn_options){.streams = {in, out, STDERR_FILENO}}), true,
            &status);
    *output = hr_memory_file_text(out, NULL);
    close(in);
    close(out);
    return status;
}
