/* Any bytes as an image give pixels or a cause. */
#include <stdlib.h>

#include "formats/image/image.h"
#include "tests/fuzz/fuzz.h"

/* A few bytes can honestly hold a large blank image, which would only be slow. */
enum { MOST_PIXELS = 1 << 18 };

static void require(bool promise)
{
    if (!promise)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t height = 0, width = 0;
    hr_error error = {""};
    hr_status status = hr_image_measure(data, size, &height, &width, &error);
    size_t pixels = (size_t)height * width;
    require(status != HR_OK || (pixels > 0 && pixels <= HR_MOST_IMAGE_PIXELS));
    if (status == HR_OK && pixels <= MOST_PIXELS) {
        uint8_t *rgb = malloc(3 * pixels);
        status = hr_image_decode(data, size, height, width, rgb, &error);
        free(rgb);
    }
    require(status == HR_OK ||
            ((status == HR_BAD_INPUT || status == HR_NO_MEMORY) && error.text[0]));
    return 0;
}
