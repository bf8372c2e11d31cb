/* Giving a layered chunk new classes and extra bytes. Its other layers depend on neither, and are
 * copied. LASzip cannot encode a layer alone, so this does, to the same bytes. */
#include <stdlib.h>

#include "formats/las/laz.h"
#include "formats/las/laz_coder.h"

enum { LAYERED_VERSION = 3, ITEM_VERSION_AT = 4 };
enum { RETURNS_AT = 14, CHANNEL_AT = 15, CLASS_AT = 16 };
enum { CHANNELS = 4, MODELS_PER_CHANNEL = 64, MODELS = CHANNELS * MODELS_PER_CHANNEL };
enum { LAYERS_AT_ONCE = 16 };

typedef struct {
    const unsigned char *records;
    size_t rows, record_size;

    /* Of the layer being encoded, for each row but the first. */
    uint8_t *symbols, *choices; /* of a model */
    uint32_t *predictors;       /* the row from which extra bytes are differences */

    hr_laz_model *models;
    uint16_t *digits;
    hr_bytes *out;
    size_t head_at;
} revision;

static bool has_known_version(const hr_bytes *description)
{
    const unsigned char *item = description->items + HR_LAZ_ITEMS_AT;
    for (uint64_t i = 0; i < hr_get_le(description->items + HR_LAZ_ITEM_COUNT_AT, 2); i++)
        if (hr_get_le(item + i * HR_LAZ_ITEM_SIZE + ITEM_VERSION_AT, 2) != LAYERED_VERSION)
            return false;
    return true;
}

bool hr_laz_can_revise(const hr_las_file *file, const hr_las_header *header,
                       const hr_bytes *description)
{
    return file->header.compressed && header->compressed && file->header.format == header->format &&
           header->format >= HR_LAS_FIRST_EXTENDED_FORMAT && has_known_version(&file->laszip) &&
           has_known_version(description);
}

static size_t standard_layers(int format)
{
    return hr_laz_layer_count(format, hr_las_formats[format].size);
}

unsigned hr_laz_unrevised_layers(int format)
{
    return (1U << standard_layers(format)) - (2U << HR_LAS_CLASSIFICATION);
}

static int channel_of(const unsigned char *record)
{
    return record[CHANNEL_AT] >> 4 & (CHANNELS - 1);
}

static void end_layer(const revision *self, size_t layer, size_t start)
{
    hr_set_le(self->out->items + self->head_at + hr_laz_layer_size_at(self->record_size, layer), 4,
              self->out->count - start);
}

static void encode_layer(const revision *self, size_t layer, const uint8_t *symbols)
{
    const size_t start = self->out->count, rows = self->rows;
    const uint8_t *choices = self->choices;
    hr_laz_model *models = self->models;
    hr_laz_encoder coder = hr_laz_start_encoder(self->digits);
    bool is_started[MODELS] = {0};
    for (size_t row = 1; row < rows; row++) {
        if (!is_started[choices[row]]) {
            is_started[choices[row]] = true;
            hr_laz_start_symbols(&models[choices[row]], UINT8_MAX + 1);
        }
        hr_laz_encode_symbol(&coder, &models[choices[row]], symbols[row]);
    }
    /* One or two bytes that lie within the range, and zeros that make them four. */
    const bool is_wide = coder.range > 1U << 25;
    const uint32_t step = is_wide ? 1U << 24 : 1U << 23;
    hr_laz_encode_range(&coder, step, step + (is_wide ? 1U << 23 : 1U << 15));
    hr_laz_put_digits(&coder, self->out);
    hr_put(self->out, "\0\0\0", is_wide ? 3 : 2);
    end_layer(self, layer, start);
}

/* A class's odds follow from the last one in its channel, and from whether it is a single return.
 * A layer that never changes is left empty. */
static void encode_classes(const revision *self)
{
    int channel = channel_of(self->records), last[CHANNELS] = {-1, -1, -1, -1};
    last[channel] = self->records[CLASS_AT];
    bool changes = false;
    for (size_t row = 1; row < self->rows; row++) {
        const unsigned char *record = self->records + row * self->record_size;
        const int before = last[channel_of(record)] < 0 ? last[channel] : last[channel_of(record)];
        const bool is_single = (record[RETURNS_AT] & 15) == 1 && record[RETURNS_AT] >> 4 <= 1;
        channel = channel_of(record);
        last[channel] = self->symbols[row] = record[CLASS_AT];
        self->choices[row] = (uint8_t)(channel * MODELS_PER_CHANNEL + before % 32 * 2 + is_single);
        changes |= record[CLASS_AT] != before;
    }
    if (changes)
        encode_layer(self, HR_LAS_CLASSIFICATION, self->symbols);
}

/* The format's version 3 has two quirks. A record counts as in channel 0 unless its channel has
 * just changed. And on a return to an earlier channel, it still goes with the last one's record. */
static void choose_predictors(const revision *self)
{
    int channel = channel_of(self->records), context = channel;
    int64_t last[CHANNELS] = {-1, -1, -1, -1};
    last[context] = 0;
    for (size_t row = 1; row < self->rows; row++) {
        const int own = channel_of(self->records + row * self->record_size);
        const int next = own != channel ? own : 0;
        self->predictors[row] = (uint32_t)last[context];
        self->choices[row] = (uint8_t)next;
        last[last[next] < 0 ? next : context] = (int64_t)row;
        channel = own;
        context = next;
    }
}

/* Each of `count` bytes from `at` is a layer. */
static void encode_extra_bytes(const revision *self, size_t at, size_t count, size_t first_layer)
{
    const size_t rows = self->rows, record_size = self->record_size;
    const unsigned char *values = self->records + at;
    uint8_t *symbols = self->symbols;
    for (size_t row = 1; row < rows; row++) {
        const unsigned char *own = values + row * record_size;
        const unsigned char *before = values + self->predictors[row] * record_size;
        for (size_t i = 0; i < count; i++)
            symbols[i * rows + row] = (uint8_t)(own[i] - before[i]);
    }
    for (size_t i = 0; i < count; i++, symbols += rows) {
        symbols[0] = 0;
        if (memcmp(symbols, symbols + 1, rows - 1) != 0)
            encode_layer(self, first_layer + i, symbols);
    }
}

static hr_status copy_layer(const revision *self, size_t layer, const hr_las_file *file,
                            uint64_t at, size_t size, hr_error *error)
{
    hr_bytes *out = self->out;
    const size_t start = out->count;
    out->count += size;
    out->items = hr_grow(out->items, &out->capacity, out->count, 1);
    end_layer(self, layer, start);
    return hr_las_read_bytes(file, at, out->items + start, size, error);
}

static hr_status add_layers(const revision *self, const hr_las_file *file,
                            const hr_laz_chunk *chunk, unsigned char *head, hr_error *error)
{
    HR_TRY(hr_laz_read_head(file, chunk, head, error));
    uint64_t at = chunk->at + hr_laz_head_size(&file->header);
    size_t layer = 0;
    for (; layer < standard_layers(file->header.format); layer++) {
        size_t size = hr_get_le(head + hr_laz_layer_size_at(file->header.record_size, layer), 4);
        if (layer == HR_LAS_CLASSIFICATION)
            encode_classes(self);
        else
            HR_TRY(copy_layer(self, layer, file, at, size, error));
        at += size;
    }
    choose_predictors(self);
    for (size_t byte = hr_las_formats[file->header.format].size; byte < self->record_size;
         byte += LAYERS_AT_ONCE, layer += LAYERS_AT_ONCE)
        encode_extra_bytes(self, byte, HR_MIN(self->record_size - byte, LAYERS_AT_ONCE), layer);
    return HR_OK;
}

hr_status hr_laz_revise_chunk(const hr_las_file *file, const hr_laz_chunk *chunk,
                              const hr_las_header *header, const unsigned char *records,
                              hr_bytes *revised, hr_error *error)
{
    const size_t rows = chunk->rows;
    revision self = {.records = records,
                     .rows = rows,
                     .record_size = header->record_size,
                     .symbols = hr_alloc_data(rows, LAYERS_AT_ONCE, error),
                     .choices = hr_alloc_data(rows, 1, error),
                     .predictors = hr_alloc_data(rows, sizeof(uint32_t), error),
                     .models = hr_alloc_data(MODELS, sizeof(hr_laz_model), error),
                     .digits = hr_alloc_data(rows, HR_LAZ_MOST_DIGITS * sizeof(uint16_t), error),
                     .out = revised,
                     .head_at = revised->count};
    unsigned char *head =
        HR_NEW(unsigned char, HR_MAX(hr_laz_head_size(header), hr_laz_head_size(&file->header)));
    memcpy(head, records, header->record_size);
    hr_set_le(head + header->record_size, 4, rows);
    hr_put(revised, head, hr_laz_head_size(header));
    hr_status status = self.symbols && self.choices && self.predictors && self.models && self.digits
                           ? add_layers(&self, file, chunk, head, error)
                           : HR_NO_MEMORY;
    free(head);
    free(self.symbols);
    free(self.choices);
    free(self.predictors);
    free(self.models);
    free(self.digits);
    return status;
}
