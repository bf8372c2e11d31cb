#include "tests/support/bitmaps.h"

#include <math.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/random.h"
#include "tests/support/testing.h"

void write_bitmap(const char *path, uint32_t height, uint32_t width, uint64_t seed, double shift)
{
    enum { HEADER_BYTES = 54 };
    uint32_t stride = HR_DIVIDE_UP(3 * width, 4) * 4;
    const uint32_t header[] = {HEADER_BYTES + stride * height,
                               0,
                               HEADER_BYTES,
                               40,
                               width,
                               height,
                               1 | 24 << 16,
                               0,
                               0,
                               0,
                               0,
                               0,
                               0};
    hr_bytes file = {0};
    hr_put(&file, "BM", 2);
    HR_PUT(&file, header);
    hr_random random = {seed};
    double across = hr_random_between(&random, 0.2, 0.6),
           down = hr_random_between(&random, 0.2, 0.6);
    for (uint32_t y = 0; y < height; y++)
        for (uint32_t byte = 0, x = 0; byte < stride; x = ++byte / 3)
            HR_PUSH(file, (unsigned char)(128 + 60 * sin(across * (x - shift) + byte % 3) +
                                          60 * cos(down * y)));
    write_file(path, file.items, file.count);
    free(file.items);
}
