#include "video/bag/sample.h"

#include <stdlib.h>

#include "formats/bag/cdr.h"
#include "formats/bag/writer.h"
#include "formats/mjpeg_write.h"
#include "formats/text_output.h"
#include "video/scene.h"

enum { HEIGHT = 180, WIDTH = 240, FRAMES = 16, EYES = 2, METRES = 3, DEGREES = 20 };

static const int64_t FIRST_STAMP = 1700000000000000000, INTERVAL = 100000000;

static const char job[] =
    "# Depth and a trajectory from the sample's bag, and both as a bag again.\n"
    "output: robot-results\n"
    "pipelines:\n"
    "  robot:\n"
    "    bag: bags\n"
    "    topic: /left/image_rect/compressed\n"
    "    right_topic: /right/image_rect/compressed\n"
    "    steps: [{stereo: {max_disparity: 64}}, slam]\n"
    "    keep: [disparity, depth, pose, tracking]\n"
    "    export: [mcap]\n";

typedef struct {
    hr_scene *scene;
    hr_scene_pose *path;
    hr_bytes jpegs[EYES * FRAMES];
} film;

static void render(void *context, size_t i)
{
    film *self = context;
    uint8_t *rgb = hr_alloc((size_t)HEIGHT * WIDTH, 3);
    hr_scene_render(self->scene, &self->path[i / EYES], i % EYES ? HR_RIGHT_VIEW : HR_LEFT_VIEW,
                    rgb, NULL);
    self->jpegs[i] = hr_encode_jpeg(rgb, HEIGHT, WIDTH);
    free(rgb);
}

static void put_camera_info(hr_bytes *message, const hr_camera *camera, double baseline)
{
    double fx = camera->fx, fy = camera->fy, cx = camera->cx, cy = camera->cy;
    hr_cdr_put_number(message, HEIGHT, 4);
    hr_cdr_put_number(message, WIDTH, 4);
    hr_cdr_put_text(message, "plumb_bob");
    hr_cdr_put_number(message, 5, 4);
    hr_cdr_put_doubles(message, NULL, 5);
    hr_cdr_put_doubles(message, (double[]){fx, 0, cx, 0, fy, cy, 0, 0, 1}, 9);
    hr_cdr_put_doubles(message, (double[]){1, 0, 0, 0, 1, 0, 0, 0, 1}, 9);
    hr_cdr_put_doubles(message, (double[]){fx, 0, cx, -fx * baseline, 0, fy, cy, 0, 0, 0, 1, 0},
                       12);
    hr_put(message, (const uint8_t[6 * 4 + 1]){0}, 6 * 4 + 1); /* no binning and no region */
}

static void record(const film *taken, const hr_camera *camera, hr_bytes *mcap, hr_bytes *metadata)
{
    static const char *const topics[EYES][2] = {
        {"/left/image_rect/compressed", "/left/camera_info"},
        {"/right/image_rect/compressed", "/right/camera_info"}};
    hr_bag_writer *writer = hr_bag_writer_create(mcap);
    int images[EYES], infos[EYES];
    for (int eye = 0; eye < EYES; eye++) {
        images[eye] = hr_bag_add_topic(writer, topics[eye][0], "sensor_msgs/msg/CompressedImage");
        infos[eye] = hr_bag_add_topic(writer, topics[eye][1], "sensor_msgs/msg/CameraInfo");
    }
    hr_bytes message = {0};
    for (int i = 0; i < EYES * FRAMES; i++) {
        int64_t stamp = FIRST_STAMP + i / EYES * INTERVAL;
        hr_cdr_begin(&message);
        hr_put_header(&message, stamp, "left_optical");
        size_t header_bytes = message.count;
        put_camera_info(&message, camera, i % EYES ? camera->baseline : 0);
        hr_bag_write(writer, infos[i % EYES], stamp, &message);
        message.count = header_bytes;
        hr_cdr_put_text(&message, "jpeg");
        hr_cdr_put_number(&message, taken->jpegs[i].count, 4);
        hr_put(&message, taken->jpegs[i].items, taken->jpegs[i].count);
        hr_bag_write(writer, images[i % EYES], stamp, &message);
    }
    hr_bag_finish(writer, "hall_0.mcap", metadata);
    hr_bag_writer_destroy(writer);
    free(message.items);
}

void hr_add_sample_bag(int seed, hr_pool *pool, hr_sample_files *files)
{
    hr_scene_settings settings = hr_scene_defaults(HEIGHT, WIDTH);
    settings.seed = seed;
    film taken = {.path = hr_scene_path(FRAMES, METRES, DEGREES)};
    taken.scene = hr_scene_create(&settings, taken.path, FRAMES);
    hr_parallel_for(pool, HR_COUNT_OF(taken.jpegs), render, &taken);
    hr_bytes mcap = {0}, metadata = {0}, poses = {0}, text = {0};
    record(&taken, &settings.camera, &mcap, &metadata);
    for (int i = 0; i < 12 * FRAMES; i++) {
        hr_put_double(&poses, taken.path[i / 12].m[i % 12]);
        hr_put_words(&poses, i % 12 == 11 ? "\n" : " ");
    }
    hr_put_words(&text, job);
    HR_PUSH(*files, (hr_sample_file){"bags/hall/hall_0.mcap", mcap});
    HR_PUSH(*files, (hr_sample_file){"bags/hall/" HR_BAG_METADATA, metadata});
    HR_PUSH(*files, (hr_sample_file){"hall-poses.txt", poses});
    HR_PUSH(*files, (hr_sample_file){"robot.yaml", text});
    for (size_t i = 0; i < HR_COUNT_OF(taken.jpegs); i++)
        free(taken.jpegs[i].items);
    hr_scene_free(taken.scene);
    free(taken.path);
}
