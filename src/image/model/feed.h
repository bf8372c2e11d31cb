/* The inputs of one pass of a model. */
#pragma once

#include "formats/onnx/session.h"
#include "image/model/model.h"

/* Pictures whose placements are of one size. */
typedef struct {
    hr_picture_view pictures;
    const hr_placement *placements;
} hr_model_batch;

enum { HR_MOST_MODEL_INPUTS = 3 };

typedef struct {
    hr_onnx_tensor tensors[HR_MOST_MODEL_INPUTS]; /* in the graph's order */
    hr_stream *stream;                            /* set while they are on the device */
} hr_feed;

/* Makes the inputs where `exec` runs, with blank pictures to fill a fixed batch. Free the feed even
 * if this fails. */
hr_status hr_feed_make(const hr_model *model, const hr_exec *exec, const hr_model_batch *batch,
                       hr_feed *feed, hr_error *error);

/* On the host, as if for `count` grey pictures of that size. */
hr_status hr_feed_make_blank(const hr_model *model, hr_extent size, size_t count, hr_feed *feed,
                             hr_error *error);

hr_status hr_feed_to_host(hr_feed *feed, hr_error *error);
void hr_feed_free(hr_feed *feed);

/* The size that a model with `source_size` is told, and so scales its boxes to: the source's if
 * that fills the input, else the input's. */
hr_extent hr_size_told(hr_picture picture, hr_placement placement);

/* The part of an input that its picture covers. */
typedef struct {
    uint32_t top, left, bottom, right;
} hr_covered;
hr_covered hr_covered_part(hr_placement placement);
