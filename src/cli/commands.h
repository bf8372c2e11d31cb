/* Each command takes its own arguments, argv[0] being its name, and returns the exit status. */
#pragma once

enum {
    HR_EXIT_OK = 0,
    HR_EXIT_FAILED = 1,   /* some inputs failed, or a check did */
    HR_EXIT_USAGE = 2,    /* bad job or usage; nothing ran */
    HR_EXIT_STOPPED = 75, /* stopped early; run again */
};

typedef struct {
    const char *name;
    const char *summary; /* one line; NULL if only Harrow itself starts the command */
    const char *usage;   /* what `harrow NAME --help` prints */
    int (*run)(int argc, char **argv);
} hr_command;

extern const hr_command hr_command_rank;
extern const hr_command hr_command_submit;
extern const hr_command hr_command_supervise;

/* Logs the message and where to find help, and returns HR_EXIT_USAGE. */
int hr_usage_error(const char *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

extern const hr_command hr_command_run;
extern const hr_command hr_command_status;
extern const hr_command hr_command_verify;
extern const hr_command hr_command_devices;
extern const hr_command hr_command_jobs;
extern const hr_command hr_command_steps;
extern const hr_command hr_command_sample;
extern const hr_command hr_command_diff;
extern const hr_command hr_command_export;
extern const hr_command hr_command_report;
extern const hr_command hr_command_bench;
