/* A slow decoder of baseline JPEG in floating point. Like nvJPEG, it comes near libjpeg-turbo's
 * pixels without giving them. */
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sim
{

struct jpeg_component {
    int across, down; /* blocks to a unit */
    int quantiser, dc_table, ac_table;
};

struct jpeg_file {
    int height = 0, width = 0, restart_interval = 0;
    std::vector<jpeg_component> components;
    int quantisers[4][64] = {};
    std::vector<uint8_t> huffman[2][4]; /* 16 counts, then the symbols */
    const uint8_t *scan = nullptr, *end = nullptr;
};

/* False for anything but one interleaved scan of 8-bit grey or YCbCr. */
bool parse_jpeg(const uint8_t *data, size_t size, jpeg_file &file);

/* False if the scan is damaged. */
bool decode_jpeg(const jpeg_file &file, std::vector<uint8_t> &rgb);

} // namespace sim
