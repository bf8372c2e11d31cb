/* A worker's tasks on recordings. */
#pragma once

#include "job/sequence_source.h"
#include "run/work/worker_state.h"

void hr_cut_recording(hr_task *task);
void hr_decode_body(hr_task *task);
void hr_decode_seam(hr_task *task);
void hr_finish_recordings(hr_task *task);

hr_sequence_call hr_sequence_call_for(const hr_task *task);

/* orders.c, on the worker's own thread. */

void hr_begin_recording_task(hr_worker *worker, hr_task *task);
void hr_pass_frame(hr_worker *worker, hr_cursor *message);

/* Keeps the frames that a finished body leaves for its seams. */
void hr_keep_frames(hr_worker *worker, hr_task *task);

/* Whether the arrival was the frame that this task awaited. */
bool hr_take_frame(hr_worker *worker, hr_task *task, hr_arrival *arrival);

void hr_clear_frames(hr_worker *worker);
