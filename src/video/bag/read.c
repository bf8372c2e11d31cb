#include "video/bag/read.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/bag/pixels.h"
#include "video/bag/bag_source.h"

typedef struct {
    const hr_sequence_call *call;
    hr_bag_segment segment;
    HR_LIST(hr_bag_row) planned, given;
    size_t next;
    hr_bag *bag;
    hr_pixel_decoder decoder;
    char *damage;
} reader;

hr_status hr_open_bag_segment(const hr_sequence_call *call, void **opened, hr_error *error)
{
    const hr_bag_options *options = call->options;
    reader *self = *opened = HR_NEW(reader, 1);
    *self = (reader){.call = call, .decoder.bit_depth = options->bit_depth};
    hr_cursor cursor = hr_cursor_over(&call->segment);
    HR_TAKE(&cursor, self->segment);
    while (cursor.left > 0 && !cursor.overrun) {
        hr_bag_row row;
        HR_TAKE(&cursor, row);
        HR_PUSH(self->planned, row);
    }
    if (cursor.overrun || self->planned.count == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "the plan of a segment is damaged");
    self->next = call->last_row_only ? self->planned.count - 1 : 0;
    return hr_bag_open(call->input.path, (hr_bag_settings){options->unpacked, call->scratch},
                       &self->bag, error);
}

static hr_status decode_message(reader *self, hr_span message, int eye, const hr_exec *exec,
                                uint8_t *rgb, hr_error *error)
{
    hr_image_message image;
    HR_TRY(hr_read_image_message(message, self->segment.is_compressed[eye], &image, error));
    if (image.height != self->segment.height || image.width != self->segment.width)
        return HR_FAIL(error, HR_BAD_INPUT, "it is %ux%u, but the first is %ux%u", image.width,
                       image.height, self->segment.width, self->segment.height);
    return hr_decode_pixels(&self->decoder, exec, &image, rgb, error);
}

/* Adds the row's picture or pair, unless that is damaged. */
static hr_status decode_row(reader *self, const hr_bag_row *row, hr_pictures *pictures,
                            bool *is_intact, hr_error *error)
{
    HR_TRY(hr_pictures_add(pictures, self->segment.height, self->segment.width, error));
    hr_picture left = pictures->list.items[pictures->list.count - 1];
    hr_exec exec = {pictures->stream, self->call->pool, self->call->isa};
    hr_status status = HR_OK;
    int eye = HR_LEFT;
    for (; status == HR_OK && eye < (pictures->holds_pairs ? HR_EYES : 1); eye++) {
        hr_span message;
        HR_TRY(hr_bag_fetch(self->bag, row->places[eye], &message, error));
        uint8_t *rgb = pictures->pixels + (eye ? hr_right_picture(left) : left).offset;
        status =
            message.data ? decode_message(self, message, eye, &exec, rgb, error) : HR_BAD_INPUT;
    }
    *is_intact = status == HR_OK;
    if (status != HR_BAD_INPUT)
        return status;
    if (!self->damage)
        self->damage = hr_format("frame %" PRId64 " is left out: %s%s", row->index,
                                 eye == HR_EYES ? "its right picture: " : "", error->text);
    pictures->list.count--;
    pictures->used = left.offset;
    return HR_OK;
}

static hr_status give_rows(const reader *self, hr_table *rows, hr_error *error)
{
    rows->rows = self->given.count;
    for (size_t i = 0; i < self->call->fields->count && rows->rows > 0; i++) {
        const hr_field_spec *spec = self->call->fields->items[i];
        size_t member = hr_equal(spec->name, "index")   ? offsetof(hr_bag_row, index)
                        : hr_equal(spec->name, "stamp") ? offsetof(hr_bag_row, stamp)
                                                        : offsetof(hr_bag_row, time);
        char *values = hr_table_add(rows, spec->name, spec->type, 1, error);
        if (!values)
            return HR_NO_MEMORY;
        for (size_t row = 0; row < rows->rows; row++)
            memcpy(values + 8 * row, (const char *)&self->given.items[row] + member, 8);
    }
    return HR_OK;
}

hr_status hr_read_bag_rows(void *opened, size_t most_rows, hr_table *rows, hr_pictures *pictures,
                           hr_error *error)
{
    reader *self = opened;
    self->given.count = 0;
    while (self->given.count < most_rows && self->next < self->planned.count) {
        const hr_bag_row *row = &self->planned.items[self->next];
        bool is_intact = true;
        if (pictures)
            HR_TRY(decode_row(self, row, pictures, &is_intact, error));
        if (is_intact)
            HR_PUSH(self->given, *row);
        if (!self->call->last_row_only)
            self->next++;
        else
            self->next = !is_intact && self->next > 0 ? self->next - 1 : self->planned.count;
    }
    return give_rows(self, rows, error);
}

const char *hr_bag_segment_damage(const void *opened)
{
    return ((const reader *)opened)->damage;
}

void hr_close_bag_segment(void *opened)
{
    reader *self = opened;
    hr_bag_close(self->bag);
    hr_pixel_decoder_free(&self->decoder);
    free(self->planned.items);
    free(self->given.items);
    free(self->damage);
    free(self);
}
