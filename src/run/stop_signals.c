#include "run/stop_signals.h"

#include <stdatomic.h>
#include <sysexits.h>
#include <unistd.h>

static atomic_bool signalled, interrupted;

static void on_stop_signal(int number)
{
    atomic_store(&signalled, true);
    if (number == SIGINT && atomic_exchange(&interrupted, true))
        _exit(EX_TEMPFAIL);
}

void hr_catch_stop_signals(void)
{
    const int numbers[] = {SIGUSR1, SIGTERM, SIGINT};
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++) {
        sigaction(numbers[i], &action, NULL);
        sigaddset(&caught, numbers[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &caught, NULL);
    /* A file-size limit is then reported like a full disk, and a closed log costs no work. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

bool hr_stop_was_signalled(void)
{
    return atomic_load(&signalled);
}

void hr_set_stop(bool stop)
{
    atomic_store(&signalled, stop);
    if (!stop)
        atomic_store(&interrupted, false);
}

static const int changed[HR_CHANGED_SIGNALS] = {SIGUSR1, SIGTERM, SIGINT, SIGXFSZ, SIGPIPE,
                                                SIGSEGV, SIGBUS,  SIGFPE, SIGILL,  SIGABRT};

void hr_save_signals(hr_saved_signals *saved)
{
    for (int i = 0; i < HR_CHANGED_SIGNALS; i++)
        sigaction(changed[i], NULL, &saved->actions[i]);
    pthread_sigmask(SIG_SETMASK, NULL, &saved->blocked);
}

void hr_restore_signals(const hr_saved_signals *saved)
{
    pthread_sigmask(SIG_SETMASK, &saved->blocked, NULL);
    for (int i = 0; i < HR_CHANGED_SIGNALS; i++)
        sigaction(changed[i], &saved->actions[i], NULL);
}
