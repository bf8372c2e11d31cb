/* The fields of the message types that are written, as of ROS 2 Humble and later. */
#include <string.h>

#include "formats/bag/cdr.h"
#include "formats/bag/writer.h"
#include "formats/text_output.h"

#define HEADER "std_msgs/Header header\n"
#define XYZ "float64 x\nfloat64 y\nfloat64 z\n"
#define COVARIANCE "float64[36] covariance\n"
#define RULE "========================================"

static const struct {
    const char *name, *fields;
} types[] = {
    {"builtin_interfaces/Time", "int32 sec\nuint32 nanosec\n"},
    {"std_msgs/Header", "builtin_interfaces/Time stamp\nstring frame_id\n"},
    {"geometry_msgs/Point", XYZ},
    {"geometry_msgs/Vector3", XYZ},
    {"geometry_msgs/Quaternion", "float64 x 0\nfloat64 y 0\nfloat64 z 0\nfloat64 w 1\n"},
    {"geometry_msgs/Pose", "geometry_msgs/Point position\ngeometry_msgs/Quaternion orientation\n"},
    {"geometry_msgs/Twist", "geometry_msgs/Vector3 linear\ngeometry_msgs/Vector3 angular\n"},
    {"geometry_msgs/PoseStamped", HEADER "geometry_msgs/Pose pose\n"},
    {"geometry_msgs/PoseWithCovariance", "geometry_msgs/Pose pose\n" COVARIANCE},
    {"geometry_msgs/TwistWithCovariance", "geometry_msgs/Twist twist\n" COVARIANCE},
    {"nav_msgs/Odometry", HEADER "string child_frame_id\ngeometry_msgs/PoseWithCovariance pose\n"
                                 "geometry_msgs/TwistWithCovariance twist\n"},
    {"sensor_msgs/RegionOfInterest",
     "uint32 x_offset\nuint32 y_offset\nuint32 height\nuint32 width\nbool do_rectify\n"},
    {"sensor_msgs/Image", HEADER "uint32 height\nuint32 width\nstring encoding\n"
                                 "uint8 is_bigendian\nuint32 step\nuint8[] data\n"},
    {"sensor_msgs/CompressedImage", HEADER "string format\nuint8[] data\n"},
    {"sensor_msgs/CameraInfo",
     HEADER "uint32 height\nuint32 width\nstring distortion_model\nfloat64[] d\nfloat64[9] k\n"
            "float64[9] r\nfloat64[12] p\nuint32 binning_x\nuint32 binning_y\n"
            "sensor_msgs/RegionOfInterest roi\n"},
    {"stereo_msgs/DisparityImage",
     HEADER "sensor_msgs/Image image\nfloat32 f\nfloat32 t\n"
            "sensor_msgs/RegionOfInterest valid_window\n"
            "float32 min_disparity\nfloat32 max_disparity\nfloat32 delta_d\n"},
    {"vision_msgs/Point2D", "float64 x\nfloat64 y\n"},
    {"vision_msgs/Pose2D", "vision_msgs/Point2D position\nfloat64 theta\n"},
    {"vision_msgs/BoundingBox2D", "vision_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y\n"},
    {"vision_msgs/ObjectHypothesis", "string class_id\nfloat64 score\n"},
    {"vision_msgs/ObjectHypothesisWithPose",
     "vision_msgs/ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose\n"},
    {"vision_msgs/Detection2D", HEADER "vision_msgs/ObjectHypothesisWithPose[] results\n"
                                       "vision_msgs/BoundingBox2D bbox\nstring id\n"},
    {"vision_msgs/Detection2DArray", HEADER "vision_msgs/Detection2D[] detections\n"},
};

enum { TYPES = HR_COUNT_OF(types) };

static void put_used_types(hr_bytes *text, size_t user, bool is_put[TYPES])
{
    for (const char *line = types[user].fields; *line; line = strchr(line, '\n') + 1) {
        size_t length = strcspn(line, "[ ");
        for (size_t i = 0; i < TYPES; i++) {
            if (is_put[i] || strncmp(types[i].name, line, length) != 0 || types[i].name[length])
                continue;
            is_put[i] = true;
            hr_put_words(text, RULE RULE "\nMSG: ");
            hr_put_words(text, types[i].name);
            hr_put_words(text, "\n");
            hr_put_words(text, types[i].fields);
            put_used_types(text, i, is_put);
        }
    }
}

void hr_put_definition(hr_bytes *text, const char *type)
{
    for (size_t i = 0; i < TYPES; i++) {
        if (hr_equal(strrchr(types[i].name, '/'), strrchr(type, '/'))) {
            hr_put_words(text, types[i].fields);
            put_used_types(text, i, (bool[TYPES]){false});
        }
    }
}

void hr_put_header(hr_bytes *message, int64_t stamp, const char *frame_id)
{
    int64_t rest = stamp % 1000000000, seconds = stamp / 1000000000 - (rest < 0);
    hr_cdr_put_number(message, (uint64_t)seconds, 4);
    hr_cdr_put_number(message, (uint64_t)(rest < 0 ? rest + 1000000000 : rest), 4);
    hr_cdr_put_text(message, frame_id);
}
