#include "formats/las/envelope.h"

#include <stdlib.h>

#include "formats/las/copc.h"

enum { USER_SIZE = HR_VLR_ID_AT - HR_VLR_USER_AT, COPY_BYTES = 1 << 16 };
enum { INTERNAL_WAVEFORMS_BIT = 2 };

static bool is_by(const hr_las_record *record, const char *user)
{
    return strncmp((const char *)record->head + HR_VLR_USER_AT, user, USER_SIZE) == 0;
}

static bool has_id(const hr_las_record *record, uint64_t id)
{
    return hr_get_le(record->head + HR_VLR_ID_AT, 2) == id;
}

static bool holds_waveforms(const hr_las_record *record)
{
    return record->is_extended && has_id(record, HR_VLR_WAVEFORMS) &&
           memcmp(record->head + HR_VLR_USER_AT, "LAS", 3) == 0;
}

static bool describes_extra_bytes(const hr_las_record *record)
{
    return is_by(record, HR_VLR_SPEC_USER) && has_id(record, HR_VLR_EXTRA_BYTES);
}

/* Notes up to `count` records, and moves `at` past them. */
static hr_status list_records(hr_las_envelope *self, bool extended, uint64_t count, uint64_t *at,
                              hr_error *error)
{
    size_t head_size = extended ? HR_LAS_EVLR_HEADER : HR_LAS_VLR_HEADER;
    uint64_t end = extended ? self->source->size : self->source->header.points_at;
    for (; count > 0 && *at <= end && head_size <= end - *at; count--) {
        hr_las_record record = {.is_extended = extended, .at = *at + head_size};
        HR_TRY(hr_las_read_bytes(self->source, *at, record.head, head_size, error));
        size_t digits = extended ? 8 : 2;
        record.size = HR_MIN(hr_get_le(record.head + HR_VLR_SIZE_AT, digits), end - record.at);
        hr_set_le(record.head + HR_VLR_SIZE_AT, digits, record.size);
        if (!is_by(&record, HR_VLR_LASZIP_USER))
            HR_PUSH(self->records, record);
        *at = record.at + record.size;
    }
    return HR_OK;
}

/* LAS 1.3 counts no records after the points, but may point at one with its waveforms. */
static hr_status list_uncounted_waveforms(hr_las_envelope *self, hr_error *error)
{
    uint64_t at = hr_get_le(self->source_header + HR_LAS_WAVEFORMS_AT, 8);
    size_t before = self->records.count;
    for (size_t i = 0; i < before; i++)
        if (holds_waveforms(&self->records.items[i]))
            return HR_OK;
    if (at >= self->source->header.points_at)
        HR_TRY(list_records(self, true, 1, &at, error));
    if (self->records.count > before && !holds_waveforms(&self->records.items[before]))
        self->records.count = before;
    return HR_OK;
}

static size_t standard_size(const hr_las_header *header)
{
    return HR_MIN(header->size, hr_las_header_size(header->minor_version));
}

static hr_status read_source(hr_las_envelope *self, hr_error *error)
{
    const hr_las_header *header = &self->source->header;
    HR_TRY(hr_las_read_bytes(self->source, 0, self->source_header, standard_size(header), error));
    self->gap_at = header->size;
    HR_TRY(list_records(self, false, header->vlr_count, &self->gap_at, error));
    uint64_t at = hr_get_le(self->source_header + HR_LAS_EVLRS_AT, 8);
    if (at >= header->points_at)
        HR_TRY(list_records(self, true, hr_get_le(self->source_header + HR_LAS_EVLR_COUNT_AT, 4),
                            &at, error));
    return list_uncounted_waveforms(self, error);
}

static hr_status too_many_extras(hr_error *error)
{
    return HR_FAIL(error, HR_BAD_INPUT,
                   "its extra bytes and the stored fields are more than a LAS file can hold; "
                   "store fewer, with `keep`");
}

/* Some writers spread the descriptors over several records. They become one. */
static hr_status take_descriptors(hr_las_envelope *self, hr_error *error)
{
    hr_bytes *all = &self->descriptors;
    size_t kept = 0;
    for (size_t i = 0; i < self->records.count; i++) {
        hr_las_record record = self->records.items[i];
        if (!describes_extra_bytes(&record)) {
            self->records.items[kept++] = record;
            continue;
        }
        if (record.size > UINT16_MAX - all->count)
            return too_many_extras(error);
        all->items = hr_grow(all->items, &all->capacity, all->count + record.size + 1, 1);
        HR_TRY(hr_las_read_bytes(self->source, record.at, all->items + all->count, record.size,
                                 error));
        all->count += record.size;
    }
    self->records.count = kept;
    return HR_OK;
}

static hr_status plan_records(hr_las_envelope *self, const hr_las_changes *changes, hr_error *error)
{
    const hr_las_header *old = &self->source->header;
    size_t size = hr_las_formats[self->header.format].size;
    size_t extra_size = (size_t)old->record_size - hr_las_formats[old->format].size;
    self->extra_at = HR_NEW(size_t, changes->extra_count + 1);
    if (changes->extra_count > 0) {
        HR_TRY(take_descriptors(self, error));
        hr_las_describe_extras(&self->descriptors, &extra_size, changes->extras,
                               changes->extra_count, self->extra_at);
    }
    for (size_t i = 0; i < changes->extra_count; i++)
        self->extra_at[i] += size;
    if (size + extra_size > UINT16_MAX || self->descriptors.count > UINT16_MAX)
        return too_many_extras(error);
    self->header.record_size = (uint16_t)(size + extra_size);
    return HR_OK;
}

/* Only LAS 1.4 defines extra bytes, and PDAL looks for them in no other. */
static int version_for(const hr_las_header *old, int format, const hr_las_changes *changes)
{
    if (changes->extra_count > 0 || format >= HR_LAS_FIRST_EXTENDED_FORMAT)
        return 4;
    hr_las_format has = hr_las_formats[format];
    return HR_MAX(old->minor_version, has.waveform_at ? 3 : has.rgb_at ? 2 : 0);
}

static hr_status keep_or_drop_index(hr_las_envelope *self, hr_error *error)
{
    HR_TRY(hr_copc_can_stay(self, &self->is_copc, error));
    size_t kept = 0;
    for (size_t i = 0; i < self->records.count; i++)
        if (self->is_copc || !is_by(&self->records.items[i], HR_COPC_USER))
            self->records.items[kept++] = self->records.items[i];
    self->records.count = kept;
    return HR_OK;
}

hr_status hr_las_plan_envelope(const hr_las_file *source, const hr_las_changes *changes,
                               hr_las_envelope *envelope, hr_error *error)
{
    static const int with_colour[HR_LAS_LAST_FORMAT + 1] = {2, 3, 2, 3, 5, 5, 7, 7, 8, 10, 10};
    const hr_las_header *old = &source->header;
    int format = changes->needs_colour ? with_colour[old->format] : old->format;
    *envelope = (hr_las_envelope){.source = source,
                                  .header = {.minor_version = version_for(old, format, changes),
                                             .format = format,
                                             .compressed = changes->compressed}};
    hr_las_header *header = &envelope->header;
    size_t size = hr_las_header_size(header->minor_version) + old->size - standard_size(old);
    header->size = (uint16_t)HR_MIN(size, UINT16_MAX);
    memcpy(header->scale, old->scale, sizeof old->scale);
    memcpy(header->offset, old->offset, sizeof old->offset);
    HR_TRY(read_source(envelope, error));
    HR_TRY(plan_records(envelope, changes, error));
    return keep_or_drop_index(envelope, error);
}

void hr_las_free_envelope(hr_las_envelope *envelope)
{
    free(envelope->records.items);
    free(envelope->descriptors.items);
    free(envelope->extra_at);
    free(envelope->chunks.items);
}

static hr_status copy_bytes(const hr_las_file *source, uint64_t at, uint64_t size, FILE *out,
                            hr_error *error)
{
    unsigned char *bytes = HR_NEW(unsigned char, COPY_BYTES);
    hr_status status = HR_OK;
    for (uint64_t done = 0; done < size && status == HR_OK && !ferror(out); done += COPY_BYTES) {
        size_t count = HR_MIN(size - done, COPY_BYTES);
        status = hr_las_read_bytes(source, at + done, bytes, count, error);
        (void)fwrite(bytes, 1, count, out);
    }
    free(bytes);
    return status;
}

static hr_status copy_records(hr_las_envelope *self, bool extended, uint32_t *count, FILE *out,
                              hr_error *error)
{
    for (size_t i = 0; i < self->records.count; i++) {
        const hr_las_record *record = &self->records.items[i];
        if (record->is_extended != extended)
            continue;
        if (holds_waveforms(record))
            self->waveforms_at = (uint64_t)ftello(out);
        (void)fwrite(record->head, 1, extended ? HR_LAS_EVLR_HEADER : HR_LAS_VLR_HEADER, out);
        HR_TRY(hr_copc_is_hierarchy(record)
                   ? hr_copc_write_hierarchy(self, record, out, error)
                   : copy_bytes(self->source, record->at, record->size, out, error));
        (*count)++;
    }
    return HR_OK;
}

static void add_record(hr_las_envelope *self, const char *user, int id, const hr_bytes *content,
                       FILE *out)
{
    unsigned char head[HR_LAS_VLR_HEADER];
    if (content->count == 0)
        return;
    hr_las_pack_vlr_header(user, id, content->count, head);
    (void)fwrite(head, 1, sizeof head, out);
    (void)fwrite(content->items, 1, content->count, out);
    self->header.vlr_count++;
}

hr_status hr_las_open_envelope(hr_las_envelope *envelope, const hr_bytes *laszip, FILE *out,
                               hr_error *error)
{
    const hr_las_file *source = envelope->source;
    hr_las_header *header = &envelope->header;
    size_t size = hr_las_header_size(header->minor_version);
    (void)fwrite(envelope->source_header, 1, size, out);
    HR_TRY(copy_bytes(source, standard_size(&source->header), header->size - size, out, error));
    HR_TRY(copy_records(envelope, false, &header->vlr_count, out, error));
    add_record(envelope, HR_VLR_SPEC_USER, HR_VLR_EXTRA_BYTES, &envelope->descriptors, out);
    add_record(envelope, HR_VLR_LASZIP_USER, HR_VLR_LASZIP, laszip, out);
    HR_TRY(copy_bytes(source, envelope->gap_at, source->header.points_at - envelope->gap_at, out,
                      error));
    if (ftello(out) > UINT32_MAX)
        return HR_FAIL(error, HR_BAD_INPUT, "over 4 GiB would come before its points");
    header->points_at = (uint32_t)ftello(out);
    return HR_OK;
}

static uint64_t encoding_of(const hr_las_envelope *self)
{
    const hr_las_file *source = self->source;
    int version = source->header.minor_version;
    uint64_t bits = version < 2 ? 0 : hr_get_le(self->source_header + HR_LAS_ENCODING_AT, 2);
    bool has_only_wkt = source->crs.wkt.count > 0 && source->crs.keys.count == 0;
    if (version < 4 && self->header.minor_version == 4 && has_only_wkt)
        bits |= HR_LAS_WKT_BIT;
    return self->waveforms_at ? bits : bits & ~(uint64_t)INTERNAL_WAVEFORMS_BIT;
}

hr_status hr_las_close_envelope(hr_las_envelope *envelope, FILE *out, hr_error *error)
{
    envelope->extended_at = (uint64_t)ftello(out);
    HR_TRY(copy_records(envelope, true, &envelope->extended_count, out, error));

    /* What identifies the survey stays, and so does the date, which keeps the bytes the same. */
    unsigned char bytes[HR_LAS_LARGEST_HEADER];
    const unsigned char *old = envelope->source_header;
    hr_las_pack_header(&envelope->header, bytes);
    memcpy(bytes, old, HR_LAS_VERSION_AT);
    memcpy(bytes + HR_LAS_SYSTEM_AT, old + HR_LAS_SYSTEM_AT, HR_LAS_SOFTWARE_AT - HR_LAS_SYSTEM_AT);
    memcpy(bytes + HR_LAS_DATE_AT, old + HR_LAS_DATE_AT, HR_LAS_HEADER_SIZE_AT - HR_LAS_DATE_AT);
    hr_set_le(bytes + HR_LAS_ENCODING_AT, 2, encoding_of(envelope));
    hr_set_le(bytes + HR_LAS_WAVEFORMS_AT, 8, envelope->waveforms_at);
    hr_set_le(bytes + HR_LAS_EVLRS_AT, 8, envelope->extended_count ? envelope->extended_at : 0);
    hr_set_le(bytes + HR_LAS_EVLR_COUNT_AT, 4, envelope->extended_count);
    if (fseeko(out, 0, SEEK_SET) == 0)
        (void)fwrite(bytes, 1, hr_las_header_size(envelope->header.minor_version), out);
    return HR_OK;
}
