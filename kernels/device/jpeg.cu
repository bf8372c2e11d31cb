#include "kernels/device/library.cuh"

#include <string>
#include <vector>

#include "kernels/device/nvjpeg_api.cuh"

extern "C" {
#include "kernels/device/jpeg.h"
}

struct hr_jpeg_decoder {
    nvjpeg::library *handle;
    nvjpeg::state *state;
    size_t batch; /* what the state is set up for; 0 for nothing */
};

namespace
{

struct nvjpeg_library {
    hr_status status;
    hr_error error;
    nvjpeg::create *nvjpegCreateEx;
    nvjpeg::destroy *nvjpegDestroy;
    nvjpeg::create_state *nvjpegJpegStateCreate;
    nvjpeg::destroy_state *nvjpegJpegStateDestroy;
    nvjpeg::get_image_info *nvjpegGetImageInfo;
    nvjpeg::start_batches *nvjpegDecodeBatchedInitialize;
    nvjpeg::decode_batch *nvjpegDecodeBatched;
};

nvjpeg_library load_nvjpeg()
{
    nvjpeg_library loaded = {};
    std::string file = "libnvjpeg.so." + std::to_string(CUDART_VERSION / 1000);
    loaded.status = hr_load_library(
        file.c_str(),
        {HR_SYMBOL(loaded, nvjpegCreateEx), HR_SYMBOL(loaded, nvjpegDestroy),
         HR_SYMBOL(loaded, nvjpegJpegStateCreate), HR_SYMBOL(loaded, nvjpegJpegStateDestroy),
         HR_SYMBOL(loaded, nvjpegGetImageInfo), HR_SYMBOL(loaded, nvjpegDecodeBatchedInitialize),
         HR_SYMBOL(loaded, nvjpegDecodeBatched)},
        &loaded.error);
    return loaded;
}

const nvjpeg_library &api()
{
    static const nvjpeg_library library = load_nvjpeg();
    return library;
}

hr_status out_of_memory(hr_error *error)
{
    return HR_FAIL(error, HR_DEVICE_NO_MEMORY, "nvJPEG is out of GPU memory");
}

/* nvJPEG writes as many pixels as it finds, so it must agree about the size. */
bool is_suitable(const hr_jpeg_decoder *decoder, const hr_device_jpeg &jpeg)
{
    int components = 0, widths[nvjpeg::MOST_COMPONENTS] = {}, heights[nvjpeg::MOST_COMPONENTS] = {};
    nvjpeg::subsampling chroma = nvjpeg::CSS_444;
    return api().nvjpegGetImageInfo(decoder->handle, jpeg.data, jpeg.size, &components, &chroma,
                                    widths, heights) == nvjpeg::SUCCESS &&
           (components == 1 || components == 3) &&
           ((chroma >= nvjpeg::CSS_444 && chroma <= nvjpeg::CSS_440) ||
            chroma == nvjpeg::CSS_GRAY) &&
           (uint32_t)widths[0] == jpeg.width && (uint32_t)heights[0] == jpeg.height;
}

/* All are decoded, or none. The wait frees the state for the next batch, and shows a real fault. */
hr_status decode_together(hr_jpeg_decoder *decoder, hr_stream *stream, hr_device_jpeg *const *jpegs,
                          size_t count, hr_error *error)
{
    std::vector<const unsigned char *> files(count);
    std::vector<size_t> sizes(count);
    std::vector<nvjpeg::image> outputs(count);
    for (size_t i = 0; i < count; i++) {
        files[i] = jpegs[i]->data;
        sizes[i] = jpegs[i]->size;
        outputs[i] = {{jpegs[i]->rgb}, {(size_t)jpegs[i]->width * 3}};
    }
    nvjpeg::status result = nvjpeg::SUCCESS;
    if (decoder->batch != count)
        result = api().nvjpegDecodeBatchedInitialize(decoder->handle, decoder->state, (int)count, 1,
                                                     nvjpeg::INTERLEAVED_RGB);
    if (result == nvjpeg::SUCCESS)
        result = api().nvjpegDecodeBatched(decoder->handle, decoder->state, files.data(),
                                           sizes.data(), outputs.data(), hr_cuda_stream(stream));
    decoder->batch = result == nvjpeg::SUCCESS ? count : 0;
    if (result != nvjpeg::SUCCESS)
        cudaGetLastError();
    HR_TRY(hr_stream_wait(stream, error));
    for (size_t i = 0; i < count; i++)
        jpegs[i]->decoded = result == nvjpeg::SUCCESS;
    return result == nvjpeg::ALLOCATOR_FAILURE ? out_of_memory(error) : HR_OK;
}

/* A failed batch does not say which file it failed on, so it is halved until that is alone. */
hr_status decode_or_halve(hr_jpeg_decoder *decoder, hr_stream *stream, hr_device_jpeg *const *jpegs,
                          size_t count, hr_error *error)
{
    HR_TRY(decode_together(decoder, stream, jpegs, count, error));
    if (count == 1 || jpegs[0]->decoded)
        return HR_OK;
    HR_TRY(decode_or_halve(decoder, stream, jpegs, count / 2, error));
    return decode_or_halve(decoder, stream, jpegs + count / 2, count - count / 2, error);
}

nvjpeg::status start(hr_jpeg_decoder *decoder, nvjpeg::backend backend)
{
    nvjpeg::status result = api().nvjpegCreateEx(backend, nullptr, nullptr,
                                                 nvjpeg::INTERPOLATE_CHROMA, &decoder->handle);
    if (result != nvjpeg::SUCCESS)
        return result;
    result = api().nvjpegJpegStateCreate(decoder->handle, &decoder->state);
    if (result != nvjpeg::SUCCESS)
        api().nvjpegDestroy(decoder->handle);
    return result;
}

} // namespace

hr_status hr_jpeg_decoder_open(hr_jpeg_decoder **decoder, hr_error *error)
{
    *decoder = nullptr;
    if (api().status != HR_OK)
        return HR_FAIL(error, api().status, "%s", api().error.text);
    hr_jpeg_decoder opened = {};
    /* Only some GPUs have JPEG engines; the others decode with kernels. */
    nvjpeg::status result = start(&opened, nvjpeg::HARDWARE_BACKEND);
    if (result != nvjpeg::SUCCESS && result != nvjpeg::ALLOCATOR_FAILURE)
        result = start(&opened, nvjpeg::DEFAULT_BACKEND);
    cudaGetLastError();
    if (result == nvjpeg::ALLOCATOR_FAILURE)
        return out_of_memory(error);
    if (result != nvjpeg::SUCCESS)
        return HR_FAIL(error, HR_BAD_USAGE, "nvJPEG does not start (status %d)", (int)result);
    *decoder = new hr_jpeg_decoder(opened);
    return HR_OK;
}

void hr_jpeg_decoder_close(hr_jpeg_decoder *decoder)
{
    api().nvjpegJpegStateDestroy(decoder->state);
    api().nvjpegDestroy(decoder->handle);
    delete decoder;
}

hr_status hr_decode_jpegs(hr_jpeg_decoder *decoder, hr_stream *stream, hr_device_jpeg *jpegs,
                          size_t count, hr_error *error)
{
    std::vector<hr_device_jpeg *> suitable;
    for (size_t i = 0; i < count; i++) {
        jpegs[i].decoded = false;
        if (is_suitable(decoder, jpegs[i]))
            suitable.push_back(&jpegs[i]);
    }
    if (suitable.empty())
        return HR_OK;
    /* The JPEG engines do not wait their turn on the stream, whose earlier work may use the memory.
     */
    HR_TRY(hr_stream_wait(stream, error));
    return decode_or_halve(decoder, stream, suitable.data(), suitable.size(), error);
}
