#include "run/work/states.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    const hr_step *step;
    const void *options; /* which a stage shares with its copies */
    void *state;
    hr_status status;
    hr_error error;
} opened_stage;

struct hr_stage_states {
    hr_device *device;
    pthread_mutex_t lock;
    HR_LIST(opened_stage) opened;
};

hr_stage_states *hr_stage_states_create(hr_device *device)
{
    hr_stage_states *states = HR_NEW(hr_stage_states, 1);
    states->device = device;
    pthread_mutex_init(&states->lock, NULL);
    return states;
}

void hr_stage_states_destroy(hr_stage_states *states)
{
    for (size_t i = 0; i < states->opened.count; i++) {
        const opened_stage *one = &states->opened.items[i];
        if (one->state && one->step->close)
            one->step->close(one->state);
    }
    pthread_mutex_destroy(&states->lock);
    free(states->opened.items);
    free(states);
}

static const opened_stage *open_once(hr_stage_states *states, const hr_stage *stage)
{
    for (size_t i = 0; i < states->opened.count; i++)
        if (states->opened.items[i].options == stage->options)
            return &states->opened.items[i];
    opened_stage one = {.step = stage->step, .options = stage->options};
    const void *work = hr_thread_work();
    hr_set_thread_work(NULL);
    one.status = stage->step->open(stage->options, states->device, &one.state, &one.error);
    hr_set_thread_work(work);
    HR_PUSH(states->opened, one);
    return &states->opened.items[states->opened.count - 1];
}

hr_status hr_stage_state(hr_stage_states *states, const hr_stage *stage, void **state,
                         hr_error *error)
{
    *state = NULL;
    if (!stage->step->open)
        return HR_OK;
    pthread_mutex_lock(&states->lock);
    const opened_stage *one = open_once(states, stage);
    hr_status status =
        one->status == HR_OK || hr_stops_the_run(one->status) ? one->status : HR_STEP_UNUSABLE;
    if (status == HR_OK)
        *state = one->state;
    else
        *error = one->error;
    pthread_mutex_unlock(&states->lock);
    return status;
}
