/* The kernels that look at one row, or at it and the one before. */
#include <stdlib.h>

#include "kernels/signals/blocks.h"

hr_curve hr_curve_through(double centre, const double *at, const double *values, int knots)
{
    hr_curve curve = {.centre = centre, .knots = knots};
    for (int i = 0; i < knots; i++) {
        curve.at[i] = at[i];
        curve.value[i] = values[i];
        curve.slope[i] = i + 1 < knots ? (values[i + 1] - values[i]) / (at[i + 1] - at[i]) : 0;
    }
    return curve;
}

static size_t shares_of(hr_signal_rows rows)
{
    return HR_DIVIDE_UP(rows.end - rows.first, HR_SIGNAL_SHARE);
}

static hr_signal_rows share_of(hr_signal_rows rows, size_t share)
{
    rows.first += share * HR_SIGNAL_SHARE;
    rows.end = HR_MIN(rows.end, rows.first + HR_SIGNAL_SHARE);
    return rows;
}

HR_INLINE void evaluate_block(const hr_formula *restrict formula, const double *const *of,
                              size_t count, double *restrict out)
{
    enum { USUAL_KNOTS = 3 };
    const double *a = of[0], *b = of[1], *c = of[2], *d = of[3], *e = of[4], *f = of[5];
    const hr_scale scale = formula->scale;
    if (formula->kind == HR_FORMULA_DISTANCE) {
        for (size_t i = 0; i < count; i++)
            out[i] = hr_length(c[i] - a[i], d[i] - b[i]);
    } else if (formula->kind == HR_FORMULA_ANGLE) {
        /* In one loop, a row's chain of work is too long to overlap with the next rows'. */
        double tangents[HR_SIGNAL_BLOCK];
        for (size_t i = 0; i < count; i++) {
            hr_split_angle angle =
                hr_split_angle_between(c[i] - a[i], d[i] - b[i], e[i] - a[i], f[i] - b[i]);
            out[i] = angle.degrees;
            tangents[i] = angle.tangent;
        }
        for (size_t i = 0; i < count; i++)
            out[i] = hr_whole_angle(out[i], tangents[i]);
    } else if (formula->kind == HR_FORMULA_PERCENTAGE) {
        for (size_t i = 0; i < count; i++)
            out[i] = hr_percentage(scale, a[i]);
    } else if (formula->kind == HR_FORMULA_PRODUCT) {
        for (size_t i = 0; i < count; i++)
            out[i] = hr_with_one_nan(a[i] * b[i]);
        for (int factor = 2; factor < formula->operands; factor++)
            for (size_t i = 0; i < count; i++)
                out[i] = hr_with_one_nan(out[i] * of[factor][i]);
    } else if (formula->curve.knots == USUAL_KNOTS) {
        const hr_curve curve = formula->curve;
        for (size_t i = 0; i < count; i++)
            out[i] = hr_along_curve(&curve, USUAL_KNOTS, a[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            out[i] = hr_along_curve(&formula->curve, formula->curve.knots, a[i]);
    }
}

typedef struct {
    const hr_formula *formula;
    hr_signal_rows rows;
    double *results;
} evaluation;

HR_INLINE void evaluate(const evaluation *work, size_t share)
{
    const hr_formula *formula = work->formula;
    hr_signal_rows rows = share_of(work->rows, share);
    double spare[HR_MOST_OPERANDS][HR_SIGNAL_BLOCK];
    const double *of[HR_MOST_OPERANDS];
    for (size_t row = rows.first; row < rows.end; row += HR_SIGNAL_BLOCK) {
        size_t count = HR_MIN(rows.end - row, HR_SIGNAL_BLOCK);
        for (int i = 0; i < HR_MOST_OPERANDS; i++)
            of[i] = i < formula->operands && (formula->of[i].values || row == rows.first)
                        ? hr_signal_block(formula->of[i], row, count, spare[i])
                        : spare[i];
        evaluate_block(formula, of, count, work->results + row);
    }
}
HR_FOR_EACH_ISA(evaluate)

hr_status hr_signal_formula(const hr_exec *exec, const hr_formula *formula, hr_signal_rows rows,
                            double *results, hr_error *error)
{
    if (exec->stream)
        return hr_signal_formula_cuda(exec->stream, formula, rows, results, error);
    hr_parallel_for(exec->pool, shares_of(rows), evaluate_for(exec->isa),
                    &(evaluation){formula, rows, results});
    return HR_OK;
}

typedef struct {
    hr_signal signal;
    hr_signal_rows rows;
    double threshold, *differences;
    uint8_t *flags;
} subtraction;

HR_INLINE void subtract_block(const double *values, size_t count, double threshold,
                              double *restrict differences, uint8_t *restrict flags)
{
    /* Compilers narrow a comparison of doubles well only by way of a conversion. */
    for (size_t i = 0; i < count; i++) {
        differences[i] = hr_with_one_nan(values[i + 1] - values[i]);
        flags[i] = (uint8_t)(int32_t)(fabs(differences[i]) > threshold ? 1.0 : 0.0);
    }
}

HR_INLINE void subtract(const subtraction *work, size_t share)
{
    hr_signal_rows rows = share_of(work->rows, share);
    double spare[HR_SIGNAL_BLOCK + 1], unwanted_differences[HR_SIGNAL_BLOCK];
    uint8_t unwanted_flags[HR_SIGNAL_BLOCK];
    for (size_t row = HR_MAX(rows.first, 1); row < rows.end; row += HR_SIGNAL_BLOCK) {
        size_t count = HR_MIN(rows.end - row, HR_SIGNAL_BLOCK);
        subtract_block(hr_signal_block(work->signal, row - 1, count + 1, spare), count,
                       work->threshold,
                       work->differences ? work->differences + row : unwanted_differences,
                       work->flags ? work->flags + row : unwanted_flags);
    }
}
HR_FOR_EACH_ISA(subtract)

hr_status hr_signal_difference(const hr_exec *exec, hr_signal signal, hr_signal_rows rows,
                               double threshold, double *differences, uint8_t *flags,
                               hr_error *error)
{
    if (exec->stream)
        return hr_signal_difference_cuda(exec->stream, signal, rows, threshold, differences, flags,
                                         error);
    hr_parallel_for(exec->pool, shares_of(rows), subtract_for(exec->isa),
                    &(subtraction){signal, rows, threshold, differences, flags});
    for (size_t i = 0; i < rows.recordings; i++) {
        bool is_wanted = rows.starts[i] >= rows.first && rows.starts[i] < rows.end;
        if (is_wanted && differences)
            differences[rows.starts[i]] = NAN;
        if (is_wanted && flags)
            flags[rows.starts[i]] = 0;
    }
    return HR_OK;
}

typedef struct {
    hr_signal signal;
    hr_signal_rows rows;
    hr_range valid, *found; /* for each share */
} search;

static hr_range joined(hr_range a, hr_range b)
{
    return (hr_range){HR_MIN(a.least, b.least), HR_MAX(a.greatest, b.greatest)};
}

enum { LANES = 128 };

typedef struct {
    double least[LANES], greatest[LANES];
} lanes;

/* Widening them in place would be compiled to masked stores, which are slow on some processors. */
HR_INLINE void widen_lanes(const double *values, hr_range valid, const lanes *restrict from,
                           lanes *restrict to)
{
    for (size_t i = 0; i < LANES; i++) {
        double least = from->least[i], greatest = from->greatest[i];
        hr_widen_range(values[i], valid, &least, &greatest);
        to->least[i] = least;
        to->greatest[i] = greatest;
    }
}

HR_INLINE void find_range(const search *work, size_t share)
{
    hr_signal_rows rows = share_of(work->rows, share);
    double spare[LANES];
    lanes both[2];
    for (size_t i = 0; i < LANES; i++) {
        both[0].least[i] = INFINITY;
        both[0].greatest[i] = -INFINITY;
    }
    size_t row = rows.first, last = 0;
    for (; row + LANES <= rows.end; row += LANES, last = !last)
        widen_lanes(hr_signal_block(work->signal, row, LANES, spare), work->valid, &both[last],
                    &both[!last]);
    hr_range found = {INFINITY, -INFINITY};
    for (; row < rows.end; row++)
        hr_widen_range(hr_signal_at(work->signal, row), work->valid, &found.least, &found.greatest);
    for (size_t i = 0; i < LANES; i++)
        found = joined(found, (hr_range){both[last].least[i], both[last].greatest[i]});
    work->found[share] = (hr_range){found.least + 0.0, found.greatest + 0.0};
}
HR_FOR_EACH_ISA(find_range)

hr_status hr_signal_range(const hr_exec *exec, hr_signal signal, hr_signal_rows rows,
                          hr_range valid, hr_range *found, hr_error *error)
{
    if (exec->stream)
        return hr_signal_range_cuda(exec->stream, signal, rows, valid, found, error);
    search work = {signal, rows, valid, HR_NEW(hr_range, shares_of(rows))};
    hr_parallel_for(exec->pool, shares_of(rows), find_range_for(exec->isa), &work);
    *found = (hr_range){INFINITY, -INFINITY};
    for (size_t i = 0; i < shares_of(rows); i++)
        *found = joined(*found, work.found[i]);
    free(work.found);
    return HR_OK;
}
