/* The passes of flow on the CPU, compiled once for each instruction set. A row is computed in whole
 * vectors, which run on into its margin, and the margin is then filled with the row's last value.
 */
#include <stdatomic.h>

#include "kernels/flow/arithmetic.h"
#include "kernels/flow/frames.h"

#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

enum { PIXELS_PER_BAND = 32768 };

typedef struct {
    const hr_flow_pass *pass;
    int rows_per_band;
    float *field;
    atomic_uint_fast64_t length;
} banding;

HR_INLINE void fill_margins(float *row, int width)
{
    float first = row[0], last = row[width - 1];
    for (int i = 0; i < HR_FLOW_LEFT_MARGIN; i++)
        row[i - HR_FLOW_LEFT_MARGIN] = first;
    for (int i = 0; i < HR_FLOW_RIGHT_MARGIN; i++)
        row[(ptrdiff_t)width + i] = last;
}

HR_INLINE int band_end(const banding *work, size_t band)
{
    return HR_MIN(((int)band + 1) * work->rows_per_band, work->pass->size.height);
}

#define BAND(name, kind, function, spread)                                                         \
    static void name(void *context, size_t band)                                                   \
    {                                                                                              \
        const banding *work = context;                                                             \
        const hr_flow_pass pass = *work->pass;                                                     \
        int columns = (kind) == HR_FLOW_ENLARGE ? pass.source_size.width : pass.size.width;        \
        columns = (columns + HR_FLOW_LANES - 1) & -HR_FLOW_LANES;                                  \
        for (int y = (int)band * work->rows_per_band, end = band_end(work, band); y < end; y++) {  \
            INDEPENDENT                                                                            \
            for (int x = 0; x < columns; x++)                                                      \
                function(&pass, (hr_flow_pixel){x, y, 0});                                         \
            for (int i = 0; i != (spread); i++)                                                    \
                fill_margins(work->pass->out[i] + (ptrdiff_t)y * pass.size.stride,                 \
                             pass.size.width);                                                     \
        }                                                                                          \
    }

#define BANDS(kind, function, spread)                                                              \
    BAND(function##_plain, kind, function, spread)                                                 \
    HR_FOR_AVX2 BAND(function##_avx2, kind, function, spread)
HR_FLOW_PASSES(BANDS)

HR_INLINE void finish(banding *work, size_t band)
{
    hr_flow_size size = work->pass->size;
    uint64_t length = 0;
    for (int y = (int)band * work->rows_per_band; y < band_end(work, band); y++) {
        const float *u = work->pass->u + (ptrdiff_t)y * size.stride;
        const float *v = work->pass->v + (ptrdiff_t)y * size.stride;
        for (int x = 0; x < size.width; x++)
            length += (uint32_t)hr_flow_length(u[x], v[x]);
        if (!work->field)
            continue;
        float *out = work->field + 2 * (size_t)y * (size_t)size.width;
        INDEPENDENT
        for (ptrdiff_t x = 0; x < size.width; x++) {
            out[2 * x] = u[x];
            out[2 * x + 1] = v[x];
        }
    }
    atomic_fetch_add(&work->length, length);
}

static void finish_plain(void *context, size_t band)
{
    finish(context, band);
}

HR_FOR_AVX2 static void finish_avx2(void *context, size_t band)
{
    finish(context, band);
}

typedef struct {
    void (*plain)(void *context, size_t band);
    void (*avx2)(void *context, size_t band);
} band_functions;

static void run_bands(const hr_exec *exec, band_functions functions, banding *work)
{
    hr_flow_size size = work->pass->size;
    work->rows_per_band = HR_DIVIDE_UP(PIXELS_PER_BAND, size.width);
    hr_parallel_for(exec->pool, (size_t)HR_DIVIDE_UP(size.height, work->rows_per_band),
                    exec->isa == HR_ISA_PLAIN ? functions.plain : functions.avx2, work);
}

void hr_flow_pass_cpu(const hr_exec *exec, hr_flow_pass_kind kind, const hr_flow_pass *pass)
{
#define ENTRY(kind, function, spread) {function##_plain, function##_avx2},
    static const band_functions functions[] = {HR_FLOW_PASSES(ENTRY)};
    run_bands(exec, functions[kind], &(banding){.pass = pass});
}

/* With no threads to share them, the sweeps go down the picture together, each a row behind the
 * one before, and so find their rows in the cache. */
void hr_flow_relax_cpu(const hr_exec *exec, const hr_flow_pass *pass, int sweeps, float *u,
                       float *v)
{
    hr_flow_pass each[HR_FLOW_MOST_SWEEPS];
    for (int i = 0; i < sweeps; i++) {
        each[i] = *pass;
        each[i].sweep = i;
        if (i % 2) {
            each[i].u = pass->out[0];
            each[i].v = pass->out[1];
            each[i].out[0] = u;
            each[i].out[1] = v;
        }
        each[i].older_u = i ? each[i].out[0] : u;
        each[i].older_v = i ? each[i].out[1] : v;
    }
    if (hr_pool_width(exec->pool) > 1 && pass->size.width * pass->size.height > PIXELS_PER_BAND) {
        for (int i = 0; i < sweeps; i++)
            hr_flow_pass_cpu(exec, HR_FLOW_RELAX, &each[i]);
        return;
    }
    void (*relax_row)(void *, size_t) =
        exec->isa == HR_ISA_PLAIN ? hr_flow_relax_plain : hr_flow_relax_avx2;
    for (int front = 0; front < pass->size.height + sweeps; front++)
        for (int i = HR_MAX(front - pass->size.height + 1, 0); i < sweeps && i <= front; i++)
            relax_row(&(banding){.pass = &each[i], .rows_per_band = 1}, (size_t)(front - i));
}

void hr_flow_finish_cpu(const hr_exec *exec, const hr_flow_pass *pass, float *field,
                        double *magnitude)
{
    banding work = {.pass = pass};
    work.field = field;
    run_bands(exec, (band_functions){finish_plain, finish_avx2}, &work);
    if (magnitude)
        *magnitude = hr_flow_mean_length(atomic_load(&work.length), pass->size);
}
