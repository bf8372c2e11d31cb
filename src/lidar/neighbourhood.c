#include "lidar/neighbourhood.h"

#include <stdlib.h>

#include "kernels/points/hiding.h"
#include "kernels/points/index.h"
#include "kernels/points/store.h"

typedef struct {
    hr_tree tree;
    hr_exec exec;       /* where it was built */
    size_t hidden_rows; /* the noise among this many rows is hidden */
} shared_index;

void hr_ignore_noise(hr_preparation *preparation)
{
    if (hr_field_before(preparation, "noise"))
        hr_will_read(preparation, "noise");
}

hr_status hr_prepare_to_ignore_noise(void *options, hr_preparation *preparation, hr_error *error)
{
    (void)options;
    (void)error;
    hr_ignore_noise(preparation);
    return HR_OK;
}

const uint8_t *hr_call_noise(const hr_step_call *call)
{
    for (size_t i = 0; i < call->reads->count; i++)
        if (hr_equal(call->reads->items[i]->name, "noise"))
            return hr_call_field(call, "noise");
    return NULL;
}

static void release_index(void *data)
{
    shared_index *index = data;
    hr_index_free(&index->exec, &index->tree);
    free(index);
}

static bool serves(const shared_index *index, const hr_step_call *call)
{
    return index->exec.stream == call->exec.stream && index->tree.count >= call->table->rows &&
           (index->hidden_rows == 0 || hr_call_noise(call));
}

static hr_status build_anew(const hr_step_call *call, hr_block_cache *cache, hr_error *error)
{
    if (cache->data)
        cache->release(cache->data);
    shared_index *index = HR_NEW(shared_index, 1);
    index->exec = call->exec;
    *cache = (hr_block_cache){index, release_index};
    return hr_index_build(&call->exec, hr_call_field(call, "position"), call->table->rows, 0,
                          &index->tree, error);
}

hr_status hr_call_index(const hr_step_call *call, hr_tree *tree, hr_error *error)
{
    hr_block_cache *cache = call->tile->cache;
    if (!cache->data || cache->release != release_index || !serves(cache->data, call))
        HR_TRY(build_anew(call, cache, error));
    shared_index *index = cache->data;
    const uint8_t *noise = hr_call_noise(call);
    if (noise && index->hidden_rows < call->table->rows) {
        index->hidden_rows = call->table->rows;
        HR_TRY(hr_tree_hide(&call->exec, &index->tree, noise, index->hidden_rows, error));
    }
    *tree = index->tree;
    tree->wanted_rows = (uint32_t)call->wanted_rows;
    return HR_OK;
}

hr_status hr_blank_noise(const hr_step_call *call, hr_error *error)
{
    const uint8_t *noise = hr_call_noise(call);
    for (size_t i = 0; noise && i < call->writes->count; i++) {
        const hr_field_spec *spec = call->writes->items[i];
        if (spec->table || spec->type != HR_F32)
            continue;
        hr_flagged_fill fill = {noise, call->wanted_rows, hr_call_field(call, spec->name),
                                hr_spec_width(spec), HR_QUIET_NAN};
        HR_TRY(hr_fill_flagged(&call->exec, &fill, error));
    }
    return HR_OK;
}

hr_status hr_check_rows_can_be_listed(const hr_step_call *call, hr_error *error)
{
    if (call->tile->input_rows > INT32_MAX)
        return HR_FAIL(error, HR_BAD_INPUT, "it can number at most %d points; split the file",
                       INT32_MAX);
    return HR_OK;
}
