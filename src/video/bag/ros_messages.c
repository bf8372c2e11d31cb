#include "video/bag/ros_messages.h"

#include <math.h>
#include <stdio.h>

#include "formats/bag/cdr.h"
#include "formats/bag/writer.h"

enum { COVARIANCE_TERMS = 36 };

/* A variance that filters take to mean "do not use this". */
static const double UNKNOWN_VARIANCE = 1e9;

/* As x, y, z and w, with w not negative. It starts from the largest, so as to divide by that. */
static void find_quaternion(const double *pose, double quaternion[4])
{
    double xx = pose[0], yy = pose[5], zz = pose[10];
    double xy = pose[1] + pose[4], xz = pose[2] + pose[8], yz = pose[6] + pose[9];
    double wx = pose[9] - pose[6], wy = pose[2] - pose[8], wz = pose[4] - pose[1];
    const double products[4][4] = {{1 + xx - yy - zz, xy, xz, wx},
                                   {xy, 1 - xx + yy - zz, yz, wy},
                                   {xz, yz, 1 - xx - yy + zz, wz},
                                   {wx, wy, wz, 1 + xx + yy + zz}};
    int largest = 3;
    for (int i = 0; i < 3; i++)
        largest = products[i][i] > products[largest][largest] ? i : largest;
    const double *row = products[largest];
    double length = sqrt(row[0] * row[0] + row[1] * row[1] + row[2] * row[2] + row[3] * row[3]);
    for (int i = 0; i < 4; i++)
        quaternion[i] = row[i] / (row[3] < 0 ? -length : length);
}

static void put_pose(hr_bytes *message, const double *pose)
{
    double values[7] = {pose[3], pose[7], pose[11]};
    find_quaternion(pose, values + 3);
    hr_cdr_put_doubles(message, values, 7);
}

void hr_make_pose_stamped(hr_bytes *message, int64_t stamp, const char *world, const double *pose)
{
    hr_cdr_begin(message);
    hr_put_header(message, stamp, world);
    put_pose(message, pose);
}

static void find_twist(const double *pose, const double *before, double seconds, double twist[6])
{
    double step[12] = {0}, turn[4]; /* the earlier pose, seen from the later one */
    for (int i = 0; i < 12; i++)
        for (int k = 0; k < 3; k++)
            step[i] +=
                pose[4 * k + i / 4] * (before[4 * k + i % 4] - (i % 4 == 3) * pose[4 * k + 3]);
    find_quaternion(step, turn);
    double sine = sqrt(turn[0] * turn[0] + turn[1] * turn[1] + turn[2] * turn[2]);
    double angle_per_sine = sine > 0 ? 2 * atan2(sine, turn[3]) / sine : 0;
    for (int axis = 0; axis < 3; axis++) {
        twist[axis] = -step[4 * axis + 3] / seconds;
        twist[3 + axis] = -turn[axis] * angle_per_sine / seconds;
    }
}

void hr_make_odometry(hr_bytes *message, hr_ros_header header, const char *world,
                      const double *pose, const double *before, double seconds)
{
    hr_cdr_begin(message);
    hr_put_header(message, header.stamp, world);
    hr_cdr_put_text(message, header.camera);
    put_pose(message, pose);
    hr_cdr_put_doubles(message, NULL, COVARIANCE_TERMS);
    double twist[6] = {0}, covariance[COVARIANCE_TERMS] = {0};
    if (before)
        find_twist(pose, before, seconds, twist);
    for (int i = 0; !before && i < COVARIANCE_TERMS; i += 7)
        covariance[i] = UNKNOWN_VARIANCE;
    hr_cdr_put_doubles(message, twist, 6);
    hr_cdr_put_doubles(message, covariance, COVARIANCE_TERMS);
}

static void put_words(hr_bytes *message, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hr_cdr_put_number(message, words[i], 4);
}

/* ROS takes the principal points' offset into the disparity, so that depth is f × t / d, and marks
 * a pixel as invalid by a value below the least. */
void hr_make_disparity_image(hr_bytes *message, hr_ros_header header, const hr_camera *camera,
                             float *disparity, uint32_t height, uint32_t width)
{
    size_t count = (size_t)height * width;
    float least = (float)(camera->right_cx - camera->cx), largest = 0;
    for (size_t i = 0; i < count; i++) {
        largest = disparity[i] > largest ? disparity[i] : largest;
        disparity[i] = (isnan(disparity[i]) ? -1 : disparity[i]) + least;
    }
    hr_cdr_begin(message);
    hr_put_header(message, header.stamp, header.camera);
    hr_put_header(message, header.stamp, header.camera);
    put_words(message, (uint32_t[]){height, width}, 2);
    hr_cdr_put_text(message, "32FC1");
    hr_cdr_put_number(message, false, 1);
    put_words(message, (uint32_t[]){4 * width, (uint32_t)(4 * count)}, 2);
    hr_cdr_put_floats(message, disparity, count);
    hr_cdr_put_floats(message, (float[]){(float)camera->fx, (float)camera->baseline}, 2);
    put_words(message, (uint32_t[]){0, 0, height, width}, 4);
    hr_cdr_put_number(message, false, 1);
    float most = least + 16 * (floorf(largest / 16) + 1);
    hr_cdr_put_floats(message, (float[]){least, most, 1.F / 64}, 3);
}

void hr_begin_detections(hr_bytes *message, hr_ros_header header, uint32_t count)
{
    hr_cdr_begin(message);
    hr_put_header(message, header.stamp, header.camera);
    hr_cdr_put_number(message, count, 4);
}

void hr_add_detection(hr_bytes *message, hr_ros_header header, const float box[4], float score,
                      const char *label, int32_t track)
{
    hr_put_header(message, header.stamp, header.camera);
    hr_cdr_put_number(message, 1, 4);
    hr_cdr_put_text(message, label);
    hr_cdr_put_doubles(message, (double[]){score, 0, 0, 0, 0, 0, 0, 1}, 8); /* and no pose */
    hr_cdr_put_doubles(message, NULL, COVARIANCE_TERMS);
    hr_cdr_put_doubles(
        message, (double[]){box[0] + box[2] / 2., box[1] + box[3] / 2., 0, box[2], box[3]}, 5);
    char id[16] = "";
    if (track > 0)
        snprintf(id, sizeof id, "%d", track);
    hr_cdr_put_text(message, id);
}
