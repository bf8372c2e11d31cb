#include "video/sample.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "base/text.h"
#include "formats/mjpeg_write.h"

enum { HEIGHT = 180, WIDTH = 320, RATE = 10, FRAMES = 80, SAMPLES_PER_FRAME = 800 };

/* The whole picture slides, and during the loud frames it does so faster. */
enum { FIRST_LOUD = 40, END_OF_LOUD = 50, CALM_X = 2, CALM_Y = 0, LOUD_X = 4, LOUD_Y = 3 };
enum { CALM_LEVEL = 328, LOUD_LEVEL = 16384 }; /* of a square wave: -40 dB and -6 dB */

/* Every picture is a window on one pattern. */
enum { PATTERN_HEIGHT = 256, PATTERN_WIDTH = 512 };

static const char mixed_job[] =
    "# LiDAR tiles, images and a video in one job. They share the ranks.\n"
    "output: results\n"
    "pipelines:\n"
    "  town:\n"
    "    lidar: tiles\n"
    "    steps:\n"
    "      - features: {k: 20}\n"
    "  pictures:\n"
    "    images: images\n"
    "    steps:\n"
    "      - preprocess: {preset: imagenet}\n"
#ifdef HARROW_HAVE_FFMPEG
    "  slide:                # video.json has the true motion and loudness\n"
    "    video: video\n"
    "    steps:\n"
    "      - flow\n"
    "      - motion\n"
    "      - loudness\n"
    "      - events: {of: loudness, above: -20, high: [motion], name: bang}\n"
    "    keep: [index, time, flow_magnitude, motion, loudness, events]\n"
    "    export: [clips]\n"
#endif
    ;

/* Adds smooth noise of that grain, in colour or in grey, with a range of 64 levels. */
static void add_noise(uint8_t *pattern, int grain, bool in_colour, hr_random *random)
{
    int columns = PATTERN_WIDTH / grain + 1, count = (PATTERN_HEIGHT / grain + 1) * columns;
    uint8_t *knots = hr_alloc((size_t)count, 3);
    for (int i = 0; i < 3 * count; i++)
        knots[i] = in_colour || i % 3 == 0 ? (uint8_t)hr_random_below(random, 64) : knots[i - 1];
    for (int y = 0; y < PATTERN_HEIGHT; y++) {
        for (int i = 0; i < 3 * PATTERN_WIDTH; i++) {
            int x = i / 3, across = x % grain, down = y % grain;
            const uint8_t *top = knots + 3 * (y / grain * columns + x / grain) + i % 3;
            const uint8_t *bottom = top + 3 * columns;
            int sum = (top[0] * (grain - across) + top[3] * across) * (grain - down) +
                      (bottom[0] * (grain - across) + bottom[3] * across) * down;
            pattern[3 * y * PATTERN_WIDTH + i] += (uint8_t)(sum / (grain * grain));
        }
    }
    free(knots);
}

static hr_bytes window(const uint8_t *pattern, size_t top, size_t left, uint32_t height,
                       uint32_t width)
{
    uint8_t *rgb = hr_alloc((size_t)height * width, 3);
    for (size_t y = 0; y < height; y++)
        memcpy(rgb + 3 * y * width, pattern + 3 * ((top + y) * PATTERN_WIDTH + left), 3 * width);
    hr_bytes jpeg = hr_encode_jpeg(rgb, height, width);
    free(rgb);
    return jpeg;
}

static hr_bytes make_video(const uint8_t *pattern)
{
    hr_bytes jpegs[FRAMES];
    int16_t *sound = HR_NEW(int16_t, FRAMES * SAMPLES_PER_FRAME);
    size_t top = PATTERN_HEIGHT - HEIGHT, left = PATTERN_WIDTH - WIDTH;
    for (int frame = 0; frame < FRAMES; frame++) {
        bool is_loud = frame >= FIRST_LOUD && frame < END_OF_LOUD;
        left -= is_loud ? LOUD_X : CALM_X;
        top -= is_loud ? LOUD_Y : CALM_Y;
        jpegs[frame] = window(pattern, top, left, HEIGHT, WIDTH);
        for (int i = 0; i < SAMPLES_PER_FRAME; i++)
            sound[frame * SAMPLES_PER_FRAME + i] =
                (int16_t)((is_loud ? LOUD_LEVEL : CALM_LEVEL) * (i % 20 < 10 ? 1 : -1));
    }
    hr_bytes avi =
        hr_encode_avi(&(hr_movie){HEIGHT, WIDTH, RATE, FRAMES, jpegs, SAMPLES_PER_FRAME, sound});
    for (int frame = 0; frame < FRAMES; frame++)
        free(jpegs[frame].items);
    free(sound);
    return avi;
}

static void add_text(hr_sample_files *files, const char *name, char *text)
{
    HR_PUSH(*files, (hr_sample_file){name, {(unsigned char *)text, strlen(text), strlen(text)}});
}

void hr_add_sample_pictures(int seed, hr_sample_files *files)
{
    static const struct {
        const char *name;
        uint32_t top, left, height, width;
    } images[] = {{"images/wide.jpg", 0, 0, 256, 512},
                  {"images/tall.jpg", 0, 40, 256, 171},
                  {"images/square.jpg", 16, 280, 224, 224},
                  {"images/small.jpg", 100, 200, 75, 100}};
    hr_random random = {(uint64_t)seed};
    uint8_t *pattern = hr_alloc((size_t)PATTERN_HEIGHT * PATTERN_WIDTH, 3);
    for (int grain = 4; grain <= 32; grain *= 2)
        add_noise(pattern, grain, grain >= 16, &random);
    for (size_t i = 0; i < HR_COUNT_OF(images); i++)
        HR_PUSH(*files,
                (hr_sample_file){images[i].name, window(pattern, images[i].top, images[i].left,
                                                        images[i].height, images[i].width)});
    HR_PUSH(*files, (hr_sample_file){"video/slide.avi", make_video(pattern)});
    free(pattern);
    add_text(
        files, "video.json",
        hr_format("{\n  \"video\": \"video/slide.avi\", \"frames\": %d, \"frame_rate\": %d, "
                  "\"size\": [%d, %d],\n  \"calm\": {\"flow\": [%d, %d], \"loudness\": -40.0},\n"
                  "  \"loud\": {\"flow\": [%d, %d], \"loudness\": -6.0, \"start\": %g, "
                  "\"end\": %g}\n}\n",
                  FRAMES, RATE, HEIGHT, WIDTH, CALM_X, CALM_Y, LOUD_X, LOUD_Y,
                  (double)FIRST_LOUD / RATE, (double)END_OF_LOUD / RATE));
    add_text(files, "mixed.yaml", hr_copy(mixed_job));
}
