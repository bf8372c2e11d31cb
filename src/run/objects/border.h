/* What the joining needs of one tile: those of its pieces that come near another tile's box, with
 * their cells there. A result stores it as the finder's summary. */
#pragma once

#include "run/objects/pieces.h"

typedef HR_LIST(hr_box) hr_boxes;

typedef struct {
    hr_object_pieces pieces;
    hr_held_cells cells;
} hr_tile_border;

/* `others` are the boxes of the tiles within hr_link_reach. */
void hr_put_border(hr_bytes *bytes, const hr_pipeline *pipeline, const hr_linked *linked,
                   const hr_boxes *others);

/* Whether those bytes were put with the same options and boxes. */
bool hr_border_is_current(const hr_bytes *bytes, const hr_pipeline *pipeline,
                          const hr_boxes *others);

/* False for damaged bytes. Free the border either way. */
bool hr_take_border(hr_bytes bytes, hr_tile_border *border);
void hr_tile_border_free(hr_tile_border *border);
