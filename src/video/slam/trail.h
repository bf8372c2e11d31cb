/* A whole recording's frames, and the landmarks that their observations are of. */
#pragma once

#include "video/slam/bundle.h"
#include "video/slam/gap.h"

enum { HR_NO_PIECE = -1 };
#define HR_NO_LANDMARK UINT32_MAX

typedef struct {
    size_t first, count;                /* of its sightings */
    const hr_observation *observations; /* its own, as they were stored */
    size_t reference;                   /* its own row if it was tracked from none */
    const hr_descriptor *descriptors;   /* NULL unless it is a keyframe */
    size_t own_count;            /* of sightings, and of those descriptors; a bridge adds others */
    const hr_snapshot *snapshot; /* NULL unless it is a keyframe */

    int32_t piece;
    uint32_t unit; /* counts the times that the piece's unit of length has had to be guessed */
    /* Nodes are the frames that bundles adjust. Any other rides on the node before it. */
    size_t node;
    hr_rigid pose;  /* to the camera, from the world for a node, and else from its node */
    bool is_unsure; /* it has moved, but only its turning is known */
} hr_trail_frame;

/* Kept small, as an hour has millions. See hr_point. */
typedef struct {
    float origin[3], direction[3], nearness, spread;
    uint32_t row;  /* of the node that placed it */
    uint32_t slot; /* in the bundle that is being gathered */
    uint16_t views;
    bool is_bad;    /* it has moved, or its feature has slipped; a stereo node places it anew */
    bool was_bad;   /* before it was last placed */
    bool is_proven; /* a later frame has found it where it was placed */
} hr_landmark;

typedef struct {
    hr_optics optics;
    size_t frame_count, landmark_count;
    hr_trail_frame *frames;
    hr_sighting *sightings;
    uint32_t *landmark_of; /* for each sighting; none for a feature that was seen only once */
    hr_landmark *landmarks;
} hr_trail;

/* No frame has a piece yet. It needs freeing even on failure. */
hr_status hr_trail_make(const hr_stored_tracks *stored, const hr_bridges *bridges, double baseline,
                        hr_trail *trail, hr_error *error);
void hr_trail_free(hr_trail *trail);

/* For the first frame of a piece: what it sees is placed nowhere from now on. Earlier frames keep
 * what they had placed, as copies. Pointers to landmarks lapse. */
void hr_renew_landmarks(hr_trail *trail, size_t row);

/* From its piece's world to the camera. */
hr_rigid hr_trail_pose(const hr_trail *trail, size_t row);

/* The sighting's landmark if it has been placed and is not bad, or NULL. */
hr_landmark *hr_landmark_at(const hr_trail *trail, size_t sighting);

/* The frame's sightings that have such a landmark. */
size_t hr_count_in_view(const hr_trail *trail, size_t row);

hr_point hr_point_of(const hr_landmark *landmark);
void hr_set_point(hr_landmark *landmark, const hr_point *point);

/* On the ray of a sighting, at its depth if it has one. */
hr_point hr_point_along(const hr_rigid *pose, hr_sighting seen);

/* Those rows' poses, and the landmarks that two of them see, one of which is not among the first
 * `fixed`. The caller sets the points' beliefs, and frees them. */
hr_bundle hr_gather_bundle(const hr_trail *trail, const size_t *rows, int views, int fixed);

/* The value that so many percent are below; 0 if there are none. It sorts them. */
double hr_percentile(double *values, size_t count, size_t percent);
