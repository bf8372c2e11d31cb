/* `harrow rank`: the far end of a tether. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/process.h"
#include "cli/relaunch.h"
#include "cli/tether.h"

static pid_t start_rank(hr_rank_start start)
{
    size_t size = 0;
    char *arguments = hr_memory_file_text(start.arguments, &size);
    char *program = hr_program_path();
    HR_LIST(const char *) command = {0};
    HR_PUSH(command, program);
    for (size_t at = 0; at < size; at += strlen(arguments + at) + 1)
        HR_PUSH(command, arguments + at);
    HR_PUSH(command, NULL);
    hr_spawn_options options = {.streams = {STDIN_FILENO, start.output, start.error},
                                .orphan_signal = SIGKILL};
    pid_t rank = hr_spawn(command.items, options);
    free(command.items);
    free(program);
    free(arguments);
    return rank;
}

/* Passes signals on until the rank ends, and returns its status. */
static int attend(pid_t rank, int tether, int signals)
{
    int status = 0;
    for (bool hung_up = false; !hr_reap(rank, hung_up, &status);) {
        struct pollfd watched[] = {{.fd = tether, .events = POLLIN},
                                   {.fd = signals, .events = POLLIN}};
        poll(watched, HR_COUNT_OF(watched), -1);
        int number = 0;
        if (watched[0].revents)
            hung_up = recv(tether, &number, sizeof number, 0) != sizeof number;
        else
            number = hr_next_signal(signals);
        if (number != SIGCHLD)
            kill(rank, hung_up ? SIGKILL : number);
    }
    return status;
}

static int run(int argc, char **argv)
{
    const char *number = getenv("OMPI_COMM_WORLD_RANK");
    if (argc != 2 || !number) {
        hr_log_error("only `harrow run` starts this command");
        return HR_EXIT_USAGE;
    }
    int signals = hr_watch_signals(0);
    int tether = hr_tether_connect(argv[1]);
    hr_rank_start start;
    if (!hr_tether_receive_start(tether, &start))
        return HR_EXIT_STOPPED;

    hr_rank_end end = {.rank = (int)strtol(number, NULL, 10),
                       .status = attend(start_rank(start), tether, signals)};
    send(tether, &end, sizeof end, MSG_NOSIGNAL);
    /* Anything but 0 has mpirun end the other ranks. */
    return hr_is_run_status(end.status) ? 0 : end.status;
}

const hr_command hr_command_rank = {
    .name = "rank",
    .usage = "`harrow run --ranks N` starts this command for each of its ranks.\n",
    .run = run,
};
