#include "video/slam/gap.h"

#include <stdlib.h>
#include <string.h>

#include "video/slam/view.h"

/* The features follow it at a gap's start, and the grey pixels at its end. */
typedef struct {
    uint32_t features, back; /* none at the end */
    uint32_t height, width;
    uint64_t wanted;
    hr_camera camera;
} side;

/* Returns the room after the head. */
static void *add_side(const side *head, size_t bytes, hr_tracked_frame *frame,
                      hr_snapshot_pages *pages)
{
    const size_t first = pages->count;
    frame->gap_pages = (uint32_t)HR_DIVIDE_UP(sizeof *head + bytes, sizeof *pages->items);
    for (size_t i = 0; i < frame->gap_pages; i++)
        HR_PUSH(*pages, (hr_snapshot_page){{0}});
    return (char *)memcpy(pages->items + first, head, sizeof *head) + sizeof *head;
}

void hr_store_gap_start(const hr_feature_list *features, uint32_t back, hr_tracked_frame *frame,
                        hr_snapshot_pages *pages)
{
    const size_t bytes = features->count * sizeof *features->items;
    const side head = {.features = (uint32_t)features->count, .back = back};
    memcpy(add_side(&head, bytes, frame, pages), features->items, bytes);
}

hr_status hr_store_gap_end(const hr_exec *exec, const hr_view *view, size_t wanted,
                           hr_tracked_frame *frame, hr_snapshot_pages *pages, hr_error *error)
{
    const hr_plane grey = view->left.grey;
    const size_t bytes = (size_t)grey.width * grey.height;
    const side head = {0, 0, (uint32_t)grey.height, (uint32_t)grey.width, wanted, view->camera};
    void *room = add_side(&head, bytes, frame, pages);
    if (exec->stream)
        return hr_download(exec->stream, room, grey.pixels, bytes, error);
    memcpy(room, grey.pixels, bytes);
    return HR_OK;
}

/* On the host, which gives a device's bits. The right picture plays no part in following. */
static hr_status follow_into(const hr_exec *exec, const side *end, const uint8_t *grey,
                             const hr_feature_list *earlier, hr_feature_list *found,
                             hr_error *error)
{
    hr_exec host = *exec;
    host.stream = NULL;
    const hr_picture picture = {0, end->height, end->width};
    const size_t bytes = (size_t)3 * end->height * end->width;
    uint8_t *rgb = HR_NEW(uint8_t, bytes);
    for (size_t i = 0; i < bytes; i++)
        rgb[i] = grey[i / 3];
    hr_view view;
    hr_status status = hr_view_create(&host, picture, (hr_camera){0}, &view, error);
    if (status == HR_OK)
        status = hr_view_look(&host, rgb, picture, end->wanted, &view, error);
    view.camera = end->camera;
    if (status == HR_OK)
        status = hr_follow_features(&host, &view, earlier, found, error);
    hr_view_free(&host, &view);
    free(rgb);
    return status;
}

static void observe(const hr_camera *camera, const hr_feature_list *found,
                    const hr_observation *own, size_t own_count, hr_bridge *bridge)
{
    bool *taken = HR_NEW(bool, own_count);
    for (size_t i = 0; i < found->count; i++) {
        hr_sighting seen = hr_sighting_of(camera, &found->items[i]);
        uint16_t twin = hr_find_twin(camera, own, own_count, taken, seen);
        seen.inverse_depth = twin == HR_NO_OBSERVATION ? NAN : own[twin].seen.inverse_depth;
        HR_PUSH(bridge->observations,
                (hr_observation){seen, (uint16_t)found->items[i].before, twin});
    }
    free(taken);
}

hr_status hr_bridge_gaps(const hr_exec *exec, const hr_stored_tracks *stored, hr_bridges *bridges,
                         hr_error *error)
{
    const hr_snapshot_page *pages = stored->gap_pages;
    const hr_observation *own = stored->observations;
    hr_feature_list waiting = {0};
    hr_status status = HR_OK;
    for (size_t row = 0, reference = 0; row < stored->frame_count && status == HR_OK; row++) {
        const hr_tracked_frame *frame = &stored->frames[row];
        hr_feature_list found = {0};
        if (frame->gap_pages > 0) {
            side head;
            memcpy(&head, pages, sizeof head);
            void *body = (char *)pages + sizeof head;
            pages += frame->gap_pages;
            /* A garbled frame's features must not displace good ones. */
            if (head.features > 0 &&
                (waiting.count == 0 || stored->frames[row - head.back].back > 0)) {
                waiting = (hr_feature_list){body, head.features, 0};
                reference = row - head.back;
            } else if (head.features == 0 && waiting.count > 0) {
                status = follow_into(exec, &head, body, &waiting, &found, error);
            }
            if (found.count > 0) {
                hr_bridge bridge = {row, reference, {0}};
                observe(&head.camera, &found, own, frame->observations, &bridge);
                HR_PUSH(*bridges, bridge);
            }
        }
        if (frame->back > 0 || found.count > 0)
            waiting.count = 0;
        free(found.items);
        own += frame->observations;
    }
    return status;
}

void hr_bridges_free(hr_bridges *bridges)
{
    for (size_t i = 0; i < bridges->count; i++)
        free(bridges->items[i].observations.items);
    free(bridges->items);
}
