/* The latest nodes of the piece in hand, and what they know of the landmarks. */
#pragma once

#include "video/slam/trail.h"

/* With fewer landmarks of known depth in view, a camera cannot be located. */
enum { HR_FEWEST_MAPPED = 12 };

typedef struct {
    hr_exec exec;
    hr_trail *trail;
    HR_LIST(size_t) nodes; /* rows; the last HR_MOST_VIEWS are adjusted together */
    double typical;        /* nearness of what is in view */
    bool has_had_map;
} hr_window;

static inline size_t hr_last_node(const hr_window *window)
{
    return window->nodes.items[window->nodes.count - 1];
}

/* Whether its depth is known well enough to measure a shift of the camera by. */
static inline bool hr_is_mapped(const hr_window *window, double spread)
{
    return spread < 0.5 * window->typical;
}

typedef struct {
    hr_rigid pose;
    size_t seen;   /* landmarks that fit the pose */
    size_t mapped; /* those of them whose depth is known */
    bool is_sound;
} hr_location_fix;

/* Whether so much in view is known to move that untried landmarks cannot be trusted. */
bool hr_is_much_moving(const hr_trail *trail, const hr_trail_frame *frame);

/* With `tries_landmarks`, a sound fix marks each landmark in view as proven or bad. */
hr_status hr_locate(const hr_window *window, size_t row, hr_rigid guess, bool tries_landmarks,
                    hr_location_fix *fix, hr_error *error);

/* Gives a frame that is no node its pose, and the node that it rides on. */
void hr_ride(hr_trail *trail, size_t row, size_t node, const hr_rigid *pose);

/* Also places the landmarks that it is the first node to see. */
void hr_add_node(hr_window *window, size_t row, const hr_rigid *pose);

/* Adjusts the latest nodes and their landmarks, and then locates anew the frames after `since`. */
hr_status hr_adjust_window(hr_window *window, size_t since, hr_error *error);
