/* Any bytes as a LiDAR input give finite points or a cause. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "tests/support/tiles.h"

/* A few kilobytes can honestly hold millions of equal points, which would only be slow. */
enum { MOST_ROWS = 100000 };

static void require(bool promise)
{
    if (!promise)
        abort();
}

static void load(const char *path, const hr_lidar_options *options)
{
    hr_loaded loaded;
    hr_error error = {""};
    hr_status status = load_tile(path, options, &loaded, &error);
    require(status == HR_OK || (status == HR_BAD_INPUT && error.text[0]));
    if (status == HR_OK) {
        const double *position = hr_table_find(&loaded.table, "position")->host;
        for (size_t i = 0; i < 3 * loaded.table.rows; i++)
            require(fabs(position[i]) <= 1e9);
    }
    free_loaded_tile(&loaded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[32];
    int descriptor = memfd_create("input", 0);
    require(descriptor >= 0 && write(descriptor, data, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);

    hr_lidar_options options = {.halo = true};
    hr_probe probe;
    hr_frame_name frame;
    hr_error error = {""};
    if (hr_source_lidar.probe(&options, path, &probe, &frame, &error) != HR_OK) {
        require(error.text[0]);
    } else {
        require(hr_box_is_empty(probe.box) == (probe.rows == 0));
        require(hr_box_within(probe.box, (hr_box){{-3e9, -3e9}, {3e9, 3e9}}));
        if (probe.rows <= MOST_ROWS)
            load(path, &options);
    }
    close(descriptor);
    return 0;
}
