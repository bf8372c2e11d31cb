#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/drape/drape.h"
}

static __global__ void sample_taps(hr_drape_patch patch, const hr_tap *__restrict__ taps,
                                   size_t count, hr_drape_sample *__restrict__ samples)
{
    size_t i = hr_grid_index();
    if (i >= count)
        return;
    hr_tap tap = taps[i];
    samples[tap.row] = hr_drape_tap(&patch, tap);
}

static __global__ void finish_rows(hr_drape_outputs outputs)
{
    size_t row = hr_grid_index();
    if (row < outputs.rows)
        hr_drape_row(&outputs, row);
}

template <typename T>
static hr_status upload(hr_stream *stream, hr_scratch<T> &to, const T *from, size_t count,
                        hr_error *error)
{
    HR_TRY(to.allocate(count, error));
    return hr_upload(stream, to.get(), from, count * sizeof(T), error);
}

hr_status hr_drape_cuda(hr_stream *stream, const hr_drape_patch *patch, const hr_tap *taps,
                        size_t count, hr_drape_sample *samples, hr_error *error)
{
    if (count == 0)
        return HR_OK;
    size_t pixels = (size_t)patch->width * patch->height;
    hr_scratch<uint16_t> levels(stream);
    hr_scratch<uint8_t> valid(stream);
    hr_scratch<hr_tap> device_taps(stream);
    HR_TRY(upload(stream, levels, patch->levels, HR_DRAPE_CHANNELS * pixels, error));
    HR_TRY(upload(stream, valid, patch->valid, pixels, error));
    HR_TRY(upload(stream, device_taps, taps, count, error));
    hr_drape_patch on_device = *patch;
    on_device.levels = levels.get();
    on_device.valid = valid.get();
    return hr_launch(stream, "sample an image", hr_grid_over(count), error, sample_taps, on_device,
                     device_taps.get(), count, samples);
}

hr_status hr_drape_finish_cuda(hr_stream *stream, const hr_drape_outputs *outputs, hr_error *error)
{
    return hr_launch(stream, "finish colours", hr_grid_over(outputs->rows), error, finish_rows,
                     *outputs);
}
