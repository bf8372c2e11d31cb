/* A heap is "GCOL", version 1, three spare bytes and its size in eight. Each object in it is a
 * number in two bytes, six that we do not need, a size in eight, and its bytes padded to a multiple
 * of eight. Object 0 is the free space at the end, and its size counts its header. */
#include "formats/hdf5/heap.h"

#include <stdlib.h>
#include <string.h>

enum { HEADER_BYTES = 16, SIZE_AT = 8, ALIGNMENT = 8, MOST_HEAP_BYTES = 1 << 30 };

static uint64_t little_endian(const unsigned char *bytes, int size)
{
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

static bool list_objects(hr_heap *heap)
{
    heap->objects.count = 0;
    for (size_t at = HEADER_BYTES; at + HEADER_BYTES <= heap->bytes.count;) {
        size_t number = little_endian(heap->bytes.items + at, 2);
        uint64_t size = little_endian(heap->bytes.items + at + SIZE_AT, 8);
        if (number == 0)
            return size == heap->bytes.count - at;
        at += HEADER_BYTES;
        while (heap->objects.count <= number)
            HR_PUSH(heap->objects, (hr_heap_object){0});
        if (size > heap->bytes.count - at || heap->objects.items[number].start != 0)
            return false;
        heap->objects.items[number] = (hr_heap_object){at, size};
        at += HR_DIVIDE_UP(size, ALIGNMENT) * ALIGNMENT;
    }
    return true;
}

static bool load(hr_heap *heap, hr_disk *disk, uint64_t address)
{
    static const char signature[] = "GCOL\1";
    heap->address = 0;
    unsigned char header[HEADER_BYTES];
    if (!hr_disk_read(disk, address, header, sizeof header) ||
        memcmp(header, signature, strlen(signature)) != 0)
        return false;
    uint64_t size = little_endian(header + SIZE_AT, 8);
    if (size > MOST_HEAP_BYTES || size > disk->size - address || size % ALIGNMENT != 0)
        return false;
    heap->bytes.items = hr_grow(heap->bytes.items, &heap->bytes.capacity, size, 1);
    heap->bytes.count = size;
    if (!hr_disk_read(disk, address, heap->bytes.items, size) || !list_objects(heap))
        return false;
    heap->address = address;
    return true;
}

/* NULL if the reference does not lead to text of its length. */
static const void *find(hr_heap *heap, hr_disk *disk, uint64_t address, size_t number,
                        size_t length)
{
    if (address == 0)
        return length == 0 ? "" : NULL;
    if ((address != heap->address && !load(heap, disk, address)) || number >= heap->objects.count)
        return NULL;
    hr_heap_object object = heap->objects.items[number];
    const unsigned char *text = heap->bytes.items + object.start;
    return object.start != 0 && object.size == length && !memchr(text, 0, length) ? text : NULL;
}

bool hr_heap_read(hr_heap *heap, hr_h5_file *file, const hr_h5_text_reference *reference,
                  hr_bytes *texts)
{
    size_t length = little_endian(reference->length, sizeof reference->length);
    const void *text =
        find(heap, &file->disk, little_endian(reference->heap, sizeof reference->heap),
             little_endian(reference->object, sizeof reference->object), length);
    if (!text)
        return hr_h5_fail(file, "a text in it cannot be read");
    hr_put(texts, text, length);
    hr_put(texts, "", 1);
    return true;
}

void hr_heap_free(hr_heap *heap)
{
    free(heap->bytes.items);
    free(heap->objects.items);
    *heap = (hr_heap){0};
}
