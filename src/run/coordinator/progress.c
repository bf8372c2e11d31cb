#include "run/coordinator/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

enum { BAR_WIDTH = 20 };
static const double BAR_SECONDS = 0.1, FIRST_LINE_SECONDS = 5, LONGEST_SILENCE = 60;

/* mpirun passes a rank's standard error through a pipe, so it is mpirun's own that counts. */
static bool reaches_a_terminal(void)
{
    if (isatty(STDERR_FILENO) || !getenv("OMPI_COMM_WORLD_SIZE"))
        return isatty(STDERR_FILENO);
    char link[64], target[16] = "";
    snprintf(link, sizeof link, "/proc/%ld/fd/2", (long)getppid());
    return readlink(link, target, sizeof target - 1) > 0 && strncmp(target, "/dev/pts/", 9) == 0;
}

hr_progress hr_progress_begin(const char *rows_name, size_t inputs, uint64_t rows)
{
    double now = hr_now();
    return (hr_progress){.rows_name = rows_name,
                         .inputs = inputs,
                         .rows = rows,
                         .start = now,
                         .last_shown = now,
                         .on_terminal = reaches_a_terminal()};
}

void hr_progress_show(hr_progress *progress)
{
    double now = hr_now(), elapsed = now - progress->start;
    /* Lines come ever more rarely, so that a week's log stays readable. */
    double line_seconds = HR_MIN(HR_MAX(elapsed / 4, FIRST_LINE_SECONDS), LONGEST_SILENCE);
    if (now - progress->last_shown < (progress->on_terminal ? BAR_SECONDS : line_seconds))
        return;
    progress->last_shown = now;

    double share = progress->rows ? (double)progress->rows_done / (double)progress->rows : 0;
    char figures[128];
    int length = snprintf(figures, sizeof figures, "%.0f%%, %zu of %zu", 100 * share,
                          progress->inputs_done, progress->inputs);
    if (share > 0)
        snprintf(figures + length, sizeof figures - (size_t)length, ", %s %s/s, %s left",
                 hr_count_text((double)progress->rows_done / elapsed).text, progress->rows_name,
                 hr_duration_text(elapsed * (1 - share) / share).text);
    else
        snprintf(figures + length, sizeof figures - (size_t)length, ", %s so far",
                 hr_duration_text(elapsed).text);
    if (!progress->on_terminal) {
        hr_log("%s", figures);
        return;
    }
    char bar[BAR_WIDTH + 1] = "", line[160];
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < (int)(share * BAR_WIDTH) ? '#' : '-';
    snprintf(line, sizeof line, "[%s] %s", bar, figures);
    hr_log_transient(line);
}
