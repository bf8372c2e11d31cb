#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "job/tile_step.h"
#include "lidar/coordinates.h"
#include "lidar/imagery/sampler.h"

typedef struct {
    char *raster, *infrared;
    int sampling, infrared_band;
    hr_numbers_option bands;
    double white;

    hr_atlas *atlas;
    int fourth_band; /* of `raster`, if infrared comes from there */
} options;

enum { NEAREST, BILINEAR };
enum { MOST_BANDS = 65535 };

static const hr_option option_table[] = {
    {.name = "raster",
     .help = "an orthophoto or a VRT, or a folder or pattern of them",
     .kind = HR_OPTION_COMPANION,
     .offset = offsetof(options, raster),
     .required = true},
    {.name = "sampling",
     .help = "the pixel under a point, or a blend of the four around it",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, sampling),
     .initial = "nearest",
     .choices = (const char *const[]){"nearest", "bilinear", NULL}},
    {.name = "bands",
     .help = "those of red, green and blue, from 1; by default as the file marks them",
     .kind = HR_OPTION_NUMBERS,
     .offset = offsetof(options, bands),
     .least = 1,
     .most = MOST_BANDS,
     .fewest_items = 3,
     .most_items = 3},
    {.name = "white",
     .help = "the value of full brightness; auto takes the most that 8 to 16 bits can hold",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, white),
     .initial = "auto",
     .least = 1e-6,
     .most = 1e12,
     .word_for_zero = "auto"},
    {.name = "infrared",
     .help = "near-infrared images for `ndvi`, given as `raster` is",
     .kind = HR_OPTION_COMPANION,
     .offset = offsetof(options, infrared)},
    {.name = "infrared_band",
     .help = "of `infrared`, or else of `raster`; auto takes the former's first, or the latter's "
             "fourth unless it is alpha",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, infrared_band),
     .initial = "auto",
     .least = 1,
     .most = MOST_BANDS,
     .word_for_zero = "auto"},
    {0},
};

enum { RGB, QUALITY, NDVI };

static const hr_field_spec writes[] = {
    [RGB] = {.name = "rgb",
             .type = HR_U8,
             .shape = {3},
             .unit = "1",
             .meaning = "red, green and blue from 0 to 255; 0 off the image"},
    [QUALITY] = {.name = "rgb_quality",
                 .type = HR_F32,
                 .unit = "1",
                 .meaning = "share of the sample that lay on valid pixels; 0 off the image"},
    [NDVI] = {.name = "ndvi",
              .type = HR_F32,
              .unit = "1",
              .meaning = "(infrared - red) / (infrared + red), where there is infrared"},
    {0},
};

/* `input` may be NULL for a path that is the same for all. */
static hr_status plan_sampling(const options *given, bool of_infrared, const hr_input *input,
                               hr_sampling *sampling, hr_error *error)
{
    *sampling = (hr_sampling){.atlas = given->atlas,
                              .bands = {{0, 0, 0, given->fourth_band}, given->white},
                              .bilinear = given->sampling == BILINEAR};
    for (int i = 0; i < given->bands.count; i++)
        sampling->bands.bands[i] = (int)given->bands.at[i];
    for (int i = 0; i < HR_RASTER_CHANNELS && of_infrared; i++)
        sampling->bands.bands[i] = HR_MAX(given->infrared_band, 1);
    const char *option = of_infrared ? given->infrared : given->raster;
    char *pattern =
        hr_companion_is_fixed(option) ? hr_copy(option) : hr_companion_path(option, input);
    hr_status status = hr_atlas_mosaic(given->atlas, pattern, &sampling->mosaic, error);
    free(pattern);
    return status;
}

/* Tries the first photo, so that wrong bands are refused before any work. */
static hr_status check_fixed(const options *given, bool of_infrared, hr_sampling *sampling,
                             hr_error *error)
{
    const char *option = of_infrared ? given->infrared : given->raster;
    if (!option || !hr_companion_is_fixed(option))
        return HR_OK;
    if (plan_sampling(given, of_infrared, NULL, sampling, error) != HR_OK)
        return HR_BAD_USAGE;
    hr_raster_reader *reader = NULL;
    const char *path = sampling->mosaic->photos.items[0].path;
    hr_status status = hr_raster_open(path, &sampling->bands, &reader, error);
    hr_raster_close(reader);
    if (status != HR_OK)
        hr_error_prefix(error, "%s", path);
    return status == HR_OK ? HR_OK : HR_BAD_USAGE;
}

static bool all_have_fourth_band(const hr_mosaic *mosaic)
{
    for (size_t i = 0; i < mosaic->photos.count; i++)
        if (!mosaic->photos.items[i].header.has_fourth_band)
            return false;
    return true;
}

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    options *chosen = given;
    for (int i = 0; i < chosen->bands.count; i++)
        if (chosen->bands.at[i] != (int)chosen->bands.at[i])
            return HR_FAIL(error, HR_BAD_USAGE, "`bands` takes whole numbers, not %g",
                           chosen->bands.at[i]);
    HR_TRY(hr_raster_load(error));
    chosen->atlas = hr_atlas_create();
    chosen->fourth_band = chosen->infrared ? 0 : chosen->infrared_band;
    hr_sampling colour = {0}, infrared;
    HR_TRY(check_fixed(chosen, false, &colour, error));
    HR_TRY(check_fixed(chosen, true, &infrared, error));
    if (!chosen->infrared && !chosen->fourth_band && chosen->bands.count == 0 && colour.mosaic &&
        all_have_fourth_band(colour.mosaic))
        chosen->fourth_band = 4;

    preparation->fingerprint = (uint64_t)chosen->fourth_band;
    hr_will_write(preparation, writes[RGB]);
    hr_will_write(preparation, writes[QUALITY]);
    if (chosen->infrared || chosen->fourth_band)
        hr_will_write(preparation, writes[NDVI]);
    return HR_OK;
}

static void release(void *given)
{
    hr_atlas_destroy(((options *)given)->atlas);
}

typedef struct {
    hr_point_frame frame;
    hr_box box; /* in its own units */
} claimed_tile;

static hr_status list_parts(const options *given, bool of_infrared, const hr_input *input,
                            const claimed_tile *tile, hr_strings *paths, hr_error *error)
{
    hr_sampling sampling;
    hr_nearby_photos nearby = {0};
    HR_TRY(plan_sampling(given, of_infrared, input, &sampling, error));
    hr_status status = hr_atlas_nearby(given->atlas, sampling.mosaic, &tile->frame, tile->box,
                                       hr_sampling_margin(&sampling), &nearby, error);
    for (size_t i = 0; i < nearby.count; i++) {
        const hr_raster_header *header = &nearby.items[i].photo->header;
        for (size_t part = 0; part < header->parts.count; part++)
            if (hr_boxes_touch(header->parts.items[part].pixels, nearby.items[i].pixels))
                HR_PUSH(*paths, hr_copy(header->parts.items[part].path));
    }
    free(nearby.items);
    return status;
}

/* The unit is what turned the header's box into `metres`. Bounds that were never filled in could
 * mean anywhere. */
static claimed_tile claim_tile(const hr_las_header *header, const char *wkt, hr_box metres)
{
    hr_axis axes[3] = {
        {.scale = header->scale[0], .offset = header->offset[0], .metres_per_unit = 1},
        {.scale = header->scale[1], .offset = header->offset[1], .metres_per_unit = 1}};
    claimed_tile tile = {{wkt, hr_crs_of_wkt(wkt), 1}, hr_claimed_box(header, axes)};
    if (hr_box_is_empty(tile.box))
        return tile;
    tile.frame.metres_per_unit = (fabs(metres.high[0]) + fabs(metres.low[0])) /
                                 (fabs(tile.box.high[0]) + fabs(tile.box.low[0]));
    if (header->low[0] > header->high[0] || (header->low[0] == 0 && header->high[0] == 0))
        tile.box = hr_box_grown(tile.box, HR_FARTHEST_COORDINATE);
    return tile;
}

static hr_status companions(const void *given, const hr_input *input, hr_box box, hr_strings *paths,
                            hr_error *error)
{
    hr_las_file file;
    hr_status status = hr_las_open(input->path, &file, error);
    if (status == HR_OK) {
        char *wkt;
        hr_crs_describe(&file.crs, &(hr_crs){0}, &wkt);
        claimed_tile tile = claim_tile(&file.header, wkt, box);
        status = list_parts(given, false, input, &tile, paths, error);
        if (status == HR_OK && ((const options *)given)->infrared)
            status = list_parts(given, true, input, &tile, paths, error);
        free(wkt);
    }
    hr_las_close(&file);
    return status;
}

static hr_status sample(const hr_step_call *call, bool of_infrared, const double *xyz,
                        hr_drape_sample *samples, hr_error *error)
{
    const char *wkt = hr_attributes_find(call->tile->attributes, "crs");
    hr_sampled_points points = {
        &call->exec, {wkt, hr_crs_of_wkt(wkt), call->metres_per_unit[0]}, xyz, call->wanted_rows};
    hr_sampling sampling;
    size_t coloured;
    HR_TRY(plan_sampling(call->options, of_infrared, call->input, &sampling, error));
    HR_TRY(hr_sample_mosaic(&sampling, &points, samples, &coloured, error));
    if (coloured == 0 && call->tile->own_rows == call->tile->input_rows)
        hr_log_warning("%s: no point lies on %s; if some should, check the CRS of both",
                       call->input->name, sampling.mosaic->pattern);
    return HR_OK;
}

static bool samples_twice(const hr_step_call *call)
{
    return ((const options *)call->options)->infrared && hr_call_field(call, writes[NDVI].name);
}

static hr_status colour_rows(const hr_step_call *call, const double *xyz, hr_drape_sample *samples,
                             hr_error *error)
{
    hr_drape_sample *infrared = samples_twice(call) ? samples + call->wanted_rows : samples;
    HR_TRY(sample(call, false, xyz, samples, error));
    if (infrared != samples)
        HR_TRY(sample(call, true, xyz, infrared, error));
    hr_drape_outputs outputs = {call->wanted_rows,
                                samples,
                                infrared,
                                hr_call_field(call, writes[RGB].name),
                                hr_call_field(call, writes[QUALITY].name),
                                hr_call_field(call, writes[NDVI].name)};
    return hr_drape_finish(&call->exec, &outputs, error);
}

/* GDAL and PROJ run on the host, and need the coordinates there. */
static hr_status run_on_device(const hr_step_call *call, size_t sample_bytes, hr_error *error)
{
    hr_stream *stream = call->exec.stream;
    size_t xyz_bytes = 3 * sizeof(double) * call->wanted_rows;
    void *samples = NULL;
    double *xyz = hr_alloc_data(xyz_bytes, 1, error);
    hr_status status = xyz ? hr_device_alloc(stream, sample_bytes, &samples, error) : HR_NO_MEMORY;
    if (status == HR_OK)
        status = hr_download(stream, xyz, hr_call_field(call, "xyz"), xyz_bytes, error);
    if (status == HR_OK)
        status = hr_device_fill(stream, samples, 0, sample_bytes, error);
    if (status == HR_OK)
        status = colour_rows(call, xyz, samples, error);
    hr_device_free(stream, samples);
    free(xyz);
    return status;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    size_t sample_bytes =
        (samples_twice(call) ? 2 : 1) * call->wanted_rows * sizeof(hr_drape_sample);
    if (call->wanted_rows == 0)
        return HR_OK;
    if (call->exec.stream)
        return run_on_device(call, sample_bytes, error);
    hr_drape_sample *samples = hr_alloc_data(sample_bytes, 1, error);
    if (!samples)
        return HR_NO_MEMORY;
    memset(samples, 0, sample_bytes);
    hr_status status = colour_rows(call, hr_call_field(call, "xyz"), samples, error);
    free(samples);
    return status;
}

const hr_step hr_step_colorize = {
    .name = "colorize",
    .other_name = "colourise",
    .summary = "colour, and NDVI, from orthophotos",
    .help = "Gives each point the colour of the orthophoto at its x and y, reprojecting where the "
            "CRS differs. Of overlapping images, the first by name with a valid pixel counts. "
            "Points off the image are kept, with `rgb_quality` 0. `ndvi` is written if there is "
            "infrared.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"points", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){"xyz", NULL},
    .writes = writes,
    .prepare = prepare,
    .release = release,
    .companions = companions,
    /* Samples of both rasters, taps and their sorting, and coordinates. */
    .scratch_bytes_per_row = 2 * sizeof(hr_drape_sample) + 2 * sizeof(hr_tap) + 5 * sizeof(double),
    .least_device_rows = 1 << 18,
    .run = run,
};
