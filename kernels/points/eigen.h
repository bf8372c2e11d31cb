/* Eigenvalues and vectors of a symmetric 3×3 matrix, without branches and with + − × ÷ and sqrt in
 * a fixed order, so that every processor gives the same bits.
 *
 * Closed forms lose half their digits near a double root, which is where planes and lines lie. So
 * only the eigenvalue that stands farthest from the other two is taken from the cubic; it and its
 * vector are always well conditioned. The others come from the 2×2 matrix across that vector. The
 * error stays near 1e-15 of the largest eigenvalue.
 *
 * The stages are apart so that a CPU can overlap one stage of several matrices. */
#pragma once

#include "kernels/points/real.h"

typedef struct {
    hr_real xx, yy, zz, xy, yz, zx;
} hr_symmetric;

/* Values descend. The vectors are of unit length and either sign; the middle one is their cross
 * product. */
typedef struct {
    hr_real values[3];
    hr_triple major, minor;
} hr_eigen;

HR_INLINE hr_triple hr_applied(const hr_symmetric *m, hr_triple v)
{
    return hr_triple_of(m->xx * v.x + m->xy * v.y + m->zx * v.z,
                        m->xy * v.x + m->yy * v.y + m->yz * v.z,
                        m->zx * v.x + m->yz * v.y + m->zz * v.z);
}

/* Shifted and scaled so that its eigenvalues solve t³ − 3t = determinant, which is within ±2. A
 * multiple of the identity gives zeros. */
HR_INLINE hr_symmetric hr_standardised(const hr_symmetric *m)
{
    hr_real a = m->xx - m->yy, b = m->yy - m->zz, c = m->zz - m->xx;
    hr_symmetric s = {a - c, b - a, c - b, 3.0 * m->xy, 3.0 * m->yz, 3.0 * m->zx};
    hr_real squares =
        (s.xx * s.xx + s.yy * s.yy + s.zz * s.zz) + 2.0 * (s.xy * s.xy + s.yz * s.yz + s.zx * s.zx);
    hr_real scale = hr_root(6.0 / hr_choose(squares > 0.0, squares, hr_constant(1)));
    hr_symmetric scaled = {s.xx * scale, s.yy * scale, s.zz * scale,
                           s.xy * scale, s.yz * scale, s.zx * scale};
    return scaled;
}

/* The eigenvalue of a standardised matrix that has the greatest magnitude, from √3 to 2. */
HR_INLINE hr_real hr_outer_value(const hr_symmetric *s)
{
    hr_real determinant = s->xx * (s->yy * s->zz - s->yz * s->yz) +
                          s->xy * (s->yz * s->zx - s->xy * s->zz) +
                          s->zx * (s->xy * s->yz - s->yy * s->zx);
    hr_real d = hr_magnitude(determinant);
    /* A fit within 1e-4, and each of Newton's steps doubles the digits. */
    hr_real t = (1.7321327 + 0.1653304 * d) + (d * d) * (-0.0203456 + 0.0023299 * d);
    for (int step = 0; step < 2; step++)
        t = (2.0 * t * (t * t) + d) / (3.0 * (t * t) - 3.0);
    return hr_sign(determinant) * t;
}

/* Every column of the adjugate of s − value·I is a multiple of it; the longest is taken. */
HR_INLINE hr_triple hr_outer_vector(const hr_symmetric *s, hr_real value)
{
    hr_real xx = s->xx - value, yy = s->yy - value, zz = s->zz - value;
    hr_symmetric adjugate = {yy * zz - s->yz * s->yz,    zz * xx - s->zx * s->zx,
                             xx * yy - s->xy * s->xy,    s->yz * s->zx - s->xy * zz,
                             s->zx * s->xy - s->yz * xx, s->xy * s->yz - s->zx * yy};
    hr_triple column = hr_choose_triple(adjugate.xx > adjugate.yy,
                                        hr_triple_of(adjugate.xx, adjugate.xy, adjugate.zx),
                                        hr_triple_of(adjugate.xy, adjugate.yy, adjugate.yz));
    column = hr_choose_triple(hr_greater(adjugate.xx, adjugate.yy) > adjugate.zz, column,
                              hr_triple_of(adjugate.zx, adjugate.yz, adjugate.zz));
    hr_real length = hr_root(hr_dot(column, column));
    return hr_triple_of(column.x / length, column.y / length, column.z / length);
}

/* The matrix seen along an eigenvector `w`, in the orthonormal basis (u, v, w). */
typedef struct {
    hr_triple u, v, w;
    hr_real uu, uv, vv, ww;
} hr_deflated;

HR_INLINE hr_deflated hr_deflate(const hr_symmetric *m, hr_triple w)
{
    /* u and v are where the reflection that takes z to ∓w takes x and y. */
    hr_real sign = hr_sign(w.z);
    hr_real bend = 1.0 / (1.0 + sign * w.z);
    hr_real shear = -(w.x * w.y * bend);
    hr_deflated d;
    d.u = hr_triple_of(1.0 - w.x * w.x * bend, shear, -(sign * w.x));
    d.v = hr_triple_of(shear, 1.0 - w.y * w.y * bend, -(sign * w.y));
    d.w = w;
    hr_triple along_u = hr_applied(m, d.u);
    d.uu = hr_dot(d.u, along_u);
    d.uv = hr_dot(d.v, along_u);
    d.vv = hr_dot(d.v, hr_applied(m, d.v));
    d.ww = hr_dot(w, hr_applied(m, w));
    return d;
}

HR_INLINE hr_eigen hr_diagonalise(const hr_deflated *d)
{
    hr_real mean = 0.5 * (d->uu + d->vv), half_gap = 0.5 * (d->uu - d->vv);
    hr_real spread = hr_root(half_gap * half_gap + d->uv * d->uv);
    hr_real upper = mean + spread, lower = mean - spread;

    /* The upper vector is (c, s) in (u, v), written so that nothing cancels. */
    hr_real lead = hr_choose(spread > 0.0, hr_magnitude(half_gap) + spread, hr_constant(1));
    hr_real length = hr_root(lead * lead + d->uv * d->uv);
    hr_real c = hr_choose(half_gap < 0.0, d->uv, lead) / length;
    hr_real s = hr_choose(half_gap < 0.0, lead, d->uv) / length;
    hr_triple upper_vector = hr_added(hr_scaled(d->u, c), hr_scaled(d->v, s));
    hr_triple lower_vector = hr_added(hr_scaled(d->v, c), hr_scaled(d->u, -s));

    hr_condition w_is_major = d->ww > mean;
    hr_eigen eigen;
    eigen.values[0] = hr_greater(d->ww, upper);
    eigen.values[1] = hr_greater(hr_lesser(d->ww, upper), lower);
    eigen.values[2] = hr_lesser(d->ww, lower);
    eigen.major = hr_choose_triple(w_is_major, d->w, upper_vector);
    eigen.minor = hr_choose_triple(w_is_major, lower_vector, d->w);
    return eigen;
}

HR_INLINE hr_eigen hr_solve_eigen(const hr_symmetric *m)
{
    hr_symmetric standard = hr_standardised(m);
    hr_deflated deflated = hr_deflate(m, hr_outer_vector(&standard, hr_outer_value(&standard)));
    return hr_diagonalise(&deflated);
}
