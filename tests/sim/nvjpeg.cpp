/* nvJPEG's batched interface, on a GPU with no JPEG engines. One bad file fails its whole batch and
 * spoils the state until that is set up again. */
#include "tests/sim/sim.h"

#include <cstring>

#include "kernels/device/nvjpeg_api.cuh"
#include "tests/sim/baseline_jpeg.h"

struct nvjpeg::library {
    int states = 0;
};

struct nvjpeg::state {
    nvjpeg::library *owner;
    int batch = 0;
    bool busy = false;
};

using namespace nvjpeg;

extern "C" {

create nvjpegCreateEx;
destroy nvjpegDestroy;
create_state nvjpegJpegStateCreate;
destroy_state nvjpegJpegStateDestroy;
get_image_info nvjpegGetImageInfo;
start_batches nvjpegDecodeBatchedInitialize;
decode_batch nvjpegDecodeBatched;

status nvjpegCreateEx(backend kind, device_allocator *, pinned_allocator *, unsigned flags,
                      library **made)
{
    if (!(flags & INTERPOLATE_CHROMA))
        sim::misuse("nvJPEG was not asked to interpolate chroma");
    if (kind == HARDWARE_BACKEND)
        return ARCH_MISMATCH;
    *made = new library();
    return SUCCESS;
}

status nvjpegDestroy(library *handle)
{
    if (handle->states > 0)
        sim::misuse("nvJPEG was destroyed before its states");
    delete handle;
    return SUCCESS;
}

status nvjpegJpegStateCreate(library *handle, state **made)
{
    handle->states++;
    *made = new state{handle};
    return SUCCESS;
}

status nvjpegJpegStateDestroy(state *decoder)
{
    decoder->owner->states--;
    delete decoder;
    return SUCCESS;
}

status nvjpegGetImageInfo(library *, const unsigned char *data, size_t size, int *components,
                          subsampling *chroma, int *widths, int *heights)
{
    sim::jpeg_file file;
    if (!sim::parse_jpeg(data, size, file))
        return JPEG_NOT_SUPPORTED;
    const sim::jpeg_component &luma = file.components[0];
    *components = (int)file.components.size();
    *chroma = *components == 1   ? CSS_GRAY
              : luma.across == 1 ? (luma.down == 1 ? CSS_444 : CSS_440)
                                 : (luma.down == 1 ? CSS_422 : CSS_420);
    for (int c = 0; c < *components; c++) {
        widths[c] = (file.width * file.components[c].across + luma.across - 1) / luma.across;
        heights[c] = (file.height * file.components[c].down + luma.down - 1) / luma.down;
    }
    return SUCCESS;
}

status nvjpegDecodeBatchedInitialize(library *, state *decoder, int batch, int threads,
                                     output_format format)
{
    if (batch < 1 || threads < 1 || format != INTERLEAVED_RGB)
        return INVALID_PARAMETER;
    decoder->batch = batch;
    return SUCCESS;
}

status nvjpegDecodeBatched(library *, state *decoder, const unsigned char *const *data,
                           const size_t *sizes, image *outputs, cudaStream_t stream)
{
    if (decoder->batch == 0 || decoder->busy)
        sim::misuse("nvJPEG's state is not set up, or its last batch has not been waited for");
    std::vector<sim::jpeg_file> files((size_t)decoder->batch);
    std::vector<std::vector<uint8_t>> pixels(files.size());
    for (size_t i = 0; i < files.size(); i++)
        if (!sim::parse_jpeg(data[i], sizes[i], files[i]) ||
            !sim::decode_jpeg(files[i], pixels[i])) {
            decoder->batch = 0;
            return BAD_JPEG;
        }
    decoder->busy = true;
    sim::enqueue(stream, [=, places = std::vector<image>(outputs, outputs + files.size())] {
        for (size_t i = 0; i < files.size(); i++)
            for (size_t y = 0, bytes = (size_t)files[i].width * 3; y < (size_t)files[i].height; y++)
                memcpy(sim::resolve(places[i].channel[0] + y * places[i].pitch[0], bytes, "nvJPEG"),
                       &pixels[i][y * bytes], bytes);
        decoder->busy = false;
        return true;
    });
    return SUCCESS;
}
}
