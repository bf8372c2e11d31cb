#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/signals/blocks.h"

/* One recording's wanted rows. */
typedef struct {
    hr_signal signal;
    size_t first, end, recording_start, recording_end;
    uint32_t window;
    size_t block, share; /* rows */
    double *results;
    atomic_bool lacks_memory;
} rolling;

/* Sums of squares, and how many values each has. */
typedef struct {
    double *squares;
    int32_t *counts;
} runs;

HR_INLINE void square(const double *values, size_t count, double *restrict squares,
                      int32_t *restrict counts)
{
    for (size_t i = 0; i < count; i++) {
        squares[i] = hr_square_or_zero(values[i]);
        counts[i] = (int32_t)(values[i] == values[i] ? 1.0 : 0.0);
    }
}

/* Runs of one, for the `length` places from the start of the window of `row`. */
HR_INLINE void load(const rolling *work, size_t row, size_t length, runs to, double *spare)
{
    size_t start = work->recording_start, end = work->recording_end;
    size_t first = hr_row_in_window(row, 0, work->window, start, end);
    size_t count = hr_row_in_window(row, length - 1, work->window, start, end) + 1 - first;
    size_t before = first + work->window / 2 - row;
    square(hr_signal_block(work->signal, first, count, spare), count, to.squares + before,
           to.counts + before);
    for (size_t i = 0; i < before; i++) {
        to.squares[i] = to.squares[before];
        to.counts[i] = to.counts[before];
    }
    for (size_t i = before + count; i < length; i++) {
        to.squares[i] = to.squares[before + count - 1];
        to.counts[i] = to.counts[before + count - 1];
    }
}

/* `sum` may be `a`. */
HR_INLINE void add(runs sum, runs a, runs b, size_t skipped_of_b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sum.squares[i] = a.squares[i] + b.squares[skipped_of_b + i];
    for (size_t i = 0; i < count; i++)
        sum.counts[i] = a.counts[i] + b.counts[skipped_of_b + i];
}

HR_INLINE void roll_block(const rolling *work, size_t row, size_t count, runs current, runs next,
                          runs total)
{
    size_t length = count + work->window - 1;
    load(work, row, length, current, next.squares);
    memset(total.squares, 0, count * sizeof *total.squares);
    memset(total.counts, 0, count * sizeof *total.counts);
    for (size_t run = 1;; run *= 2) {
        if (work->window & run)
            add(total, total, current, work->window & (run - 1), count);
        if (2 * run > work->window)
            break;
        length -= run;
        add(next, current, current, run, length);
        runs doubled = next;
        next = current;
        current = doubled;
    }
    for (size_t i = 0; i < count; i++)
        total.squares[i] = hr_root_mean(total.squares[i], total.counts[i]);
}

HR_INLINE void roll(rolling *work, size_t share)
{
    size_t first = work->first + share * work->share, end = HR_MIN(first + work->share, work->end);
    size_t room = HR_DIVIDE_UP(HR_MIN(work->block, end - first) + work->window, 16) * 16;
    hr_error said_by_caller;
    double *squares =
        hr_alloc_data(room, 2 * sizeof(double) + 3 * sizeof(int32_t), &said_by_caller);
    if (!squares) {
        work->lacks_memory = true;
        return;
    }
    int32_t *counts = (int32_t *)(squares + 2 * room);
    for (size_t row = first; row < end; row += work->block)
        roll_block(work, row, HR_MIN(work->block, end - row), (runs){squares, counts},
                   (runs){squares + room, counts + room},
                   (runs){work->results + row, counts + 2 * room});
    free(squares);
}
HR_FOR_EACH_ISA(roll)

hr_status hr_signal_rms(const hr_exec *exec, hr_signal signal, hr_signal_rows rows, uint32_t window,
                        double *results, hr_error *error)
{
    if (exec->stream)
        return hr_signal_rms_cuda(exec->stream, signal, rows, window, results, error);
    size_t block = HR_MAX(HR_SIGNAL_BLOCK, 2 * (size_t)window);
    for (size_t i = 0; i < rows.recordings; i++) {
        rolling work = {.signal = signal,
                        .first = HR_MAX(rows.first, rows.starts[i]),
                        .end = HR_MIN(rows.end, rows.starts[i + 1]),
                        .recording_start = rows.starts[i],
                        .recording_end = rows.starts[i + 1],
                        .window = window,
                        .block = block,
                        .share = HR_MAX(block, HR_SIGNAL_SHARE),
                        .results = results};
        if (work.first < work.end)
            hr_parallel_for(exec->pool, HR_DIVIDE_UP(work.end - work.first, work.share),
                            roll_for(exec->isa), &work);
        if (work.lacks_memory)
            return HR_FAIL(error, HR_NO_MEMORY, "there is no memory for a window of %u rows",
                           window);
    }
    return HR_OK;
}
