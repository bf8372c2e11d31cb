/* The work on one feature is written for a team: a warp on the device, and on the CPU one thread
 * whose loops become vectors. Members share out pixels and total them in integers, so the bits are
 * the same. All members make the same decisions. */
#pragma once

#include <string.h>

#include "kernels/slam/features.h"
#include "kernels/slam/pixels.h"

#ifdef __cplusplus
#define HR_TEAM_INLINE static __device__ __forceinline__
#define HR_TEAM_SIZE 32
#define HR_MEMBER_LANES 1
#define HR_MEMBER ((int32_t)(threadIdx.x % HR_TEAM_SIZE))
#define HR_TEAM_TOTAL(value) hr_warp_total(value)
#define HR_TEAM_LEAST(value) hr_warp_least(value)
#else
#define HR_TEAM_INLINE HR_INLINE
#define HR_TEAM_SIZE 1
#define HR_MEMBER_LANES 16 /* items that it does as quickly as one */
#define HR_MEMBER 0
#define HR_TEAM_TOTAL(value) (value)
#define HR_TEAM_LEAST(value) (value)
#endif

/* A member's `own`-th item. */
#define HR_TEAM_ITEM(own) ((own)*HR_TEAM_SIZE + HR_MEMBER)

typedef enum { HR_DESCRIBE, HR_CUT_LOOK, HR_PURSUE, HR_FIND_DISPARITY } hr_feature_task;

typedef struct {
    hr_feature_task task;
    hr_pyramid pyramid;
    hr_plane right;
    const void *in;
    void *out;
    size_t count, in_bytes, out_bytes; /* the last two for each feature */
} hr_feature_work;

/* `in` and `out` are on the host. */
HR_CUDA_ENTRY hr_status hr_work_on_features_cuda(hr_stream *stream, const hr_feature_work *work,
                                                 hr_error *error);

HR_TEAM_INLINE int32_t hr_nearest_pixel(float place)
{
    return (int32_t)(place + 0.5F);
}

/* The edge goes on for ever. */
HR_TEAM_INLINE uint8_t hr_pixel_near(hr_plane plane, int32_t x, int32_t y)
{
    return plane
        .pixels[hr_within(y, 0, plane.height - 1) * plane.width + hr_within(x, 0, plane.width - 1)];
}

HR_TEAM_INLINE hr_spot hr_spot_scaled(hr_spot spot, float factor)
{
    hr_spot scaled = {(spot.x + 0.5F) * factor - 0.5F, (spot.y + 0.5F) * factor - 0.5F};
    return scaled;
}

/* Each of `members` from `member` on writes its share. */
HR_TEAM_INLINE void hr_cut_patch(hr_plane plane, hr_spot spot, int32_t member, int32_t members,
                                 hr_patch *patch)
{
    int32_t x = hr_nearest_pixel(spot.x), y = hr_nearest_pixel(spot.y), half = HR_PATCH_SIDE / 2;
    bool is_inside = HR_MIN(x, y) >= half && HR_MIN(plane.width - x, plane.height - y) > half;
    for (int32_t row = 0; row < HR_PATCH_SIDE; row++) {
        uint8_t *line = patch->pixels + row * HR_PATCH_SIDE;
        if (is_inside && members == 1)
            memcpy(line, plane.pixels + (y - half + row) * plane.width + x - half, HR_PATCH_SIDE);
        else
            for (int32_t column = member; column < HR_PATCH_SIDE; column += members)
                line[column] = hr_pixel_near(plane, x - half + column, y - half + row);
    }
    if (member > 0)
        return;
    patch->anchor.x = spot.x - (float)x;
    patch->anchor.y = spot.y - (float)y;
    for (size_t i = (size_t)HR_PATCH_SIDE * HR_PATCH_SIDE; i < sizeof patch->pixels; i++)
        patch->pixels[i] = 0;
}

HR_TEAM_INLINE void hr_cut_look(const hr_pyramid *pyramid, hr_spot spot, hr_look *look)
{
    for (int level = 0; level < HR_PYRAMID_LEVELS; level++)
        hr_cut_patch(pyramid->levels[level], hr_spot_scaled(spot, 1.0F / (float)(1 << level)),
                     HR_MEMBER, HR_TEAM_SIZE, &look->levels[level]);
}

/* A descriptor compares each of its probes with the next one, and with one further on. */
enum { HR_PROBES = 128, HR_PROBE_REACH = 16, HR_FAR_PROBE = 37 };

/* From the feature, along x (0) or y (1): scattered, and denser in the middle. */
HR_TEAM_INLINE int32_t hr_probe_offset(uint32_t probe, uint32_t axis)
{
    uint32_t bits = (2 * probe + axis + 1) * 0x9e3779b1U;
    bits = (bits ^ bits >> 15) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return (int32_t)((bits >> 16) * (HR_PROBE_REACH + 1) >> 16) -
           (int32_t)((bits & 0xffff) * (HR_PROBE_REACH + 1) >> 16);
}
