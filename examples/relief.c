/* A plug-in with one step on points. It looks at neighbours, so it needs a halo. */
#include "relief.h"

static void relief_on_cpu(void *data, size_t first, size_t end)
{
    const relief_arrays *arrays = data;
    for (size_t row = first; row < end; row++)
        arrays->relief[row] = relief_of(arrays, row);
}

static harrow_status find_relief(harrow_context *context, relief_arrays *arrays)
{
#ifdef RELIEF_HAS_CUDA
    if (harrow_cuda_stream(context))
        return relief_on_gpu(harrow_cuda_stream(context), arrays);
#endif
    harrow_parallel_for(context, arrays->wanted_rows, relief_on_cpu, arrays);
    return HARROW_OK;
}

static harrow_status run(const harrow_step *step, harrow_call *call)
{
    harrow_context *context = harrow_call_context(call);
    relief_arrays arrays = {.position = harrow_call_input(call, "position"),
                            .relief = harrow_call_output(call, "relief"),
                            .wanted_rows = harrow_call_end(call),
                            .k = (int)harrow_step_number(step, "k")};
    void *lists = NULL;
    harrow_status status =
        harrow_alloc(context, arrays.wanted_rows, (size_t)arrays.k * sizeof(int32_t), &lists);
    arrays.neighbors = lists;
    if (status == HARROW_OK)
        status = harrow_call_neighbors(call, arrays.k, harrow_step_number(step, "radius"),
                                       arrays.neighbors, NULL);
    if (status == HARROW_OK)
        status = find_relief(context, &arrays);
    harrow_free(context, lists);
    return status;
}

HARROW_PLUGIN(plugin)
{
    enum { MOST_K = 64 };
    harrow_step *step = harrow_define_step(plugin, "relief", HARROW_POINTS,
                                           "each point's height above its lowest neighbour", run);
    harrow_step_option(step, "k", HARROW_INTEGER, "16", 2, MOST_K, "neighbours, itself included");
    harrow_step_option(step, "radius", HARROW_NUMBER, "2", 0.01, 100, "metres to look within");
    harrow_step_reach(step, 1, "radius");
    harrow_step_writes(step, "relief", HARROW_FLOAT32, 1, "m", "height above the lowest neighbour");
    harrow_step_scratch(step, MOST_K * sizeof(int32_t));
#ifdef RELIEF_HAS_CUDA
    harrow_step_on_gpu(step, run);
#endif
}
