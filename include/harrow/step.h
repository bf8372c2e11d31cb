/* Defining steps. A plug-in is a shared library with one HARROW_PLUGIN:
 *
 *     HARROW_PLUGIN(plugin)
 *     {
 *         harrow_step *step = harrow_define_step(plugin, "mine", HARROW_POINTS, "summary", run);
 *         harrow_step_writes(step, "mine", HARROW_FLOAT32, 1, "m", "what it means");
 *     }
 *
 * All strings are copied. A mistake in a definition refuses the job, with its cause. */
#ifndef HARROW_STEP_H
#define HARROW_STEP_H

#include <stdint.h>

#include "harrow/context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct harrow_plugin harrow_plugin;
typedef struct harrow_step harrow_step;
typedef struct harrow_call harrow_call;

/* What a step works on, and so what a row is. */
typedef enum {
    HARROW_POINTS = 1,   /* a point of a tile or of its halo; "position" is 3 float64, in metres */
    HARROW_PICTURES = 2, /* an image or a frame, as it is decoded */
    HARROW_FRAMES = 3    /* a frame of one recording, after decoding: its signals, and no picture */
} harrow_rows;

typedef enum {
    HARROW_UINT8 = 1,
    HARROW_INT8 = 2,
    HARROW_UINT16 = 3,
    HARROW_INT16 = 4,
    HARROW_UINT32 = 5,
    HARROW_INT32 = 6,
    HARROW_UINT64 = 7,
    HARROW_INT64 = 8,
    HARROW_FLOAT32 = 9,
    HARROW_FLOAT64 = 10,
    HARROW_FLOAT16 = 11
} harrow_type;

typedef enum {
    HARROW_FLAG = 1,
    HARROW_INTEGER = 2,
    HARROW_NUMBER = 3,
    HARROW_TEXT = 4,
    HARROW_FILE = 5 /* an absolute path to the step; results are redone when the file changes */
} harrow_option;

/* Computes the outputs of the call's wanted rows. Several threads run it at once, on different
 * rows. How rows are cut into calls varies, as does the order of points, and must not show in the
 * outputs. HARROW_BAD_INPUT fails one input; after HARROW_GPU_NO_MEMORY it gets fewer rows. */
typedef harrow_status harrow_run(const harrow_step *step, harrow_call *call);

/* ---- Defining ---- */

/* Names of steps and options are lower-case letters, digits and '_'. `summary` is one line. */
harrow_step *harrow_define_step(harrow_plugin *plugin, const char *name, harrow_rows rows,
                                const char *summary, harrow_run *run);

/* A paragraph for `harrow steps NAME`. */
void harrow_step_help(harrow_step *step, const char *help);

/* `initial` is the default as a job would write it; "" for none, or NULL if the option must be
 * given. A number lies from `least` to `most`, unless both are 0. */
void harrow_step_option(harrow_step *step, const char *name, harrow_option kind,
                        const char *initial, double least, double most, const char *help);

/* Runs in place of the CPU's function on a GPU, with the fields and pictures in its memory. It
 * queues its work on harrow_cuda_stream, and need not wait for it. */
void harrow_step_on_gpu(harrow_step *step, harrow_run *run);

/* The memory that a call allocates for each of its rows, so that blocks can be cut to fit. */
void harrow_step_scratch(harrow_step *step, size_t bytes_per_row);

/* Called on each rank for each use of the step, as the job is loaded, with a copy of the step that
 * has that use's options. It may check them, and call the functions of the next section. Its
 * failure refuses the job. */
void harrow_step_on_prepare(harrow_step *step, harrow_status (*prepare)(harrow_step *step));

/* ---- Defining or preparing ---- */

/* A field of the source or of an earlier step, with `width` values a row. A width of 0 takes any
 * shape, as a model's output or a field of pixels needs: see harrow_call_shape. */
void harrow_step_reads(harrow_step *step, const char *field, harrow_type type, uint32_t width);

/* A field to store, and for later steps to read. `unit` is "1" for a pure number. */
void harrow_step_writes(harrow_step *step, const char *field, harrow_type type, uint32_t width,
                        const char *unit, const char *meaning);

/* The same with height x width x `channels` values a row, for the pictures of recordings. */
void harrow_step_writes_pixels(harrow_step *step, const char *field, harrow_type type,
                               uint32_t channels, const char *unit, const char *meaning);

/* How far from a wanted row the step looks: `amount`, times that option unless it is NULL.
 *   Points:   metres, up to 1000. The halo comes from neighbouring tiles.
 *   Pictures: 1 for the previous frame.
 *   Frames:   rows each way. INFINITY gives whole recordings, on the CPU. */
void harrow_step_reach(harrow_step *step, double amount, const char *option);

/* Keeps `state` until the job ends, for all threads to share. `release` may be NULL. */
void harrow_step_keep(harrow_step *step, void *state, void (*release)(void *state));

/* ---- Preparing or running ---- */

/* An option's value; a flag is 0 or 1. Asking for one that the step has not declared, or not of
 * that kind, refuses the job or ends the run. */
double harrow_step_number(const harrow_step *step, const char *option);
const char *harrow_step_text(const harrow_step *step, const char *option);

/* What this use of the step has kept, or else what its definition has. */
void *harrow_step_state(const harrow_step *step);

/* ---- Running ---- */

/* Where the call runs. It may be given to the kernels, and must not be closed. */
harrow_context *harrow_call_context(harrow_call *call);

/* The call has rows [0, harrow_call_rows), which include all within reach of the wanted ones,
 * [harrow_call_first, harrow_call_end). Only on frames can the first be other than 0. */
size_t harrow_call_rows(const harrow_call *call);
size_t harrow_call_first(const harrow_call *call);
size_t harrow_call_end(const harrow_call *call);

/* A field's row 0, where the call runs; NULL unless the step has declared it. Only an output's
 * wanted rows may be touched, and they start as zeros. */
const void *harrow_call_input(const harrow_call *call, const char *field);
void *harrow_call_output(harrow_call *call, const char *field);

/* The length of an input's row along `axis`: for "flow", a height, a width and 2. It is 1 past the
 * last axis, and 0 for a field that the step does not read. */
size_t harrow_call_shape(const harrow_call *call, const char *field, unsigned axis);

/* Points: each wanted row's k nearest among the call's rows (k from 1 to 128), itself first, within
 * a `radius` of at most the reach. Their order does not depend on the tiling. Outputs are as for
 * harrow_nearest. After `denoise`, noise has no neighbours and is nobody's. */
harrow_status harrow_call_neighbors(harrow_call *call, int k, double radius, int32_t *rows,
                                    float *distances);

/* Pictures: a row's, upright and height x width x RGB, where the call runs. */
const uint8_t *harrow_call_picture(const harrow_call *call, size_t row, uint32_t *height,
                                   uint32_t *width);

/* With a reach of 1: the frame before that row's, of its size; NULL for a recording's first. */
const uint8_t *harrow_call_previous_picture(const harrow_call *call, size_t row);

/* ---- A plug-in's entry ---- */

/* Made by HARROW_PLUGIN. `abi` comes first in every version; `loaded` is Harrow's own. */
typedef struct {
    int abi;
    void (*define)(harrow_plugin *plugin);
    uint64_t loaded;
} harrow_entry;

#ifdef __cplusplus
#define HARROW_ENTRY_LINKAGE extern "C"
#else
#define HARROW_ENTRY_LINKAGE extern
#endif

#define HARROW_PLUGIN(plugin)                                                                      \
    static void harrow_plugin_define(harrow_plugin *);                                             \
    HARROW_ENTRY_LINKAGE __attribute__((visibility("default"))) harrow_entry harrow_plugin_entry;  \
    harrow_entry harrow_plugin_entry = {HARROW_ABI_VERSION, harrow_plugin_define, 0};              \
    static void harrow_plugin_define(harrow_plugin *(plugin))

#ifdef __cplusplus
}
#endif

#endif
