/* Any bytes as a calibration give a camera that steps can compute with, or a cause. */
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "video/rig.h"

static void require(bool promise)
{
    if (!promise)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("calibration", MFD_CLOEXEC);
    require(file >= 0 && write(file, data, size) == (ssize_t)size);
    hr_rig_options options = {.calibration = hr_format("/proc/self/fd/%d", file)};
    for (int is_pair = 0; is_pair < 2; is_pair++) {
        hr_error error = {""};
        hr_cutting cutting = {.height = 480, .width = 640};
        hr_status status = hr_calibrate_from_files(&options, &(hr_input){"/left.mp4", "left.mp4"},
                                                   is_pair, &cutting, &error);
        hr_camera c = cutting.rig.camera;
        require(status == HR_OK ? c.fx > 0 && c.fy > 0 && c.baseline >= 0 &&
                                      isfinite(c.fx + c.fy + c.cx + c.cy + c.right_cx + c.baseline)
                                : status == HR_BAD_INPUT && error.text[0]);
        hr_attributes_free(&cutting.attributes);
    }
    free(options.calibration);
    close(file);
    return 0;
}
