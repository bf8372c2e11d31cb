/* The morphological filter (Pingel, Clarke and McBride's SMRF). A cell is an object if an opening
 * lowers it by more than the last, smaller one did, beyond what a slope would explain. Windows are
 * octagons: a square and a cross in turn. */
#pragma once

#include "kernels/ground/sheet.h"

HR_INLINE float hr_least_around(const float *at, ptrdiff_t width, bool with_corners)
{
    float least =
        hr_lesser(hr_lesser(hr_lesser(at[-1], at[1]), hr_lesser(at[-width], at[width])), at[0]);
    if (!with_corners)
        return least;
    return hr_lesser(least, hr_lesser(hr_lesser(at[-width - 1], at[-width + 1]),
                                      hr_lesser(at[width - 1], at[width + 1])));
}

/* A dilation is the erosion of the negative. Windows centred where there are no points take no part
 * in it, or a roof at the survey's edge would hold itself up. `before` is the surface. */
HR_INLINE void hr_negate_eroded(const hr_sheet *sheet, ptrdiff_t at)
{
    float negative = -sheet->from[at];
    sheet->to[at] = sheet->before[at] < HR_NO_LEVEL ? negative : HR_NO_LEVEL;
}

/* `from` is the negative of this opening; `to` holds the last one, and then this. */
HR_INLINE void hr_mark_object(const hr_sheet *sheet, ptrdiff_t at)
{
    float opened = -sheet->from[at];
    sheet->is_ground[at] &= sheet->to[at] - opened <= sheet->limit;
    sheet->to[at] = opened;
}
