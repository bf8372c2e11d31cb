/* A chunk of an MCAP file, which is decompressed only as far as it is looked at. A chunk usually
 * ends with the picture that filled it, so finding that one's stamp costs little. */
#pragma once

#include "formats/bag/window.h"

/* All zeros to begin with. */
typedef struct {
    uint64_t at;   /* of its record; 0 unless it is open */
    uint64_t size; /* of its records, or of as much of them as a file that is cut off still has */
    bool is_cut_off;

    hr_window *window;
    enum { HR_UNCOMPRESSED, HR_ZSTD, HR_LZ4 } codec;
    uint64_t next, end; /* the stored bytes that are not yet decompressed */
    uint32_t checksum;  /* 0 if there is none, or once it has matched */
    bool is_broken, is_finished;
    hr_buffer records;
    size_t filled;
    struct ZSTD_DCtx_s *zstd;
    struct LZ4F_dctx_s *lz4;
} hr_chunk;

/* On failure, the words in `cause` follow the file's name. */
bool hr_chunk_open(hr_chunk *chunk, hr_window *window, uint64_t at, hr_error *cause);

/* Lasts until the next view of the chunk or its window. NULL if it does not have those bytes. */
const uint8_t *hr_chunk_view(hr_chunk *chunk, uint64_t offset, uint64_t size);

/* Whether all of it decompresses, and matches its checksum. */
bool hr_chunk_is_intact(hr_chunk *chunk);

void hr_chunk_free(hr_chunk *chunk);
