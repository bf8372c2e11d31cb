/* The few operations that the classifier is made of, once for the host and once for the device, so
 * that classify.c states the order of work once. Arrays are where `exec` runs. */
#pragma once

#include "kernels/classify/scene.h"
#include "kernels/device/device.h"
#include "kernels/points/exact.h"

typedef enum {
#define PASS(name) HR_PASS_##name,
#define FIT(name, planes) PASS(find_##name)
#include "kernels/classify/passes.def"
} hr_scene_pass;

typedef struct {
    uint64_t *keys;
    uint32_t *rows;
} hr_keyed_rows;

typedef struct {
    hr_status (*allocate)(const hr_exec *exec, size_t bytes, void **memory, hr_error *error);
    void (*release)(const hr_exec *exec, void *memory); /* accepts NULL */
    hr_status (*put)(const hr_exec *exec, void *to, const void *host, size_t bytes,
                     hr_error *error);
    hr_status (*get)(const hr_exec *exec, void *host, const void *from, size_t bytes,
                     hr_error *error);

    hr_status (*pass)(const hr_exec *exec, hr_scene_pass pass, const hr_scene *scene, size_t items,
                      hr_error *error);
    /* Sorts by the lowest `bits` of the keys, and may swap the two sets of arrays. */
    hr_status (*sort)(const hr_exec *exec, hr_keyed_rows *items, hr_keyed_rows *spare, size_t count,
                      int bits, hr_error *error);
    /* Each value becomes the sum up to and including it. */
    hr_status (*accumulate)(const hr_exec *exec, uint32_t *values, size_t count, hr_error *error);
    /* For a tree of centres, no two of them the same. */
    hr_status (*link)(const hr_exec *exec, const hr_tree *tree, hr_links *links, hr_error *error);
} hr_scene_machine;

const hr_scene_machine *hr_scene_host(void);
HR_CUDA_ENTRY const hr_scene_machine *hr_scene_device(void);

HR_INLINE hr_reach hr_link_reach(void)
{
    return hr_reach_of(HR_LINKS + 1, HR_LINK_RADIUS);
}

/* Orders what a search found for a centre, of which the first is itself. */
HR_INLINE void hr_store_links(const hr_found *found, hr_links *all)
{
    hr_put_in_order(found);
    hr_links links;
    links.count = (uint16_t)(found->count - 1);
    links.on_plane = 0;
    for (int i = 1; i <= HR_LINKS; i++)
        links.to[i - 1] = i < found->count ? hr_found_point(found, i).row % HR_NO_QUERY : 0;
    all[found->tree->points[found->query].row] = links;
}
