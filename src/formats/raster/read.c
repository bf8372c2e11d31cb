/* Any bands, of any type, as 16-bit colour and whether each pixel has any. */
#include <stdlib.h>
#include <string.h>

#include "formats/raster/library.h"

enum { COLOURS = 3, CACHED_ROWS = 512, LEAST_CACHE_BYTES = 32 << 20, MOST_CACHE_BYTES = 1 << 30 };

struct hr_raster_reader {
    GDALDatasetH dataset;
    int bands[HR_RASTER_CHANNELS], band_count; /* each is read once */
    int plane_of[HR_RASTER_CHANNELS];          /* an index into `bands`, or -1 */
    float gain[HR_RASTER_CHANNELS];
    bool has_nodata;
    float nodata[COLOURS];
    GDALColorTableH palette;
    GDALRasterBandH masks[2]; /* alpha and the file's own mask; either may be NULL */
    int64_t cache_bytes;
};

static GDALRasterBandH band_of(const hr_raster_reader *self, int number)
{
    return hr_gdal.GDALGetRasterBand(self->dataset, number);
}

/* 0 if there is none. */
static int find_band(const hr_raster_reader *self, GDALColorInterp meaning)
{
    for (int number = 1; number <= hr_gdal.GDALGetRasterCount(self->dataset); number++)
        if (hr_gdal.GDALGetRasterColorInterpretation(band_of(self, number)) == meaning)
            return number;
    return 0;
}

static void choose_own_colours(const hr_raster_reader *self, int bands[COLOURS])
{
    bands[0] = find_band(self, GCI_RedBand);
    bands[1] = find_band(self, GCI_GreenBand);
    bands[2] = find_band(self, GCI_BlueBand);
    if (bands[0] && bands[1] && bands[2])
        return;
    for (int i = 0; i < COLOURS; i++)
        bands[i] = hr_gdal.GDALGetRasterCount(self->dataset) < COLOURS ? 1 : i + 1;
}

static hr_status find_white(GDALRasterBandH band, double *white, hr_error *error)
{
    GDALDataType type = hr_gdal.GDALGetRasterDataType(band);
    if (type != GDT_Byte && type != GDT_UInt16)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its values are %s, so `white` must say which is full brightness",
                       hr_gdal.GDALGetDataTypeName(type));
    const char *stated = hr_gdal.GDALGetMetadataItem(band, "NBITS", "IMAGE_STRUCTURE");
    long bits = stated ? strtol(stated, NULL, 10) : 0, most = type == GDT_Byte ? 8 : 16;
    *white = (1 << (bits > 0 && bits < most ? bits : most)) - 1;
    return HR_OK;
}

static hr_status set_channel(hr_raster_reader *self, int channel, int number, double white,
                             hr_error *error)
{
    int count = hr_gdal.GDALGetRasterCount(self->dataset), plane = 0;
    if (number > count)
        return HR_FAIL(error, HR_BAD_INPUT, "it has no band %d, but only %d", number, count);
    while (plane < self->band_count && self->bands[plane] != number)
        plane++;
    self->bands[plane] = number;
    self->band_count = HR_MAX(self->band_count, plane + 1);
    self->plane_of[channel] = plane;
    if (white == 0)
        HR_TRY(find_white(band_of(self, number), &white, error));
    self->gain[channel] = (float)(UINT16_MAX / white);
    if (channel < COLOURS) {
        int has_nodata;
        self->nodata[channel] =
            (float)hr_gdal.GDALGetRasterNoDataValue(band_of(self, number), &has_nodata);
        self->has_nodata &= has_nodata != 0;
    }
    return HR_OK;
}

/* Writers mark a fourth band as alpha unless told otherwise, so a band that is asked for is not. */
static void find_masks(hr_raster_reader *self)
{
    int alpha = find_band(self, GCI_AlphaBand);
    for (int i = 0; i < self->band_count; i++)
        alpha = self->bands[i] == alpha ? 0 : alpha;
    self->masks[0] = alpha ? band_of(self, alpha) : NULL;
    GDALRasterBandH first = band_of(self, self->bands[0]);
    int flags = hr_gdal.GDALGetMaskFlags(first);
    if (flags & GMF_PER_DATASET && !(flags & GMF_ALPHA))
        self->masks[1] = hr_gdal.GDALGetMaskBand(first);
}

/* JPEG and PNG start again from the top if a row has left the cache. */
static void reserve_cache(hr_raster_reader *self)
{
    int block_width, block_height, width = hr_gdal.GDALGetRasterXSize(self->dataset);
    hr_gdal.GDALGetBlockSize(band_of(self, 1), &block_width, &block_height);
    double rows = block_width < width ? 2.0 * block_height : CACHED_ROWS + (double)block_height;
    double bytes = rows * HR_MIN(width, 16.0 * block_width) * sizeof(uint16_t) *
                   hr_gdal.GDALGetRasterCount(self->dataset);
    self->cache_bytes = (int64_t)fmin(fmax(bytes, LEAST_CACHE_BYTES), MOST_CACHE_BYTES);
    hr_gdal_reserve_cache(self->cache_bytes);
}

hr_status hr_raster_open(const char *path, const hr_band_choice *choice, hr_raster_reader **reader,
                         hr_error *error)
{
    hr_raster_reader *self = *reader = HR_NEW(hr_raster_reader, 1);
    HR_TRY(hr_gdal_open(path, &self->dataset, error));
    int bands[HR_RASTER_CHANNELS];
    memcpy(bands, choice->bands, sizeof bands);
    if (bands[0] == 0)
        choose_own_colours(self, bands);
    self->has_nodata = true;
    self->plane_of[COLOURS] = -1;
    for (int i = 0; i < HR_RASTER_CHANNELS && bands[i]; i++)
        HR_TRY(set_channel(self, i, bands[i], choice->white, error));
    if (bands[0] == bands[1] && bands[0] == bands[2])
        self->palette = hr_gdal.GDALGetRasterColorTable(band_of(self, bands[0]));
    find_masks(self);
    reserve_cache(self);
    return HR_OK;
}

void hr_raster_close(hr_raster_reader *reader)
{
    if (reader && reader->dataset) {
        hr_gdal.GDALClose(reader->dataset);
        hr_gdal_reserve_cache(-reader->cache_bytes);
    }
    free(reader);
}

static uint16_t level_of(float value, float gain)
{
    float level = value * gain + 0.5F;
    return level >= UINT16_MAX ? UINT16_MAX : level > 0 ? (uint16_t)level : 0;
}

static bool look_up(GDALColorTableH palette, float index, uint16_t *levels)
{
    GDALColorEntry entry;
    if (!(index >= 0 && index < (float)hr_gdal.GDALGetColorEntryCount(palette)) ||
        !hr_gdal.GDALGetColorEntryAsRGB(palette, (int)index, &entry))
        return false;
    const short colour[COLOURS] = {entry.c1, entry.c2, entry.c3};
    for (int i = 0; i < COLOURS; i++)
        levels[i] = level_of(colour[i], (float)UINT16_MAX / UINT8_MAX);
    return entry.c4 > 0;
}

/* Nodata in only some bands is a colour, such as pure red where nodata is 0. */
static bool convert_pixel(const hr_raster_reader *self, const float *values, uint16_t *levels)
{
    bool is_nodata = self->has_nodata, is_number = true;
    for (int i = 0; i < COLOURS; i++) {
        float value = values[self->plane_of[i]];
        is_nodata &= value == self->nodata[i];
        is_number &= !isnan(value);
        levels[i] = level_of(value, self->gain[i]);
    }
    int fourth = self->plane_of[COLOURS];
    levels[COLOURS] = fourth < 0 ? 0 : level_of(values[fourth], self->gain[COLOURS]);
    return !is_nodata && is_number && (!self->palette || look_up(self->palette, values[0], levels));
}

static bool read_colours(hr_raster_reader *self, const hr_raster_window *to, float *values)
{
    int pixel_bytes = self->band_count * (int)sizeof(float);
    if (hr_gdal.GDALDatasetRasterIO(self->dataset, GF_Read, to->left, to->top, to->width,
                                    to->height, values, to->width, to->height, GDT_Float32,
                                    self->band_count, self->bands, pixel_bytes,
                                    pixel_bytes * to->width, sizeof(float)) != CE_None)
        return false;
    for (size_t y = 0; y < (size_t)to->height; y++)
        for (size_t at = y * to->pitch, end = at + (size_t)to->width; at < end; at++) {
            to->valid[at] = convert_pixel(self, values, to->levels + HR_RASTER_CHANNELS * at);
            values += self->band_count;
        }
    return true;
}

static bool apply_mask(GDALRasterBandH mask, const hr_raster_window *to, float *values)
{
    if (hr_gdal.GDALRasterIO(mask, GF_Read, to->left, to->top, to->width, to->height, values,
                             to->width, to->height, GDT_Float32, 0, 0) != CE_None)
        return false;
    for (size_t y = 0; y < (size_t)to->height; y++)
        for (size_t x = 0; x < (size_t)to->width; x++)
            to->valid[y * to->pitch + x] &= *values++ > 0;
    return true;
}

hr_status hr_raster_read(hr_raster_reader *reader, const hr_raster_window *window, hr_error *error)
{
    float *values = hr_alloc_data((size_t)window->width * (size_t)window->height,
                                  HR_RASTER_CHANNELS * sizeof(float), error);
    if (!values)
        return HR_NO_MEMORY;
    hr_gdal.CPLErrorReset();
    bool read = read_colours(reader, window, values);
    for (size_t i = 0; i < HR_COUNT_OF(reader->masks) && read; i++)
        read = !reader->masks[i] || apply_mask(reader->masks[i], window, values);
    free(values);
    /* A VRT whose source is missing may read as black, and say so only here. */
    return read && !hr_gdal_has_failed() ? HR_OK
                                         : hr_gdal_failed(HR_BAD_INPUT, "read its pixels", error);
}
