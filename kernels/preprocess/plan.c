#include "kernels/preprocess/plan.h"

#include <stdlib.h>
#include <string.h>

/* How far back to look for an axis with the same table. */
enum { RECENT_AXES = 64 };

static uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Rounds to nearest, ties to even. No value here is NaN. */
static uint32_t bits_of_half(float value)
{
    uint32_t sign = bits_of_float(value) >> 31 << 15;
    if (fabsf(value) >= 65520)
        return sign | 0x7c00;
    int exponent = HR_MAX(ilogbf(value), -14);
    return sign | (uint32_t)(((exponent + 14) << 10) + lrintf(ldexpf(fabsf(value), 10 - exponent)));
}

static hr_split_scale split_scale(double scale)
{
    int exponent = 0;
    double high = trunc(ldexp(frexp(scale, &exponent), 16));
    high = ldexp(high, exponent - 16);
    return (hr_split_scale){(float)high, (float)(scale - high)};
}

static void tabulate_values(hr_preprocess_plan *plan)
{
    const hr_tensor_format *format = plan->format;
    for (int channel = 0; channel < 3; channel++) {
        uint32_t *bits = plan->values.bits[channel];
        for (uint32_t level = 0; level < HR_LEVELS; level++) {
            float scaled = (float)level * plan->scale.high + (float)level * plan->scale.low;
            float value = (scaled - format->mean[channel]) / format->deviation[channel];
            bits[level] = format->type == HR_U8    ? level
                          : format->type == HR_F16 ? bits_of_half(value)
                                                   : bits_of_float(value);
        }
        bits[HR_PADDING] = format->pads_with_zero ? 0 : bits[format->padding_level[channel]];
    }
}

/* Rounding can put one more pixel in a window, at its very edge, where only the box is not 0. */
static uint32_t count_taps(hr_filter filter, uint32_t source, uint32_t resized)
{
    if (filter == HR_FILTER_PLAIN_BILINEAR)
        return 2;
    if (filter == HR_FILTER_NEAREST || source == resized)
        return 1;
    double window = 2 * hr_filter_support(filter) * HR_MAX((double)source / resized, 1.0);
    return HR_MIN((uint32_t)ceil(window) + (filter == HR_FILTER_BOX), source);
}

static hr_axis plan_axis(hr_preprocess_plan *plan, hr_filter filter, uint32_t source,
                         uint32_t resized, int32_t offset, uint32_t output)
{
    int64_t first = HR_MIN(HR_MAX(-(int64_t)offset, 0), resized);
    int64_t end = HR_MIN((int64_t)output - offset, resized);
    hr_axis axis = {.source = source,
                    .resized = resized,
                    .skipped = (uint32_t)first,
                    .count = (uint32_t)HR_MAX(end - first, 0),
                    .taps = count_taps(filter, source, resized),
                    .filter = filter,
                    .table = plan->table_entries};
    for (size_t back = 1; back <= HR_MIN(plan->axes.count, RECENT_AXES); back++) {
        const hr_axis *earlier = &plan->axes.items[plan->axes.count - back];
        if (memcmp(earlier, &axis, offsetof(hr_axis, table)) == 0)
            return *earlier;
    }
    plan->table_entries += (size_t)axis.count * (axis.taps + 1);
    HR_PUSH(plan->axes, axis);
    return axis;
}

static hr_picture_plan plan_picture(hr_preprocess_plan *plan, hr_picture picture,
                                    const hr_placement *to)
{
    bool keeps_size = picture.height == to->resized_height && picture.width == to->resized_width;
    hr_filter filter = keeps_size ? HR_FILTER_BILINEAR : plan->format->filter;
    hr_picture_plan planned = {.input = picture.offset,
                               .top = HR_MIN((uint32_t)HR_MAX(to->top, 0), to->height),
                               .left = HR_MIN((uint32_t)HR_MAX(to->left, 0), to->width),
                               .height = to->height,
                               .width = to->width};
    planned.along = plan_axis(plan, filter, picture.width, to->resized_width, to->left, to->width);
    planned.down = plan_axis(plan, filter, picture.height, to->resized_height, to->top, to->height);
    if (planned.along.count == 0 || planned.down.count == 0)
        planned.along.count = planned.down.count = 0;
    return planned;
}

void hr_plan_preprocessing(const hr_tensor_format *format, hr_picture_view pictures,
                           const hr_placement *placements, hr_preprocess_plan *plan)
{
    *plan = (hr_preprocess_plan){.format = format,
                                 .scale = split_scale(format->scale),
                                 .pictures = HR_NEW(hr_picture_plan, pictures.count),
                                 .count = pictures.count};
    tabulate_values(plan);
    uint64_t output = 0;
    for (size_t i = 0; i < pictures.count; i++) {
        plan->pictures[i] = plan_picture(plan, pictures.each[i], &placements[i]);
        plan->pictures[i].output = output;
        output += hr_placement_pixels(placements[i]);
    }
}

void hr_preprocess_plan_free(hr_preprocess_plan *plan)
{
    free(plan->pictures);
    free(plan->axes.items);
}

/* Pillow adds up the steps, and the rounding that this gathers decides the ties. */
static void choose_nearest(const hr_axis *axis, int32_t *table)
{
    double step = (double)axis->source / axis->resized;
    double place = step / 2;
    for (uint32_t i = 0; i < axis->skipped; i++)
        place += step;
    for (uint32_t i = 0; i < axis->count; i++) {
        table[i] = (int32_t)hr_clamp_tap((int32_t)place, axis->source);
        table[axis->count + i] = 1 << HR_WEIGHT_BITS;
        place += step;
    }
}

int32_t *hr_weigh_axes(const hr_preprocess_plan *plan, hr_error *error)
{
    int32_t *tables = hr_alloc_data(plan->table_entries, sizeof *tables, error);
    for (size_t a = 0; tables && a < plan->axes.count; a++) {
        const hr_axis axis = plan->axes.items[a];
        if (axis.filter == HR_FILTER_NEAREST)
            choose_nearest(&axis, tables + axis.table);
        else
            for (uint32_t i = 0; i < axis.count; i++)
                hr_weigh(&axis, i, tables + axis.table);
    }
    return tables;
}
