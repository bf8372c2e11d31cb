#include "image/model/passes.h"

#include <stdlib.h>

typedef struct {
    hr_model_pass shown;
    hr_feed feed;
    hr_onnx_outputs outputs;
    hr_status status;
    hr_error error;
} pass;

typedef struct {
    const hr_model *model;
    hr_onnx_session *session;
    hr_take_pass *take;
    void *context;
    pass *passes;
} runner;

static void infer(void *context, size_t index)
{
    const runner *r = context;
    pass *p = &r->passes[index];
    if (p->status == HR_OK)
        p->status =
            hr_onnx_run(r->session, p->feed.tensors, p->feed.stream, &p->outputs, &p->error);
    p->shown.outputs = p->outputs.tensors;
}

static void run_on_host(void *context, size_t index)
{
    const runner *r = context;
    pass *p = &r->passes[index];
    p->status = hr_feed_make(r->model, &p->shown.exec, &p->shown.batch, &p->feed, &p->error);
    infer(context, index);
    hr_feed_free(&p->feed);
    if (p->status == HR_OK)
        p->status = r->take(r->context, &p->shown, &p->error);
    hr_onnx_release(r->session, &p->outputs);
}

/* The model has a stream of its own, or is on the CPU. */
static hr_status feed_from_device(const runner *r, pass *p)
{
    HR_TRY(hr_feed_make(r->model, &p->shown.exec, &p->shown.batch, &p->feed, &p->error));
    return hr_onnx_uses_device(r->session) ? hr_stream_wait(p->feed.stream, &p->error)
                                           : hr_feed_to_host(&p->feed, &p->error);
}

static hr_status upload(hr_stream *stream, const hr_onnx_tensor *from, hr_onnx_tensor *to,
                        hr_error *error)
{
    *to = (hr_onnx_tensor){.type = from->type, .shape = from->shape};
    if (!from->values)
        return HR_OK;
    size_t bytes = hr_onnx_values(&from->shape) * hr_type_size(from->type);
    HR_TRY(hr_device_alloc(stream, bytes, &to->values, error));
    return hr_upload(stream, to->values, from->values, bytes, error);
}

static hr_status take_from_host(const runner *r, pass *p)
{
    hr_stream *stream = p->shown.exec.stream;
    size_t count = r->model->graph.outputs.count;
    hr_onnx_tensor *copies = HR_NEW(hr_onnx_tensor, count);
    hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = upload(stream, &p->outputs.tensors[i], &copies[i], &p->error);
    p->shown.outputs = copies;
    if (status == HR_OK)
        status = r->take(r->context, &p->shown, &p->error);
    for (size_t i = 0; i < count; i++)
        hr_device_free(stream, copies[i].values);
    free(copies);
    return status;
}

/* The outputs are ONNX Runtime's, which reuses their memory without regard to our stream. */
static hr_status take_from_device(const runner *r, pass *p)
{
    hr_status status = r->take(r->context, &p->shown, &p->error);
    hr_error later;
    hr_status waited = hr_stream_wait(p->shown.exec.stream, status == HR_OK ? &p->error : &later);
    return status == HR_OK ? waited : status;
}

/* A stream is one thread's, so only the model itself runs on the pool. */
static void run_with_stream(runner wave, size_t count, hr_pool *pool)
{
    bool on_device = hr_onnx_uses_device(wave.session);
    for (size_t i = 0; i < count; i++)
        wave.passes[i].status = feed_from_device(&wave, &wave.passes[i]);
    hr_parallel_for(pool, count, infer, &wave);
    for (pass *p = wave.passes; p < wave.passes + count; p++) {
        hr_feed_free(&p->feed);
        if (p->status == HR_OK)
            p->status = on_device ? take_from_device(&wave, p) : take_from_host(&wave, p);
        hr_onnx_release(wave.session, &p->outputs);
    }
}

/* In waves, which bound the memory in use. */
static hr_status run_passes(runner r, size_t count, const hr_exec *exec, hr_error *error)
{
    size_t width = hr_onnx_uses_device(r.session) ? 1 : count;
    if (exec->stream)
        width = HR_MIN(width, (size_t)hr_pool_width(exec->pool));
    for (; count > 0; count -= width, r.passes += width) {
        width = HR_MIN(width, count);
        if (exec->stream)
            run_with_stream(r, width, exec->pool);
        else
            hr_parallel_for(exec->pool, width, run_on_host, &r);
        for (size_t i = 0; i < width; i++)
            if (r.passes[i].status != HR_OK)
                return HR_FAIL(error, r.passes[i].status, "%s", r.passes[i].error.text);
    }
    return HR_OK;
}

/* The wanted rows, ordered so that those whose inputs are of one size are together. */
typedef struct {
    size_t *rows;
    hr_picture *pictures;
    hr_placement *placements;
} ordering;

static uint64_t size_of(hr_placement placement)
{
    return (uint64_t)placement.height << 32 | placement.width;
}

static hr_status order_by_size(const hr_model *model, const hr_step_call *call,
                               const ordering *order, hr_error *error)
{
    for (size_t i = 0; i < call->wanted_rows; i++) {
        size_t row = call->first_wanted_row + i, at = i;
        hr_picture picture = call->pictures.each[row];
        hr_placement placement;
        HR_TRY(hr_place_picture(&model->recipe, picture.height, picture.width, &placement, error));
        for (; at > 0 && size_of(order->placements[at - 1]) > size_of(placement); at--) {
            order->rows[at] = order->rows[at - 1];
            order->pictures[at] = order->pictures[at - 1];
            order->placements[at] = order->placements[at - 1];
        }
        order->rows[at] = row;
        order->pictures[at] = picture;
        order->placements[at] = placement;
    }
    return HR_OK;
}

static size_t cut_into_passes(const runner *r, const hr_step_call *call, const ordering *order)
{
    size_t most = r->model->fixed_batch, count = 0;
    if (most == 0)
        most = hr_onnx_uses_device(r->session) ? (size_t)r->model->options->batch : 1;
    for (size_t first = 0, end = 0; first < call->wanted_rows; first = end) {
        while (end < HR_MIN(call->wanted_rows, first + most) &&
               size_of(order->placements[end]) == size_of(order->placements[first]))
            end++;
        r->passes[count++].shown = (hr_model_pass){
            .batch = {.pictures = {.pixels = call->pictures.pixels,
                                   .each = order->pictures + first,
                                   .count = end - first},
                      .placements = order->placements + first},
            .rows = order->rows + first,
            .slots = HR_MAX(r->model->fixed_batch, end - first),
            .exec = call->exec,
        };
    }
    return count;
}

hr_status hr_model_run(const hr_model *model, hr_onnx_session *session, const hr_step_call *call,
                       hr_take_pass *take, void *context, hr_error *error)
{
    size_t rows = call->wanted_rows;
    ordering order = {HR_NEW(size_t, rows), HR_NEW(hr_picture, rows), HR_NEW(hr_placement, rows)};
    runner r = {model, session, take, context, HR_NEW(pass, rows)};
    hr_status status = order_by_size(model, call, &order, error);
    if (status == HR_OK)
        status = run_passes(r, cut_into_passes(&r, call, &order), &call->exec, error);
    free(r.passes);
    free(order.placements);
    free(order.pictures);
    free(order.rows);
    return status;
}
