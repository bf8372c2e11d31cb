#include "kernels/graph/similarity.h"

#include "base/memory.h"

hr_quaternion hr_quaternion_of(const hr_rigid *motion)
{
    const hr_vector *r = motion->rotation;
    /* Four times the products of x, y, z and w. Its row with the largest square is the safest. */
    const double products[4][4] = {
        {1 + r[0].x - r[1].y - r[2].z, r[0].y + r[1].x, r[0].z + r[2].x, r[2].y - r[1].z},
        {r[0].y + r[1].x, 1 - r[0].x + r[1].y - r[2].z, r[1].z + r[2].y, r[0].z - r[2].x},
        {r[0].z + r[2].x, r[1].z + r[2].y, 1 - r[0].x - r[1].y + r[2].z, r[1].x - r[0].y},
        {r[2].y - r[1].z, r[0].z - r[2].x, r[1].x - r[0].y, 1 + r[0].x + r[1].y + r[2].z}};
    int best = 3;
    for (int i = 0; i < 3; i++)
        best = products[i][i] > products[best][best] ? i : best;
    const double *q = products[best];
    double length = sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]);
    length = q[3] < 0 ? -length : length;
    return (hr_quaternion){{q[0] / length, q[1] / length, q[2] / length}, q[3] / length};
}

double hr_chord_of(const hr_rigid *motion)
{
    const hr_vector *r = motion->rotation;
    return sqrt(HR_MAX(0, 3 - r[0].x - r[1].y - r[2].z));
}

hr_similarity hr_similarity_composed(const hr_similarity *second, const hr_similarity *first)
{
    hr_rigid scaled = first->motion;
    scaled.shift = hr_times(scaled.shift, second->scale);
    return (hr_similarity){hr_composed(&second->motion, &scaled), second->scale * first->scale};
}

hr_similarity hr_similarity_inverted(const hr_similarity *similarity)
{
    hr_similarity back = {hr_inverted(&similarity->motion), 1 / similarity->scale};
    back.motion.shift = hr_times(back.motion.shift, back.scale);
    return back;
}

hr_similarity hr_similarity_between(const hr_similarity *from, const hr_similarity *to)
{
    hr_similarity back = hr_similarity_inverted(from);
    return hr_similarity_composed(&back, to);
}

/* By scaling and squaring. Only the true exponential moves two poses that get the same change in
 * the world as one body, and a long chain of them needs that to swing round in a few steps. */
hr_similarity hr_similarity_changed(const hr_similarity *similarity,
                                    const double change[HR_FREEDOMS])
{
    double largest = 0, part = 1;
    for (int i = 3; i < HR_FREEDOMS; i++)
        largest = HR_MAX(largest, fabs(change[i]));
    int squarings = 0;
    for (; largest * part > 1e-3 && squarings < 40; squarings++)
        part /= 2;
    hr_vector turn = hr_times(hr_vector_of(change[3], change[4], change[5]), part / 2);
    hr_similarity half = {hr_motion_by(turn, hr_vector_of(0, 0, 0)),
                          (4 + change[6] * part) / (4 - change[6] * part)};
    hr_similarity shifted = half;
    shifted.motion.shift = hr_times(hr_vector_of(change[0], change[1], change[2]), part);
    hr_similarity step = hr_similarity_composed(&half, &shifted);
    for (int i = 0; i < squarings; i++)
        step = hr_similarity_composed(&step, &step);
    hr_similarity changed = hr_similarity_composed(similarity, &step);
    changed.motion = hr_straightened(changed.motion);
    return changed;
}

static void set_column(hr_freedom_matrix *matrix, int row, int column, hr_vector values)
{
    matrix->at[row][column] = values.x;
    matrix->at[row + 1][column] = values.y;
    matrix->at[row + 2][column] = values.z;
}

hr_freedom_matrix hr_similarity_adjoint(const hr_similarity *similarity)
{
    hr_freedom_matrix adjoint = {0};
    const hr_rigid *motion = &similarity->motion;
    for (int i = 0; i < 3; i++) {
        hr_vector axis = hr_rotated(motion, hr_vector_of(i == 0, i == 1, i == 2));
        set_column(&adjoint, 0, i, hr_times(axis, similarity->scale));
        set_column(&adjoint, 0, 3 + i, hr_cross(motion->shift, axis));
        set_column(&adjoint, 3, 3 + i, axis);
    }
    set_column(&adjoint, 0, 6, hr_times(motion->shift, -1));
    adjoint.at[6][6] = 1;
    return adjoint;
}
