#include "image/model/feed.h"

#include <stdlib.h>
#include <string.h>

#include "formats/convert.h"
#include "kernels/boxes/mask.h"

hr_covered hr_covered_part(hr_placement placement)
{
    int64_t bottom = (int64_t)placement.top + placement.resized_height;
    int64_t right = (int64_t)placement.left + placement.resized_width;
    return (hr_covered){HR_MAX(placement.top, 0), HR_MAX(placement.left, 0),
                        HR_MIN(bottom, placement.height), HR_MIN(right, placement.width)};
}

hr_extent hr_size_told(hr_picture picture, hr_placement placement)
{
    bool fills = placement.top == 0 && placement.left == 0 &&
                 placement.resized_height == placement.height &&
                 placement.resized_width == placement.width;
    return fills ? (hr_extent){picture.height, picture.width}
                 : (hr_extent){placement.height, placement.width};
}

static size_t bytes_of(const hr_onnx_tensor *tensor)
{
    return hr_onnx_values(&tensor->shape) * hr_type_size(tensor->type);
}

/* The input's shape, with `open` for the lengths that it leaves open. */
static hr_status allocate(const hr_model *model, int input, const int64_t *open, hr_feed *feed,
                          hr_error *error)
{
    const hr_onnx_port *port = &model->graph.inputs.items[input];
    hr_onnx_tensor *tensor = &feed->tensors[input];
    *tensor = (hr_onnx_tensor){.type = port->type, .shape = port->shape};
    for (int axis = 0; axis < port->shape.axes; axis++)
        if (port->shape.lengths[axis] == HR_ANY_LENGTH)
            tensor->shape.lengths[axis] = open[axis];
    if (feed->stream)
        return hr_device_alloc(feed->stream, bytes_of(tensor), &tensor->values, error);
    tensor->values = hr_alloc_data(bytes_of(tensor), 1, error);
    return tensor->values ? HR_OK : HR_NO_MEMORY;
}

static hr_status add_pixels(const hr_model *model, const hr_exec *exec, const hr_model_batch *batch,
                            int64_t slots, hr_feed *feed, hr_error *error)
{
    int64_t height = batch->placements->height, width = batch->placements->width;
    const int64_t first[HR_MOST_AXES] = {slots, 3, height, width};
    const int64_t last[HR_MOST_AXES] = {slots, height, width, 3};
    HR_TRY(allocate(model, model->pixels, model->channels_last ? last : first, feed, error));
    const hr_onnx_tensor *tensor = &feed->tensors[model->pixels];
    size_t used = bytes_of(tensor) / slots * batch->pictures.count, rest = bytes_of(tensor) - used;
    if (!exec->stream)
        memset((char *)tensor->values + used, 0, rest);
    else if (rest > 0)
        HR_TRY(hr_device_fill(exec->stream, (char *)tensor->values + used, 0, rest, error));
    return hr_preprocess(exec, &model->recipe.format, batch->pictures, batch->placements,
                         tensor->values, NULL, error);
}

/* Some exports fix the mask at a size of its own, and resize it within. */
static hr_status add_mask(const hr_model *model, const hr_exec *exec, const hr_model_batch *batch,
                          int64_t slots, hr_feed *feed, hr_error *error)
{
    uint64_t height = batch->placements->height, width = batch->placements->width;
    HR_TRY(
        allocate(model, model->mask, (int64_t[HR_MOST_AXES]){slots, height, width}, feed, error));
    const hr_onnx_tensor *tensor = &feed->tensors[model->mask];
    uint64_t rows = tensor->shape.lengths[1], columns = tensor->shape.lengths[2];
    for (size_t slot = 0; slot < (size_t)slots; slot++) {
        hr_covered part =
            hr_covered_part(batch->placements[slot < batch->pictures.count ? slot : 0]);
        hr_box_mask mask = {.height = rows,
                            .width = columns,
                            .top = part.top * rows / height,
                            .left = part.left * columns / width,
                            .bottom = HR_DIVIDE_UP(part.bottom * rows, height),
                            .right = HR_DIVIDE_UP(part.right * columns, width),
                            .type = tensor->type};
        HR_TRY(hr_fill_box_mask(exec, &mask,
                                (char *)tensor->values + slot * (bytes_of(tensor) / slots), error));
    }
    return HR_OK;
}

static hr_status add_sizes(const hr_model *model, const hr_model_batch *batch, int64_t slots,
                           hr_feed *feed, hr_error *error)
{
    HR_TRY(allocate(model, model->source_size, (int64_t[HR_MOST_AXES]){slots, 2}, feed, error));
    const hr_onnx_tensor *tensor = &feed->tensors[model->source_size];
    char *values = feed->stream ? hr_alloc(bytes_of(tensor), 1) : tensor->values;
    for (size_t slot = 0; slot < (size_t)slots; slot++) {
        size_t i = slot < batch->pictures.count ? slot : 0;
        hr_extent size = hr_size_told(batch->pictures.each[i], batch->placements[i]);
        hr_convert((uint32_t[]){size.width, size.height}, HR_U32, 2,
                   values + slot * 2 * hr_type_size(tensor->type), tensor->type);
    }
    if (!feed->stream)
        return HR_OK;
    hr_status status = hr_upload(feed->stream, tensor->values, values, bytes_of(tensor), error);
    free(values);
    return status;
}

hr_status hr_feed_make(const hr_model *model, const hr_exec *exec, const hr_model_batch *batch,
                       hr_feed *feed, hr_error *error)
{
    *feed = (hr_feed){.stream = exec->stream};
    int64_t slots = (int64_t)HR_MAX(HR_MAX(model->fixed_batch, 1), batch->pictures.count);
    HR_TRY(add_pixels(model, exec, batch, slots, feed, error));
    if (model->mask >= 0)
        HR_TRY(add_mask(model, exec, batch, slots, feed, error));
    return model->source_size >= 0 ? add_sizes(model, batch, slots, feed, error) : HR_OK;
}

hr_status hr_feed_make_blank(const hr_model *model, hr_extent size, size_t count, hr_feed *feed,
                             hr_error *error)
{
    *feed = (hr_feed){0};
    hr_placement placement;
    HR_TRY(hr_place_picture(&model->recipe, size.height, size.width, &placement, error));
    hr_pictures grey = {0};
    HR_TRY(hr_pictures_add(&grey, size.height, size.width, error));
    hr_picture picture = grey.list.items[0];
    memset(grey.pixels + picture.offset, 128, hr_picture_bytes(picture));
    hr_picture *each = HR_NEW(hr_picture, count);
    hr_placement *placements = HR_NEW(hr_placement, count);
    for (size_t i = 0; i < count; i++) {
        each[i] = picture;
        placements[i] = placement;
    }
    hr_model_batch batch = {{.pixels = grey.pixels, .each = each, .count = count}, placements};
    hr_status status = hr_feed_make(model, &(hr_exec){.isa = hr_best_isa()}, &batch, feed, error);
    free(placements);
    free(each);
    hr_pictures_free(&grey);
    return status;
}

hr_status hr_feed_to_host(hr_feed *feed, hr_error *error)
{
    hr_feed copy = {0};
    hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < HR_MOST_MODEL_INPUTS && feed->tensors[i].values;
         i++) {
        const hr_onnx_tensor *tensor = &feed->tensors[i];
        copy.tensors[i] = *tensor;
        void *values = copy.tensors[i].values = hr_alloc_data(bytes_of(tensor), 1, error);
        status = values ? hr_download(feed->stream, values, tensor->values, bytes_of(tensor), error)
                        : HR_NO_MEMORY;
    }
    hr_feed_free(feed);
    *feed = copy;
    return status;
}

void hr_feed_free(hr_feed *feed)
{
    for (size_t i = 0; i < HR_MOST_MODEL_INPUTS; i++) {
        if (feed->stream)
            hr_device_free(feed->stream, feed->tensors[i].values);
        else
            free(feed->tensors[i].values);
    }
    *feed = (hr_feed){0};
}
