/* The file is a superblock, the values, one heap of texts and the objects' headers, as the HDF5
 * File Format Specification has them. Addresses and lengths take eight bytes. */
#include "formats/hdf5/draft.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { FIRST_VALUE = 64, ALIGNMENT = 8, HEAP_HEADER = 16, LEAST_HEAP = 4096, UTF8 = 1 };

typedef enum {
    DATASPACE = 1,
    LINK_INFO = 2,
    DATATYPE = 3,
    FILL_VALUE = 5,
    LINK = 6,
    LAYOUT = 8,
    GROUP_INFO = 10,
    ATTRIBUTE = 12,
    ATTRIBUTE_INFO = 21,
} message_kind;

static const uint64_t NOWHERE = UINT64_MAX;

typedef struct {
    char *name;
    hr_bytes messages;
} object;

struct hr_h5_draft {
    HR_LIST(object) objects; /* from HR_H5_DRAFT_ROOT */
    uint64_t next_value, heap_address;
    hr_bytes heap; /* and then all that follows it */
    size_t texts;
};

#define PUT_BYTES(to, ...)                                                                         \
    hr_put(to, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

static void set_number(hr_bytes *to, size_t at, uint64_t number, size_t size)
{
    number = htole64(number);
    memcpy(to->items + at, &number, size);
}

static void put_number(hr_bytes *to, uint64_t number, size_t size)
{
    number = htole64(number);
    hr_put(to, &number, size);
}

static void put_zeros(hr_bytes *to, size_t count)
{
    to->items = hr_grow(to->items, &to->capacity, to->count + count, 1);
    memset(to->items + to->count, 0, count);
    to->count += count;
}

static uint32_t rotated(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

/* Of the bytes from `start` on: Bob Jenkins's lookup3, which the format prescribes. */
static void put_checksum(hr_bytes *to, size_t start)
{
    static const int mixing[] = {4, 6, 8, 16, 19, 4}, closing[] = {14, 11, 25, 16, 4, 14, 24};
    uint32_t seed = 0xdeadbeef + (uint32_t)(to->count - start), sums[3] = {seed, seed, seed};
    for (size_t at = start; at < to->count; at += sizeof sums) {
        for (int i = 0; at > start && i < 6; i++) {
            uint32_t *last = &sums[(i + 2) % 3];
            sums[i % 3] = (sums[i % 3] - *last) ^ rotated(*last, mixing[i]);
            *last += sums[(i + 1) % 3];
        }
        uint32_t words[3] = {0};
        memcpy(words, to->items + at, HR_MIN(sizeof words, to->count - at));
        for (int i = 0; i < 3; i++)
            sums[i] += le32toh(words[i]);
    }
    for (int i = 0; i < 7; i++) {
        uint32_t before = sums[(i + 1) % 3];
        sums[(i + 2) % 3] = (sums[(i + 2) % 3] ^ before) - rotated(before, closing[i]);
    }
    put_number(to, sums[2], 4);
}

/* Returns where its body starts, for end_message. */
static size_t begin_message(hr_bytes *to, message_kind kind)
{
    PUT_BYTES(to, kind, 0, 0, 0);
    return to->count;
}

static void end_message(hr_bytes *to, size_t start)
{
    set_number(to, start - 3, to->count - start, 2);
}

/* Says that the links or the attributes are all in the header, and have no heap or tree. */
static void put_info(hr_bytes *to, message_kind kind)
{
    size_t start = begin_message(to, kind);
    PUT_BYTES(to, 0, 0);
    put_number(to, NOWHERE, 8);
    put_number(to, NOWHERE, 8);
    end_message(to, start);
}

static void put_type(hr_bytes *to, hr_type type)
{
    enum { INTEGER = 0x10, FLOAT = 0x11, VARIABLE = 0x19, STRING = 1, SIGNED = 8, IMPLIED = 0x20 };
    enum { ORDER = BYTE_ORDER == BIG_ENDIAN, REFERENCE_BYTES = 16 };
    if (type == HR_TEXT) {
        PUT_BYTES(to, VARIABLE, STRING, UTF8, 0, REFERENCE_BYTES, 0, 0, 0);
        type = HR_U8;
    }
    uint8_t size = (uint8_t)hr_type_size(type), bits = 8 * size;
    uint8_t exponent = type == HR_F64 ? 11 : type == HR_F32 ? 8 : type == HR_F16 ? 5 : 0;
    bool is_signed = type == HR_I8 || type == HR_I16 || type == HR_I32 || type == HR_I64;
    if (exponent == 0) {
        PUT_BYTES(to, INTEGER, ORDER | (is_signed ? SIGNED : 0), 0, 0, size, 0, 0, 0, 0, 0, bits,
                  0);
        return;
    }
    uint8_t sign = bits - 1, mantissa = sign - exponent;
    PUT_BYTES(to, FLOAT, ORDER | IMPLIED, sign, 0, size, 0, 0, 0, 0, 0, bits, 0);
    PUT_BYTES(to, mantissa, exponent, 0, mantissa);
    put_number(to, (1U << (exponent - 1)) - 1, 4);
}

static void put_space(hr_bytes *to, uint64_t count)
{
    uint8_t rank = count != HR_H5_SCALAR;
    PUT_BYTES(to, 2, rank, 0, rank);
    put_number(to, count, 8 * (size_t)rank);
}

static hr_bytes *messages_of(hr_h5_draft *draft, hid_t id)
{
    return &draft->objects.items[id - HR_H5_DRAFT_ROOT].messages;
}

static hr_bytes *add_object(hr_h5_draft *draft, const char *name)
{
    HR_PUSH(draft->objects, (object){.name = hr_copy(name)});
    hr_bytes *messages = messages_of(draft, (hid_t)draft->objects.count);
    put_info(messages, ATTRIBUTE_INFO);
    return messages;
}

static void add_group(hr_h5_draft *draft, const char *name)
{
    hr_bytes *to = add_object(draft, name);
    put_info(to, LINK_INFO);
    size_t start = begin_message(to, GROUP_INFO);
    PUT_BYTES(to, 0, 0);
    end_message(to, start);
}

static uint64_t aligned(uint64_t bytes)
{
    return HR_DIVIDE_UP(bytes, ALIGNMENT) * ALIGNMENT;
}

hr_h5_draft *hr_h5_draft_create(const char *table, size_t datasets, uint64_t data_bytes)
{
    hr_h5_draft *draft = HR_NEW(hr_h5_draft, 1);
    draft->next_value = FIRST_VALUE;
    draft->heap_address = aligned(FIRST_VALUE + data_bytes + datasets * ALIGNMENT);
    PUT_BYTES(&draft->heap, 'G', 'C', 'O', 'L', 1);
    put_zeros(&draft->heap, HEAP_HEADER - draft->heap.count);
    add_group(draft, "");
    add_group(draft, table);
    return draft;
}

void hr_h5_draft_free(hr_h5_draft *draft)
{
    if (!draft)
        return;
    for (size_t i = 0; i < draft->objects.count; i++) {
        free(draft->objects.items[i].name);
        free(draft->objects.items[i].messages.items);
    }
    free(draft->objects.items);
    free(draft->heap.items);
    free(draft);
}

hid_t hr_h5_draft_add_dataset(hr_h5_draft *draft, const char *name, hr_type type, uint64_t rows,
                              uint64_t *offset)
{
    enum { EARLY_AND_UNFILLED = 5, CONTIGUOUS = 1 };
    uint64_t bytes = rows * hr_type_size(type);
    *offset = draft->next_value;
    draft->next_value += aligned(bytes);
    hr_bytes *to = add_object(draft, name);
    size_t start = begin_message(to, DATASPACE);
    put_space(to, rows);
    end_message(to, start);
    start = begin_message(to, DATATYPE);
    put_type(to, type);
    end_message(to, start);
    start = begin_message(to, FILL_VALUE);
    PUT_BYTES(to, 3, EARLY_AND_UNFILLED);
    end_message(to, start);
    start = begin_message(to, LAYOUT);
    PUT_BYTES(to, 3, CONTIGUOUS);
    put_number(to, *offset, 8);
    put_number(to, bytes, 8);
    end_message(to, start);
    return (hid_t)draft->objects.count;
}

/* The text goes to the heap, and a reference to it in its place. */
static void put_text(hr_h5_draft *draft, hr_bytes *to, const char *text)
{
    size_t length = strlen(text);
    put_number(&draft->heap, ++draft->texts, 8);
    put_number(&draft->heap, length, 8);
    hr_put(&draft->heap, text, length);
    put_zeros(&draft->heap, aligned(length) - length);
    put_number(to, length, 4);
    put_number(to, draft->heap_address, 8);
    put_number(to, draft->texts, 4);
}

bool hr_h5_draft_add_attribute(hr_h5_draft *draft, hid_t id, const char *name, hr_type type,
                               size_t count, const void *values)
{
    hr_bytes *to = messages_of(draft, id);
    size_t start = begin_message(to, ATTRIBUTE), items = count == HR_H5_SCALAR ? 1 : count;
    PUT_BYTES(to, 3, 0, 0, 0, 0, 0, 0, 0, UTF8);
    size_t ends[4] = {to->count};
    hr_put_text(to, name);
    ends[1] = to->count;
    put_type(to, type);
    ends[2] = to->count;
    put_space(to, count);
    ends[3] = to->count;
    for (size_t i = 1; i < HR_COUNT_OF(ends); i++)
        set_number(to, start + 2 * i, ends[i] - ends[i - 1], 2);
    for (size_t i = 0; type == HR_TEXT && i < items; i++)
        put_text(draft, to, ((const char *const *)values)[i]);
    if (type != HR_TEXT && items > 0)
        hr_put(to, values, items * hr_type_size(type));
    end_message(to, start);
    return to->count - start <= UINT16_MAX && draft->texts <= UINT16_MAX;
}

/* What is left of the heap is its object 0. */
static void end_heap(hr_bytes *heap)
{
    size_t size = HR_MAX(heap->count + HEAP_HEADER, LEAST_HEAP), left = size - heap->count;
    put_number(heap, 0, 8);
    put_number(heap, left, 8);
    put_zeros(heap, size - heap->count);
    set_number(heap, 8, size, 8);
}

/* Returns its address. */
static uint64_t put_header(hr_h5_draft *draft, hid_t id)
{
    enum { FOUR_BYTE_SIZE = 2 };
    const hr_bytes *messages = messages_of(draft, id);
    size_t start = draft->heap.count;
    PUT_BYTES(&draft->heap, 'O', 'H', 'D', 'R', 2, FOUR_BYTE_SIZE);
    put_number(&draft->heap, messages->count, 4);
    hr_put(&draft->heap, messages->items, messages->count);
    put_checksum(&draft->heap, start);
    return draft->heap_address + start;
}

static void put_within(hr_h5_draft *draft, hid_t id, hid_t group)
{
    enum { ENCODING_AND_TWO_BYTE_LENGTH = 0x11 };
    const char *name = draft->objects.items[id - HR_H5_DRAFT_ROOT].name;
    hr_bytes *to = messages_of(draft, group);
    size_t start = begin_message(to, LINK);
    PUT_BYTES(to, 1, ENCODING_AND_TWO_BYTE_LENGTH, UTF8);
    put_number(to, strlen(name), 2);
    hr_put(to, name, strlen(name));
    put_number(to, put_header(draft, id), 8);
    end_message(to, start);
}

void hr_h5_draft_write(hr_h5_draft *draft, hr_disk *disk)
{
    end_heap(&draft->heap);
    for (hid_t id = HR_H5_DRAFT_TABLE + 1; id <= (hid_t)draft->objects.count; id++)
        put_within(draft, id, HR_H5_DRAFT_TABLE);
    put_within(draft, HR_H5_DRAFT_TABLE, HR_H5_DRAFT_ROOT);
    uint64_t root = put_header(draft, HR_H5_DRAFT_ROOT);
    disk->size = draft->heap_address + draft->heap.count;

    hr_bytes superblock = {0};
    PUT_BYTES(&superblock, 0x89, 'H', 'D', 'F', '\r', '\n', 0x1a, '\n', 3, 8, 8, 0);
    const uint64_t base = 0, extension = NOWHERE, addresses[] = {base, extension, disk->size, root};
    for (size_t i = 0; i < HR_COUNT_OF(addresses); i++)
        put_number(&superblock, addresses[i], 8);
    put_checksum(&superblock, 0);
    hr_disk_write(disk, draft->heap_address, draft->heap.items, draft->heap.count);
    hr_disk_write(disk, 0, superblock.items, superblock.count);
    free(superblock.items);
}
