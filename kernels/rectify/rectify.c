#include "kernels/rectify/arithmetic.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/flow/frames.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { BAND_ROWS = 16 };

typedef struct {
    const hr_warping *warping;
    hr_warp_tap *taps;
    bool finds_taps;
} pass;

/* With the kind fixed, the loop has no branch and is vectorised. */
HR_INLINE void find_taps(hr_warp warp, hr_warp_kind kind, hr_picture size, int y, hr_warp_tap *taps)
{
    warp.kind = kind;
    for (int x = 0; x < (int)size.width; x++)
        taps[x] = hr_find_warp_tap(&warp, x, y, size);
}

static void sample_plain(const uint8_t *from, hr_picture size, const hr_warp_tap *taps,
                         size_t count, uint8_t *to)
{
    for (size_t i = 0; i < count; i++)
        hr_sample_tap(from, size, taps[i], to + 3 * i);
}

#ifdef __x86_64__
/* hr_sample_tap, with a pixel's twelve values in one vector. Each store spills one byte, which the
 * next pixel replaces. */
HR_FOR_AVX2 static void sample_avx2(const uint8_t *from, hr_picture size, const hr_warp_tap *taps,
                                    size_t count, uint8_t *to)
{
    const __m128i by_channel =
        _mm_setr_epi8(0, 3, 8, 11, 1, 4, 9, 12, 2, 5, 10, 13, -1, -1, -1, -1);
    const __m128i low_bytes = _mm_cvtsi32_si128(0x080400);
    const size_t pitch = 3 * (size_t)size.width;
    for (size_t i = 0; i + 1 < count; i++) {
        uint32_t x = taps[i].x / HR_WARP_STEPS - 1, y = taps[i].y / HR_WARP_STEPS - 1;
        if (x >= size.width - 1 || y >= size.height - 1) {
            sample_plain(from, size, taps + i, 1, to + 3 * i);
            continue;
        }
        const uint8_t *corner = from + y * pitch + 3 * (size_t)x;
        int right = (int)(taps[i].x % HR_WARP_STEPS), down = (int)(taps[i].y % HR_WARP_STEPS);
        __m128i values = _mm_unpacklo_epi64(_mm_loadl_epi64((const __m128i *)corner),
                                            _mm_loadl_epi64((const __m128i *)(corner + pitch)));
        __m128i rows = _mm_maddubs_epi16(_mm_shuffle_epi8(values, by_channel),
                                         _mm_set1_epi16((short)(HR_WARP_STEPS + 0xff * right)));
        __m128i sums = _mm_madd_epi16(rows, _mm_set1_epi32(HR_WARP_STEPS + 0xffff * down));
        sums = _mm_srli_epi32(_mm_add_epi32(sums, _mm_set1_epi32(1 << 9)), 10);
        int rgb = _mm_cvtsi128_si32(_mm_shuffle_epi8(sums, low_bytes));
        memcpy(to + 3 * i, &rgb, sizeof rgb);
    }
    sample_plain(from, size, taps + count - 1, 1, to + 3 * (count - 1));
}
#else
#define sample_avx2 sample_plain
#endif

/* A band's taps stay in the cache from one picture to the next. */
HR_INLINE void warp_band(const pass *self, size_t band, __typeof__(sample_plain) *sample)
{
    const hr_warping *warping = self->warping;
    const hr_picture size = *warping->from;
    const hr_warp warp = *warping->warp;
    size_t top = band * BAND_ROWS, bottom = HR_MIN(top + BAND_ROWS, size.height);
    for (size_t y = top; self->finds_taps && y < bottom; y++) {
        hr_warp_tap *row = self->taps + y * size.width;
        if (warp.kind == HR_WARP_POLYNOMIAL)
            find_taps(warp, HR_WARP_POLYNOMIAL, size, (int)y, row);
        else if (warp.kind == HR_WARP_EQUIDISTANT)
            find_taps(warp, HR_WARP_EQUIDISTANT, size, (int)y, row);
        else
            find_taps(warp, HR_NO_WARP, size, (int)y, row);
    }
    size_t first = top * size.width;
    for (size_t i = 0; i < warping->count; i++)
        sample(warping->taken + warping->from[i].offset, size, self->taps + first,
               (bottom - top) * size.width, warping->rectified + warping->to[i].offset + 3 * first);
}

static void warp_band_plain(void *context, size_t band)
{
    warp_band(context, band, sample_plain);
}

HR_FOR_AVX2 static void warp_band_avx2(void *context, size_t band)
{
    warp_band(context, band, sample_avx2);
}

static hr_status warp_on_cpu(const hr_exec *exec, const hr_warping *warping, hr_warp_tap **taps,
                             hr_error *error)
{
    hr_picture size = *warping->from;
    bool finds_taps = !*taps;
    if (finds_taps &&
        !(*taps = hr_alloc_data((size_t)size.height * size.width, sizeof **taps, error)))
        return HR_NO_MEMORY;
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(size.height, BAND_ROWS),
                    exec->isa == HR_ISA_PLAIN ? warp_band_plain : warp_band_avx2,
                    &(pass){warping, *taps, finds_taps});
    return HR_OK;
}

hr_status hr_rectify(const hr_exec *exec, hr_rectifier *rectifier, const hr_picture_view *taken,
                     hr_pictures *rectified, hr_error *error)
{
    const hr_picture *first = taken->each - taken->has_previous;
    size_t count = taken->count + taken->has_previous, before = rectified->list.count;
    if (count == 0)
        return HR_OK;
    HR_TRY(hr_pictures_reserve(rectified, before + count, first->height, first->width, error));
    for (size_t i = 0; i < count; i++)
        HR_TRY(hr_pictures_add(rectified, first->height, first->width, error));
    hr_status status = HR_OK;
    for (int eye = HR_LEFT; eye <= (int)rectified->holds_pairs && status == HR_OK; eye++) {
        size_t skipped = eye == HR_RIGHT ? hr_right_picture(*first).offset - first->offset : 0;
        hr_warping warping = {&rectifier->rig.warps[eye],     taken->pixels + skipped,
                              rectified->pixels + skipped,    first,
                              rectified->list.items + before, count};
        status = exec->stream ? hr_warp_cuda(exec->stream, &warping, error)
                              : warp_on_cpu(exec, &warping, &rectifier->taps[eye], error);
    }
    return status;
}

void hr_rectifier_free(hr_rectifier *rectifier)
{
    for (int eye = HR_LEFT; eye < HR_EYES; eye++) {
        free(rectifier->taps[eye]);
        rectifier->taps[eye] = NULL;
    }
}
