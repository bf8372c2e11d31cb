/* Each family's conventions, once recognition.c has told which. */
#include "image/model/head.h"

#include "image/model/feed.h"

hr_image_recipe hr_head_recipe(const hr_model *model, const hr_head *head)
{
    if (head->family == HR_FAMILY_DETR)
        return hr_preset_recipe(HR_PRESET_DETR);
    if (head->family != HR_FAMILY_RTDETR)
        return hr_preset_recipe(HR_PRESET_YOLO);
    hr_image_recipe recipe = hr_preset_recipe(HR_PRESET_RTDETR);
    if (hr_model_is_ultralytics(model))
        recipe.format.filter = HR_FILTER_PLAIN_BILINEAR;
    return recipe;
}

hr_box_rules hr_head_rules(const hr_head *head)
{
    bool is_yolo = head->family == HR_FAMILY_YOLO;
    return (hr_box_rules){.threshold = is_yolo ? 0.25F : 0.5F,
                          .suppresses = is_yolo && head->layout != HR_HEAD_SELECTED_ROWS,
                          .iou = head->layout == HR_HEAD_OBJECT_ROWS ? 0.45F : 0.7F,
                          .clips = is_yolo};
}

/* Values from `first` on, in each row of [N, K, width] or [N, K]. */
static hr_strided in_rows(const hr_onnx_tensor *tensor, size_t first)
{
    size_t width = tensor->shape.axes == 3 ? (size_t)tensor->shape.lengths[2] : 1;
    return (hr_strided){
        tensor->values, tensor->type, first, tensor->shape.lengths[1] * width, width, 1};
}

static hr_strided in_columns(const hr_onnx_tensor *tensor, size_t first)
{
    size_t count = (size_t)tensor->shape.lengths[2];
    return (hr_strided){
        tensor->values, tensor->type, first * count, tensor->shape.lengths[1] * count, 1, count};
}

/* With 3 axes, `width` is the least length of the one that is not the candidates'. */
typedef struct {
    int output, axes;
    int64_t width;
    bool is_exact;
} expectation;

static hr_status check_output(const hr_head *head, const hr_onnx_tensor *outputs, size_t slots,
                              expectation expected, hr_error *error)
{
    const hr_onnx_tensor *tensor = &outputs[expected.output];
    const int64_t *lengths = tensor->shape.lengths;
    int candidates = head->layout == HR_HEAD_COLUMNS ? 2 : 1;
    int64_t width = expected.axes == 3 ? lengths[3 - candidates] : 0;
    hr_type type = tensor->type;
    if (tensor->shape.axes == expected.axes && lengths[0] == (int64_t)slots &&
        lengths[candidates] == outputs[head->boxes].shape.lengths[candidates] &&
        lengths[candidates] <= HR_MOST_BOX_ITEMS &&
        (expected.is_exact ? width == expected.width : width >= expected.width) &&
        (type == HR_F32 || type == HR_F16 || type == HR_F64 || type == HR_I32 || type == HR_I64))
        return HR_OK;
    return HR_FAIL(error, HR_BAD_INPUT,
                   "the model gave %s %s for %zu picture%s; expected %d axes, with %d values for "
                   "each box",
                   hr_type_name(type), hr_onnx_shape_text(&tensor->shape).text, slots,
                   hr_plural(slots), expected.axes, (int)HR_MAX(expected.width, 1));
}

static hr_status check_outputs(const hr_head *head, const hr_onnx_tensor *outputs, size_t slots,
                               hr_error *error)
{
    int64_t classes = head->classes;
    expectation expected[3] = {{head->boxes, 3, 4, true}};
    if (head->layout == HR_HEAD_LISTS) {
        expected[1] = (expectation){head->scores, 2, 0, true};
        expected[2] = (expectation){head->labels, 2, 0, true};
    } else if (head->layout == HR_HEAD_QUERIES) {
        expected[1] =
            (expectation){head->scores, 3, classes + (head->family == HR_FAMILY_DETR), true};
    } else {
        int64_t scores = head->layout == HR_HEAD_SELECTED_ROWS
                             ? 2
                             : classes + (head->layout == HR_HEAD_OBJECT_ROWS);
        expected[0] = (expectation){head->boxes, 3, 4 + scores, false};
    }
    for (size_t i = 0; i < HR_COUNT_OF(expected) && expected[i].axes; i++)
        HR_TRY(check_output(head, outputs, slots, expected[i], error));
    return HR_OK;
}

hr_status hr_read_head(const hr_head *head, const hr_onnx_tensor *outputs, size_t slots,
                       hr_raw_boxes *raw, hr_error *error)
{
    HR_TRY(check_outputs(head, outputs, slots, error));
    const hr_onnx_tensor *boxes = &outputs[head->boxes];
    *raw = (hr_raw_boxes){.boxes = in_rows(boxes, 0),
                          .scores = in_rows(boxes, 4),
                          .scoring = HR_SCORES_BEST,
                          .centred = true,
                          .candidates = (uint32_t)boxes->shape.lengths[1],
                          .classes = head->classes};
    switch (head->layout) {
    case HR_HEAD_COLUMNS:
        raw->boxes = in_columns(boxes, 0);
        raw->scores = in_columns(boxes, 4);
        raw->candidates = (uint32_t)boxes->shape.lengths[2];
        break;
    case HR_HEAD_ROWS:
        break;
    case HR_HEAD_OBJECT_ROWS:
        raw->objectness = in_rows(boxes, 4);
        raw->scores = in_rows(boxes, 5);
        break;
    case HR_HEAD_SELECTED_ROWS:
        raw->scoring = HR_SCORES_LISTED;
        raw->labels = in_rows(boxes, 5);
        raw->centred = head->family == HR_FAMILY_RTDETR;
        break;
    case HR_HEAD_QUERIES:
        raw->scoring = head->family == HR_FAMILY_DETR ? HR_SCORES_SOFTMAX : HR_SCORES_SIGMOID;
        raw->scores = in_rows(&outputs[head->scores], 0);
        break;
    case HR_HEAD_LISTS:
        raw->scoring = HR_SCORES_LISTED;
        raw->scores = in_rows(&outputs[head->scores], 0);
        raw->labels = in_rows(&outputs[head->labels], 0);
        raw->centred = false;
        break;
    }
    return HR_OK;
}

/* YOLO counts in the input's pixels. The others count in shares of what they can see, which is the
 * picture if a mask tells them of the padding, or in the size that they were told. */
hr_box_mapping hr_head_mapping(const hr_model *model, const hr_head *head, hr_picture picture,
                               hr_placement placement)
{
    hr_covered seen = {0, 0, placement.height, placement.width};
    hr_extent units = {1, 1};
    if (head->family == HR_FAMILY_YOLO)
        units = (hr_extent){placement.height, placement.width};
    else if (head->layout == HR_HEAD_LISTS)
        units = hr_size_told(picture, placement);
    else if (model->mask >= 0)
        seen = hr_covered_part(placement);
    double unit_x = (double)(seen.right - seen.left) / units.width;
    double unit_y = (double)(seen.bottom - seen.top) / units.height;
    return (hr_box_mapping){
        .origin = {(float)((placement.left - (double)seen.left) / unit_x),
                   (float)((placement.top - (double)seen.top) / unit_y)},
        .scale = {(float)(unit_x * picture.width / placement.resized_width),
                  (float)(unit_y * picture.height / placement.resized_height)},
        .limit = {(float)picture.width, (float)picture.height},
    };
}
