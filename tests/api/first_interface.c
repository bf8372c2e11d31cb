/* The interface as it was released. Add to this file, and never change what is in it: programs and
 * plug-ins that were written or built against it must go on working. */
#include <assert.h>
#include <stddef.h>

#include <harrow/harrow.h>

static_assert(HARROW_OK == 0 && HARROW_BAD_INPUT == 1 && HARROW_BAD_USAGE == 2, "");
static_assert(HARROW_NO_MEMORY == 3 && HARROW_GPU_NO_MEMORY == 4 && HARROW_GPU_FAULT == 5, "");
static_assert(HARROW_STOPPED == 75 && HARROW_DRY_RUN == 1 && HARROW_FORCE == 2, "");
static_assert(HARROW_PRUNE == 4 && HARROW_ALONE == 8 && HARROW_OWN_PROCESS == 16, "");
static_assert(HARROW_POINTS == 1 && HARROW_PICTURES == 2 && HARROW_FRAMES == 3, "");
static_assert(HARROW_UINT8 == 1 && HARROW_INT8 == 2 && HARROW_UINT16 == 3, "");
static_assert(HARROW_INT16 == 4 && HARROW_UINT32 == 5 && HARROW_INT32 == 6, "");
static_assert(HARROW_UINT64 == 7 && HARROW_INT64 == 8 && HARROW_FLOAT32 == 9, "");
static_assert(HARROW_FLOAT64 == 10 && HARROW_FLOAT16 == 11 && HARROW_FLAG == 1, "");
static_assert(HARROW_INTEGER == 2 && HARROW_NUMBER == 3 && HARROW_TEXT == 4, "");
static_assert(HARROW_FILE == 5, "");
static_assert(offsetof(harrow_entry, abi) == 0 && offsetof(harrow_entry, define) == sizeof(void *),
              "");
static_assert(offsetof(harrow_array, field) == 0 && sizeof(harrow_array) == 2 * sizeof(void *), "");

const char *(*first_error)(void) = harrow_error;
harrow_status (*first_fail)(harrow_status status, const char *format, ...) = harrow_fail;
const char *(*first_version)(void) = harrow_version;
int (*first_gpu_count)(void) = harrow_gpu_count;
harrow_status (*first_open_cpu)(int threads, harrow_context **context) = harrow_open_cpu;
harrow_status (*first_open_gpu)(int gpu, harrow_context **context) = harrow_open_gpu;
void (*first_close)(harrow_context *context) = harrow_close;
void *(*first_cuda_stream)(harrow_context *context) = harrow_cuda_stream;
harrow_status (*first_alloc)(harrow_context *context, size_t count, size_t size,
                             void **memory) = harrow_alloc;
void (*first_free)(harrow_context *context, void *memory) = harrow_free;
harrow_status (*first_copy)(harrow_context *context, void *to, const void *from,
                            size_t bytes) = harrow_copy;
void (*first_parallel_for)(harrow_context *context, size_t count,
                           void (*body)(void *data, size_t first, size_t end),
                           void *data) = harrow_parallel_for;
harrow_status (*first_nearest)(harrow_context *context, const double *points, size_t point_count,
                               const double *queries, size_t query_count, int k, double radius,
                               int32_t *rows, float *distances) = harrow_nearest;
harrow_status (*first_features)(harrow_context *context, const char *options, const double *points,
                                size_t point_count, const harrow_array *outputs,
                                size_t output_count) = harrow_features;
harrow_status (*first_preprocess)(harrow_context *context, const char *options,
                                  const uint8_t *pixels, size_t count, uint32_t height,
                                  uint32_t width, void *tensors, uint8_t *mask) = harrow_preprocess;
harrow_status (*first_preprocess_shape)(const char *options, uint32_t height, uint32_t width,
                                        size_t shape[3], size_t *bytes) = harrow_preprocess_shape;
harrow_job *(*first_job_create)(const char *name) = harrow_job_create;
void (*first_job_add_input)(harrow_job *job, const char *pattern) = harrow_job_add_input;
void (*first_job_set)(harrow_job *job, const char *key, const char *value) = harrow_job_set;
void (*first_job_add_steps)(harrow_job *job, void (*define)(harrow_plugin *plugin, void *data),
                            void *data) = harrow_job_add_steps;
void (*first_job_destroy)(harrow_job *job) = harrow_job_destroy;
harrow_status (*first_job_run)(harrow_job *job, unsigned flags) = harrow_job_run;
void (*first_stop)(void) = harrow_stop;
harrow_step *(*first_define_step)(harrow_plugin *plugin, const char *name, harrow_rows rows,
                                  const char *summary, harrow_run *run) = harrow_define_step;
void (*first_step_help)(harrow_step *step, const char *help) = harrow_step_help;
void (*first_step_option)(harrow_step *step, const char *name, harrow_option kind,
                          const char *initial, double least, double most,
                          const char *help) = harrow_step_option;
void (*first_step_on_gpu)(harrow_step *step, harrow_run *run) = harrow_step_on_gpu;
void (*first_step_scratch)(harrow_step *step, size_t bytes_per_row) = harrow_step_scratch;
void (*first_step_on_prepare)(harrow_step *step,
                              harrow_status (*prepare)(harrow_step *step)) = harrow_step_on_prepare;
void (*first_step_reads)(harrow_step *step, const char *field, harrow_type type,
                         uint32_t width) = harrow_step_reads;
void (*first_step_writes)(harrow_step *step, const char *field, harrow_type type, uint32_t width,
                          const char *unit, const char *meaning) = harrow_step_writes;
void (*first_step_writes_pixels)(harrow_step *step, const char *field, harrow_type type,
                                 uint32_t channels, const char *unit,
                                 const char *meaning) = harrow_step_writes_pixels;
void (*first_step_reach)(harrow_step *step, double amount, const char *option) = harrow_step_reach;
double (*first_step_number)(const harrow_step *step, const char *option) = harrow_step_number;
const char *(*first_step_text)(const harrow_step *step, const char *option) = harrow_step_text;
void (*first_step_keep)(harrow_step *step, void *state,
                        void (*release)(void *state)) = harrow_step_keep;
void *(*first_step_state)(const harrow_step *step) = harrow_step_state;
harrow_context *(*first_call_context)(harrow_call *call) = harrow_call_context;
size_t (*first_call_rows)(const harrow_call *call) = harrow_call_rows;
size_t (*first_call_first)(const harrow_call *call) = harrow_call_first;
size_t (*first_call_end)(const harrow_call *call) = harrow_call_end;
const void *(*first_call_input)(const harrow_call *call, const char *field) = harrow_call_input;
void *(*first_call_output)(harrow_call *call, const char *field) = harrow_call_output;
size_t (*first_call_shape)(const harrow_call *call, const char *field,
                           unsigned axis) = harrow_call_shape;
harrow_status (*first_call_neighbors)(harrow_call *call, int k, double radius, int32_t *rows,
                                      float *distances) = harrow_call_neighbors;
const uint8_t *(*first_call_picture)(const harrow_call *call, size_t row, uint32_t *height,
                                     uint32_t *width) = harrow_call_picture;
const uint8_t *(*first_call_previous_picture)(const harrow_call *call,
                                              size_t row) = harrow_call_previous_picture;

static harrow_status run(const harrow_step *step, harrow_call *call)
{
    (void)step, (void)call;
    return HARROW_OK;
}

HARROW_PLUGIN(plugin)
{
    harrow_step *step = harrow_define_step(plugin, "first", HARROW_FRAMES, "zeros", run);
    harrow_step_writes(step, "zero", HARROW_FLOAT64, 1, "1", "0");
}
