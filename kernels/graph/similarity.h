/* Rigid motions with a change of scale, in arithmetic that gives the same bits everywhere. */
#pragma once

#include "kernels/slam/rigid.h"

/* Takes p to scale × rotation × p + shift. */
typedef struct {
    hr_rigid motion;
    double scale;
} hr_similarity;

/* A small change of a similarity, in its own frame: shift, turn in radians, and the logarithm of
 * the scale. A rigid change has only the first six. */
enum { HR_RIGID_FREEDOMS = 6, HR_FREEDOMS = 7 };
typedef struct {
    double at[HR_FREEDOMS][HR_FREEDOMS];
} hr_freedom_matrix;

/* Of unit length, with w ≥ 0. */
typedef struct {
    hr_vector axis;
    double w;
} hr_quaternion;

hr_quaternion hr_quaternion_of(const hr_rigid *motion);

/* Twice the sine of half the angle: nearly the angle up to 60 degrees, and 2 for half a circle. */
double hr_chord_of(const hr_rigid *motion);

/* `first`, and then `second`. */
hr_similarity hr_similarity_composed(const hr_similarity *second, const hr_similarity *first);
hr_similarity hr_similarity_inverted(const hr_similarity *similarity);

/* The pose `to`, as the pose `from` sees it. */
hr_similarity hr_similarity_between(const hr_similarity *from, const hr_similarity *to);

/* The similarity after the exponential of `change`. */
hr_similarity hr_similarity_changed(const hr_similarity *similarity,
                                    const double change[HR_FREEDOMS]);

/* Takes a change in the similarity's own frame to the same change in the frame outside it. */
hr_freedom_matrix hr_similarity_adjoint(const hr_similarity *similarity);
