#include "formats/bag/mcap_chunk.h"

#include <libdeflate.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <zstd.h>

#include "formats/bag/mcap_records.h"
#include "formats/bag/wire.h"

enum { LONGEST_HEADER = 128, SMALL_PIECE = 32 << 10, LARGE_PIECE = 32 << 20 };

/* Takes up to `piece` stored bytes, and returns whether that got anywhere. */
static bool decompress(hr_chunk *chunk, size_t piece, size_t most_filled)
{
    size_t taken = HR_MIN(piece, chunk->end - chunk->next), given = most_filled - chunk->filled;
    const uint8_t *stored = hr_window_view(chunk->window, chunk->next, taken);
    if (!stored || !hr_buffer_fit(&chunk->records, most_filled + 1, chunk->window->fault))
        return false;
    uint8_t *to = chunk->records.data + chunk->filled;
    size_t outcome;
    if (chunk->codec == HR_ZSTD) {
        ZSTD_inBuffer in = {stored, taken, 0};
        ZSTD_outBuffer out = {to, given, 0};
        outcome = ZSTD_decompressStream(chunk->zstd, &out, &in);
        chunk->is_broken = ZSTD_isError(outcome);
        taken = in.pos;
        given = out.pos;
    } else {
        outcome = LZ4F_decompress(chunk->lz4, to, &given, stored, &taken, NULL);
        chunk->is_broken = LZ4F_isError(outcome);
    }
    if (chunk->is_broken || taken + given == 0)
        return false;
    chunk->is_finished = outcome == 0;
    chunk->next += taken;
    chunk->filled += given;
    return true;
}

/* Room is made as the data turns up, whatever size the chunk claims. */
static bool fill_to(hr_chunk *chunk, uint64_t wanted, size_t piece)
{
    while (chunk->filled < wanted && !chunk->is_broken)
        if (!decompress(chunk, piece, HR_MIN(wanted, chunk->filled + LARGE_PIECE)))
            break;
    return chunk->filled >= wanted;
}

static void start_decompressing(hr_chunk *chunk)
{
    if (chunk->codec == HR_ZSTD) {
        chunk->zstd = chunk->zstd ? chunk->zstd : hr_must(ZSTD_createDCtx());
        ZSTD_DCtx_reset(chunk->zstd, ZSTD_reset_session_only);
    } else {
        /* Before version 1.9.4, resetting keeps the last frame's count of bytes. */
        LZ4F_freeDecompressionContext(chunk->lz4);
        LZ4F_createDecompressionContext(&chunk->lz4, LZ4F_VERSION);
        hr_must(chunk->lz4);
    }
    if (chunk->is_cut_off) {
        fill_to(chunk, HR_MIN(chunk->size, (uint64_t)HR_MOST_BAG_BLOCK), SMALL_PIECE);
        chunk->size = chunk->filled;
    }
}

static bool choose_codec(hr_chunk *chunk, hr_span name, hr_error *cause)
{
    chunk->codec = hr_span_is(name, "zstd")  ? HR_ZSTD
                   : hr_span_is(name, "lz4") ? HR_LZ4
                                             : HR_UNCOMPRESSED;
    if (chunk->codec == HR_UNCOMPRESSED && name.size > 0)
        hr_error_set(cause, "has a chunk compressed with '%.*s', not zstd or lz4", (int)name.size,
                     name.data);
    else if (chunk->codec != HR_UNCOMPRESSED && !chunk->is_cut_off &&
             chunk->size > HR_MOST_BAG_BLOCK)
        hr_error_set(cause, "has a compressed chunk of more than 1 GiB");
    else
        return true;
    return false;
}

bool hr_chunk_open(hr_chunk *chunk, hr_window *window, uint64_t at, hr_error *cause)
{
    *chunk = (hr_chunk){
        .window = window, .records = chunk->records, .zstd = chunk->zstd, .lz4 = chunk->lz4};
    size_t available = at < window->size ? HR_MIN(window->size - at, (uint64_t)LONGEST_HEADER) : 0;
    hr_cursor header = hr_cursor_on(hr_window_view(window, at, available), available);
    uint64_t kind = hr_take_little(&header, 1);
    hr_take_span(&header, 3 * 8); /* its length, and its first and last times */
    chunk->size = hr_take_little(&header, 8);
    chunk->checksum = (uint32_t)hr_take_little(&header, 4);
    hr_span codec = hr_take_counted(&header);
    uint64_t stored = hr_take_little(&header, 8);
    if (header.overrun || kind != HR_MCAP_CHUNK) {
        hr_error_set(cause, "has a damaged chunk");
        return false;
    }
    chunk->next = at + available - header.left;
    chunk->is_cut_off = stored > window->size - chunk->next;
    chunk->end = chunk->is_cut_off ? window->size : chunk->next + stored;
    if (!choose_codec(chunk, codec, cause))
        return false;
    if (chunk->codec == HR_UNCOMPRESSED)
        chunk->size = chunk->end - chunk->next;
    else
        start_decompressing(chunk);
    chunk->at = at;
    return true;
}

const uint8_t *hr_chunk_view(hr_chunk *chunk, uint64_t offset, uint64_t size)
{
    if (offset > chunk->size || size > chunk->size - offset)
        return NULL;
    if (chunk->codec == HR_UNCOMPRESSED)
        return hr_window_view(chunk->window, chunk->next + offset, size);
    /* Ahead of what is asked, as small records come by the thousand. */
    if (offset + size > chunk->filled)
        fill_to(chunk, HR_MIN(chunk->size, offset + size + 4096), SMALL_PIECE);
    return chunk->records.data && offset + size <= chunk->filled ? chunk->records.data + offset
                                                                 : NULL;
}

static bool matches_checksum(hr_chunk *chunk)
{
    uint32_t sum = 0;
    for (uint64_t at = 0; at < chunk->size; at += LARGE_PIECE) {
        size_t size = HR_MIN(chunk->size - at, (uint64_t)LARGE_PIECE);
        const uint8_t *piece = hr_chunk_view(chunk, at, size);
        if (!piece)
            return false;
        sum = libdeflate_crc32(sum, piece, size);
    }
    return sum == chunk->checksum;
}

bool hr_chunk_is_intact(hr_chunk *chunk)
{
    if (chunk->is_cut_off)
        return true;
    if (chunk->codec != HR_UNCOMPRESSED) {
        chunk->is_broken |= !fill_to(chunk, chunk->size, LARGE_PIECE);
        /* The codec's own checksum follows the data. */
        while (!chunk->is_broken && !chunk->is_finished)
            chunk->is_broken = !decompress(chunk, SMALL_PIECE, chunk->filled);
    }
    if (!chunk->is_broken && chunk->checksum)
        chunk->is_broken = !matches_checksum(chunk);
    chunk->checksum = 0;
    return !chunk->is_broken;
}

void hr_chunk_free(hr_chunk *chunk)
{
    free(chunk->records.data);
    ZSTD_freeDCtx(chunk->zstd);
    LZ4F_freeDecompressionContext(chunk->lz4);
}
