#include <ctype.h>
#include <stdlib.h>

#include "formats/video/video.h"
#include "job/exporter.h"

/* Seconds shown before and after an event. */
static const double margin = 1;

typedef struct {
    size_t count;
    const char **names;
    double *starts, *ends;
} events;

static hr_status read_column(hr_result_reader *result, const char *name, hr_type type, size_t count,
                             void *values, hr_error *error)
{
    const hr_stored_field *field = hr_result_find(result, "events", name);
    if (!field)
        return HR_FAIL(error, HR_BAD_INPUT, "its result has no /events/%s", name);
    return hr_result_read(result, field, 0, count, type, values, error);
}

/* An event's name is the user's text, so only its plain characters go into a file's name. */
static char *suffix_for(size_t event, const char *name, const char *extension)
{
    char *plain = hr_format("%.40s", name);
    for (char *next = plain; *next; next++)
        if (!isascii(*next) || !(isalnum((unsigned char)*next) || *next == '-'))
            *next = '_';
    char *suffix = hr_format(".%03zu-%s.%s", event + 1, plain, extension);
    free(plain);
    return suffix;
}

static hr_status write_all(hr_export_call *call, const events *found, hr_clipper **clipper,
                           hr_error *error)
{
    HR_TRY(read_column(call->result, "name", HR_TEXT, found->count, found->names, error));
    HR_TRY(read_column(call->result, "start", HR_F64, found->count, found->starts, error));
    HR_TRY(read_column(call->result, "end", HR_F64, found->count, found->ends, error));
    HR_TRY(hr_clipper_open(call->input.path, clipper, error));
    for (size_t i = 0; i < found->count; i++) {
        char *suffix = suffix_for(i, found->names[i], hr_clipper_extension(*clipper));
        const char *path = call->file(call, suffix);
        free(suffix);
        HR_TRY(hr_clipper_write(*clipper, found->starts[i] - margin, found->ends[i] + margin, path,
                                error));
    }
    return HR_OK;
}

static hr_status write_clips(hr_export_call *call, hr_error *error)
{
    const hr_stored_field *starts = hr_result_find(call->result, "events", "start");
    if (!starts)
        return HR_FAIL(error, HR_BAD_INPUT, "its result has no events; add the step `events`");
    size_t count = starts->rows;
    if (count == 0)
        return HR_OK;
    events found = {count, HR_NEW(const char *, count), HR_NEW(double, count),
                    HR_NEW(double, count)};
    hr_clipper *clipper = NULL;
    hr_status status = write_all(call, &found, &clipper, error);
    hr_clipper_close(clipper);
    free(found.names);
    free(found.starts);
    free(found.ends);
    return status;
}

const hr_exporter hr_exporter_clips = {
    .name = "clips",
    .summary = "a video file for each event, cut without re-encoding and with its sound",
    .version = 1,
    .sources = (const char *const[]){"video", NULL},
    .needs = (const char *const[]){"events/name", "events/start", "events/end", NULL},
    .reads_input = true,
    .load = hr_video_load,
    .write = write_clips,
};
