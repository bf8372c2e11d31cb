/* Video files, through FFmpeg. A scan reads a file's packets, decoding few or none, and gives its
 * timeline: every frame that one sequential decode would show, and the frames at which decoding can
 * start afresh. Any thread may call these, each object from one at a time. Failures do not name the
 * file. */
#pragma once

#include "base/bytes.h"
#include "kernels/pictures.h"

/* Loads FFmpeg, or says with HR_BAD_USAGE why there is none. The others do this as needed. */
hr_status hr_video_load(hr_error *error);

/* What a file claims. An unknown length is estimated, or 0. */
typedef struct {
    uint32_t height, width; /* upright */
    double seconds, frame_rate;
} hr_video_header;

hr_status hr_video_read_header(const char *path, hr_video_header *header, hr_error *error);

/* Each frame's seconds from the first, which never fall. There is at least one, and the caller
 * frees them. */
hr_status hr_video_frame_times(const char *path, double **times, size_t *count, hr_error *error);

typedef struct {
    double time;
    uint32_t packet; /* the stream's packet that holds it */
    bool is_entry;   /* it and all later frames can be decoded without earlier packets */
} hr_timeline_frame;

typedef struct {
    uint32_t height, width; /* of the first frame, upright; later ones are scaled to this */
    const char *codec;
    double tick;                       /* seconds in one step of the file's clock */
    double origin;                     /* the first frame's time on that clock */
    const char *damage;                /* why frames are missing or spoilt, or NULL */
    HR_LIST(hr_timeline_frame) frames; /* as shown; at least one, and the first is an entry */
    struct hr_scan *scan;
} hr_timeline;

/* The timeline is the caller's to free even on failure. */
hr_status hr_timeline_read(const char *path, hr_timeline *timeline, hr_error *error);
void hr_timeline_free(hr_timeline *timeline);

/* All that a reader needs to give those of the frames from the entry `first` to before `end` that
 * are `kept`, which has an item for each of the timeline's. */
hr_bytes hr_timeline_segment(const hr_timeline *timeline, size_t first, size_t end,
                             const bool *kept);

typedef struct {
    bool pictures;  /* without them nothing is decoded */
    bool last_only; /* give only the last frame, unless that is lost */
    bool wants_device;
    int threads;
    hr_pool *pool;
    hr_isa isa;
} hr_video_settings;

typedef struct {
    int64_t index; /* in the timeline; -1 when the segment has ended */
    double time;
} hr_video_frame;

typedef struct hr_video_reader hr_video_reader;

/* `path` must outlast the reader, which is closed even if opening failed. */
hr_status hr_video_open(const char *path, const hr_bytes *segment,
                        const hr_video_settings *settings, hr_video_reader **opened,
                        hr_error *error);

/* Adds the next frame to `pictures`, unless that is NULL. */
hr_status hr_video_next(hr_video_reader *reader, hr_video_frame *frame, hr_pictures *pictures,
                        hr_error *error);

/* The first fault that decoding has met, or NULL. */
const char *hr_video_damage(const hr_video_reader *reader);
void hr_video_close(hr_video_reader *reader); /* accepts NULL */

/* A stretch of sound. */
typedef struct {
    double time;        /* of the first sample, on the timeline's clock */
    double rate;        /* samples a second */
    const float *power; /* each sample's square, at full scale 1, as a mean over the channels */
    size_t count;
} hr_sound;

/* Passes the main audio stream to `listen`, in order. `*found` says whether there is one. */
hr_status hr_video_read_sound(const char *path, void (*listen)(void *context, hr_sound sound),
                              void *context, bool *found, hr_error *error);

/* Copying stretches of a video, and its main audio stream, without re-encoding. */
typedef struct hr_clipper hr_clipper;

/* `path` must outlast the clipper, which is closed even if opening failed. */
hr_status hr_clipper_open(const char *path, hr_clipper **opened, hr_error *error);
void hr_clipper_close(hr_clipper *clipper); /* accepts NULL */

/* Of a container that takes the streams: "mp4", "mov", "webm" or "mkv". */
const char *hr_clipper_extension(const hr_clipper *clipper);

/* The clip runs from the last keyframe at or before `start` to at least `end`. */
hr_status hr_clipper_write(hr_clipper *clipper, double start, double end, const char *path,
                           hr_error *error);
