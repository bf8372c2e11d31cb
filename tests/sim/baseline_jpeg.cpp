#include "tests/sim/baseline_jpeg.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sim
{
namespace
{

enum { FRAME = 0xc0, HUFFMAN = 0xc4, SCAN = 0xda, QUANTISER = 0xdb, RESTARTS = 0xdd };

int word_at(const uint8_t *at)
{
    return at[0] << 8 | at[1];
}

bool read_frame(const uint8_t *at, const uint8_t *end, jpeg_file &file)
{
    if (end - at < 9 || at[0] != 8 || (at[5] != 1 && at[5] != 3) || end - at < 6 + 3 * at[5])
        return false;
    file.height = word_at(at + 1);
    file.width = word_at(at + 3);
    for (const uint8_t *entry = at + 6; file.components.size() < at[5]; entry += 3) {
        int sampling = at[5] == 1 ? 0x11 : entry[1];
        file.components.push_back({sampling >> 4, sampling & 15, entry[2] & 3, 0, 0});
    }
    return true;
}

bool read_segment(int marker, const uint8_t *at, const uint8_t *end, jpeg_file &file)
{
    for (; marker == QUANTISER && end - at >= 65 && at[0] < 4; at += 65)
        std::copy(at + 1, at + 65, file.quantisers[at[0]]);
    while (marker == HUFFMAN && end - at >= 17) {
        const uint8_t *next = std::min(at + 17 + std::accumulate(at + 1, at + 17, 0), end);
        file.huffman[at[0] >> 4 & 1][at[0] & 3].assign(at + 1, next);
        at = next;
    }
    if (marker == RESTARTS && end - at >= 2)
        file.restart_interval = word_at(at);
    if (marker == FRAME)
        return read_frame(at, end, file);
    if (marker != SCAN)
        return true;
    size_t count = file.components.size();
    if (count == 0 || (size_t)(end - at) <= 2 * count || at[0] != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        file.components[i].dc_table = at[2 + 2 * i] >> 4 & 3;
        file.components[i].ac_table = at[2 + 2 * i] & 3;
    }
    file.scan = end;
    return true;
}

struct scan_reader {
    const uint8_t *at, *end;
    int byte = 0, bits_left = 0;
    bool damaged = false;

    int bit()
    {
        if (bits_left == 0) {
            damaged = damaged || end - at < 2 || (at[0] == 0xff && at[1] != 0);
            if (damaged)
                return 0;
            byte = *at;
            at += byte == 0xff ? 2 : 1;
            bits_left = 8;
        }
        return byte >> --bits_left & 1;
    }

    int symbol(const std::vector<uint8_t> &table)
    {
        size_t code = 0, index = 16;
        for (size_t length = 0; length < 16 && table.size() > 16; length++) {
            code = code * 2 + (size_t)bit();
            if (code < table[length] && index + code < table.size())
                return table[index + code];
            index += table[length];
            code -= table[length];
        }
        damaged = true;
        return 0;
    }

    int number(int bits)
    {
        int value = 0;
        for (int i = 0; i < bits; i++)
            value = value * 2 + bit();
        return bits > 0 && value < 1 << (bits - 1) ? value - (1 << bits) + 1 : value;
    }
};

struct plane {
    int height, width, last_dc;
    std::vector<double> samples;

    double at(int y, int x) const
    {
        return samples[(size_t)std::clamp(y, 0, height - 1) * width + std::clamp(x, 0, width - 1)];
    }

    double between(double y, double x) const
    {
        int top = (int)floor(y), left = (int)floor(x);
        double down = y - top, along = x - left;
        return (at(top, left) * (1 - along) + at(top, left + 1) * along) * (1 - down) +
               (at(top + 1, left) * (1 - along) + at(top + 1, left + 1) * along) * down;
    }
};

/* Adds the wave at a place in the zigzag order. */
void add_wave(int place, double amount, double *block, size_t pitch)
{
    int diagonal = 0;
    for (; place >= 8 - abs(7 - diagonal); diagonal++)
        place -= 8 - abs(7 - diagonal);
    int rising = std::max(diagonal - 7, 0) + place;
    int v = diagonal % 2 ? rising : diagonal - rising, u = diagonal - v;
    double along[8], down[8];
    for (int i = 0; i < 8; i++) {
        along[i] = u ? cos((2 * i + 1) * u * M_PI / 16) : M_SQRT1_2;
        down[i] = v ? cos((2 * i + 1) * v * M_PI / 16) : M_SQRT1_2;
    }
    for (size_t i = 0; i < 64; i++)
        block[i / 8 * pitch + i % 8] += amount / 4 * down[i / 8] * along[i % 8];
}

void read_block(scan_reader &in, const jpeg_file &file, const jpeg_component &component,
                plane &into, int y, int x)
{
    double *block = &into.samples[(size_t)y * into.width + x];
    const int *quantiser = file.quantisers[component.quantiser];
    into.last_dc += in.number(in.symbol(file.huffman[0][component.dc_table]) & 15);
    add_wave(0, into.last_dc * quantiser[0], block, into.width);
    for (int place = 1; place < 64; place++) {
        int code = in.symbol(file.huffman[1][component.ac_table]);
        place += code >> 4;
        in.damaged = in.damaged || place > 63;
        if (code == 0 || in.damaged)
            return;
        add_wave(place, in.number(code & 15) * quantiser[place], block, into.width);
    }
}

void convert(const jpeg_file &file, const std::vector<plane> &planes, std::vector<uint8_t> &rgb)
{
    for (int y = 0; y < file.height; y++)
        for (int x = 0; x < file.width; x++) {
            double values[3] = {};
            for (size_t c = 0; c < planes.size(); c++)
                values[c] = std::clamp(
                    planes[c].between((y + 0.5) * planes[c].height / planes[0].height - 0.5,
                                      (x + 0.5) * planes[c].width / planes[0].width - 0.5),
                    -128.0, 127.0);
            for (double shade : {1.402 * values[2], -0.344136 * values[1] - 0.714136 * values[2],
                                 1.772 * values[1]})
                rgb.push_back((uint8_t)std::clamp(lround(128 + values[0] + shade), 0L, 255L));
        }
}

} // namespace

bool parse_jpeg(const uint8_t *data, size_t size, jpeg_file &file)
{
    file.end = data + size;
    for (size_t at = 2; at + 4 <= size && data[at] == 0xff && !file.scan;) {
        size_t next = at + 2 + (size_t)word_at(data + at + 2);
        if (next > size || !read_segment(data[at + 1], data + at + 4, data + next, file))
            return false;
        at = next;
    }
    return file.scan && file.components[0].across > 0 && file.components[0].down > 0;
}

bool decode_jpeg(const jpeg_file &file, std::vector<uint8_t> &rgb)
{
    int across = (file.width - 1) / (8 * file.components[0].across) + 1;
    int down = (file.height - 1) / (8 * file.components[0].down) + 1;
    std::vector<plane> planes;
    for (const jpeg_component &component : file.components) {
        int height = 8 * down * component.down, width = 8 * across * component.across;
        planes.push_back({height, width, 0, std::vector<double>((size_t)height * width)});
    }
    scan_reader in = {file.scan, file.end};
    for (int unit = 0; unit < across * down && !in.damaged; unit++) {
        bool restarts = unit > 0 && file.restart_interval > 0 && unit % file.restart_interval == 0;
        if (restarts)
            in = {std::min(in.at + 2, in.end), in.end};
        for (size_t c = 0; c < planes.size(); c++) {
            const jpeg_component &component = file.components[c];
            planes[c].last_dc = restarts ? 0 : planes[c].last_dc;
            for (int block = 0; block < component.across * component.down; block++)
                read_block(in, file, component, planes[c],
                           8 * (unit / across * component.down + block / component.across),
                           8 * (unit % across * component.across + block % component.across));
        }
    }
    if (!in.damaged)
        convert(file, planes, rgb);
    return !in.damaged;
}

} // namespace sim
