/* Running a model over the pictures of a step's call. On the CPU each picture has a pass and a
 * thread to itself, unless the model fixes its batch; on a GPU, those of one size share a pass.
 * No picture is ever padded to another's size. */
#pragma once

#include "image/model/feed.h"
#include "job/step.h"

typedef struct {
    hr_model_batch batch;
    const size_t *rows; /* of the call's table, one for each picture */
    size_t slots;       /* the batch that the model saw; those past the pictures are blank */
    const hr_onnx_tensor *outputs; /* the graph's, where `exec` runs */
    hr_exec exec;
} hr_model_pass;

/* Several threads may be in it at once, with different rows. */
typedef hr_status hr_take_pass(void *context, const hr_model_pass *pass, hr_error *error);

/* Gives `take` each wanted row once. */
hr_status hr_model_run(const hr_model *model, hr_onnx_session *session, const hr_step_call *call,
                       hr_take_pass *take, void *context, hr_error *error);
