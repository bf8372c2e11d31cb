/* Telling a detector's family and layout. */
#include <stdlib.h>
#include <string.h>

#include "image/model/files.h"
#include "image/model/head.h"

enum {
    SELECTED_WIDTH = 6,
    USUAL_SELECTED = 100,
    MOST_SELECTED = 2000,
    DETR_QUERIES = 100,
    RTDETR_QUERIES = 300
};

static const char *const expectations[] = {
    [HR_FAMILY_AUTO] = "YOLO's [N, 4 + classes, anchors] or [N, boxes, 6], DETR's or RT-DETR's "
                       "logits [N, queries, classes] and pred_boxes [N, queries, 4], or labels "
                       "[N, K], boxes [N, K, 4] and scores [N, K]; `infer` runs other models",
    [HR_FAMILY_YOLO] = "[N, 4 + classes, anchors] or [N, boxes, 6] of YOLO",
    [HR_FAMILY_YOLO_END2END] = "[N, boxes, 6] of YOLO without NMS",
    [HR_FAMILY_YOLOV5] = "[N, anchors, 5 + classes] of YOLOv5",
    [HR_FAMILY_RTDETR] = "logits [N, queries, classes] and pred_boxes [N, queries, 4] of RT-DETR, "
                         "or labels [N, K], boxes [N, K, 4] and scores [N, K] with the input "
                         "orig_target_sizes",
    [HR_FAMILY_DETR] = "logits [N, queries, classes + 1] and pred_boxes [N, queries, 4] of DETR",
};

static const hr_onnx_shape *shape_of(const hr_model *model, int output)
{
    return &model->graph.outputs.items[output].shape;
}

/* An output that leaves its axes unsaid is checked after each pass, as all are. */
static bool may_have(const hr_model *model, int output, int axes, int64_t last)
{
    if (output < 0 || !model->graph.outputs.items[output].is_numeric)
        return false;
    const hr_onnx_shape *shape = shape_of(model, output);
    int64_t length = shape->axes == axes ? shape->lengths[axes - 1] : 0;
    return shape->axes < 0 || length == HR_ANY_LENGTH || (length > 0 && (!last || length == last));
}

/* The first output with such a word in its name, or -1. */
static int find_output(const hr_model *model, const char *word)
{
    for (size_t i = 0; i < model->graph.outputs.count; i++)
        if (strcasestr(model->graph.outputs.items[i].name, word))
            return (int)i;
    return -1;
}

static bool has_fractions(const hr_model *model, int output)
{
    hr_type type = model->graph.outputs.items[output].type;
    return type == HR_F16 || type == HR_F32 || type == HR_F64;
}

/* Where names do not tell, there are three: the labels are the integers. */
static bool find_lists(const hr_model *model, hr_head *head)
{
    *head = (hr_head){.family = HR_FAMILY_RTDETR,
                      .layout = HR_HEAD_LISTS,
                      .boxes = find_output(model, "box"),
                      .scores = find_output(model, "score"),
                      .labels = find_output(model, "label")};
    if (HR_MIN(head->boxes, HR_MIN(head->scores, head->labels)) < 0 &&
        model->graph.outputs.count == 3) {
        head->boxes = head->scores = head->labels = -1;
        for (int i = 0; i < 3; i++)
            *(shape_of(model, i)->axes == 3 ? &head->boxes
              : has_fractions(model, i)     ? &head->scores
                                            : &head->labels) = i;
    }
    return model->source_size >= 0 && may_have(model, head->boxes, 3, 4) &&
           may_have(model, head->scores, 2, 0) && may_have(model, head->labels, 2, 0);
}

/* Where names do not tell, there are two, and the boxes come second if both have rows of four.
 * Outputs named as scores may have been through their sigmoid, so they are not taken for logits. */
static bool find_queries(const hr_model *model, hr_head *head)
{
    *head = (hr_head){.layout = HR_HEAD_QUERIES,
                      .boxes = find_output(model, "pred_boxes"),
                      .scores = find_output(model, "logit")};
    if (head->boxes < 0)
        head->boxes = find_output(model, "box");
    if (model->graph.outputs.count == 2 && head->scores < 0) {
        if (find_output(model, "score") >= 0 || find_output(model, "prob") >= 0 ||
            find_output(model, "conf") >= 0)
            return false;
        if (head->boxes < 0)
            head->boxes = may_have(model, 1, 3, 4);
        head->scores = 1 - head->boxes;
    } else if (model->graph.outputs.count == 2 && head->boxes < 0) {
        head->boxes = 1 - head->scores;
    }
    return head->boxes != head->scores && may_have(model, head->boxes, 3, 4) &&
           may_have(model, head->scores, 3, 0);
}

static bool names_rtdetr(const char *text)
{
    return strcasestr(text, "rtdetr") || strcasestr(text, "rt-detr") || strcasestr(text, "rt_detr");
}

static bool has_softmax(const char *model_type)
{
    return hr_equal(model_type, "detr") || hr_equal(model_type, "table-transformer") ||
           hr_equal(model_type, "yolos");
}

/* By the file's name or else its folder's, or else by whether its pictures are normalised. */
static hr_family suggested_family(const hr_model *model)
{
    char *folder = hr_model_folder(model->graph.path);
    const char *names[] = {strrchr(model->graph.path, '/'), strrchr(folder, '/')};
    hr_family family = HR_FAMILY_AUTO;
    for (size_t i = 0; i < HR_COUNT_OF(names) && family == HR_FAMILY_AUTO; i++)
        if (names[i] && strcasestr(names[i], "detr"))
            family = names_rtdetr(names[i]) ? HR_FAMILY_RTDETR : HR_FAMILY_DETR;
    free(folder);
    if (family != HR_FAMILY_AUTO || model->recipe_is_assumed)
        return family;
    return model->recipe.format.mean[0] != 0 ? HR_FAMILY_DETR : HR_FAMILY_RTDETR;
}

/* DETR has one logit more than classes. HR_FAMILY_AUTO if nothing tells. */
static hr_family family_of_queries(const hr_model *model, const hr_head_hints *hints, hr_head *head)
{
    const hr_onnx_shape *logits = shape_of(model, head->scores);
    int64_t queries = logits->lengths[1], width = logits->lengths[2];
    const int64_t *input = model->graph.inputs.items[model->pixels].shape.lengths;
    if (hints->family != HR_FAMILY_AUTO)
        return hints->family;
    if (*hints->model_type)
        return has_softmax(hints->model_type) ? HR_FAMILY_DETR : HR_FAMILY_RTDETR;
    if (hints->names > 0 && width > 0)
        return (int64_t)hints->names + 1 == width ? HR_FAMILY_DETR : HR_FAMILY_RTDETR;
    head->is_guessed = true;
    hr_family suggested = queries == RTDETR_QUERIES ? HR_FAMILY_RTDETR : suggested_family(model);
    if (suggested != HR_FAMILY_AUTO)
        return suggested;
    if (queries == DETR_QUERIES || model->mask >= 0)
        return HR_FAMILY_DETR;
    return input[2] > 0 ? HR_FAMILY_RTDETR : HR_FAMILY_AUTO;
}

static bool settle_queries(const hr_model *model, const hr_head_hints *hints, hr_head *head)
{
    const hr_onnx_shape *logits = shape_of(model, head->scores);
    head->family = family_of_queries(model, hints, head);
    int64_t classes = (int64_t)hints->names;
    if (logits->axes == 3 && logits->lengths[2] > 0)
        classes = logits->lengths[2] - (head->family == HR_FAMILY_DETR);
    head->classes = (uint32_t)HR_MIN(classes, INT32_MAX);
    return classes > 0 && (head->family == HR_FAMILY_AUTO || head->family >= HR_FAMILY_RTDETR);
}

static bool is_ultralytics_rtdetr(const hr_model *model)
{
    if (*hr_model_metadata(model, "head"))
        return hr_equal(hr_model_metadata(model, "head"), "RTDETRDecoder");
    return names_rtdetr(hr_model_metadata(model, "description"));
}

/* Masks and keypoints follow the classes, and are passed over. */
static bool has_extra_values(const hr_model *model)
{
    const char *task = hr_model_metadata(model, "task");
    return hr_equal(task, "segment") || hr_equal(task, "pose");
}

static bool says_end2end(const hr_model *model)
{
    return hr_equal(hr_model_metadata(model, "end2end"), "True") ||
           strstr(hr_model_metadata(model, "args"), "'nms': True");
}

/* YOLOv5 has three anchors in each cell of its grids, and later ones have one. */
static bool has_three_anchors(const hr_model *model, int64_t anchors)
{
    const int64_t *input = model->graph.inputs.items[model->pixels].shape.lengths;
    int64_t cells = model->channels_last ? input[1] * input[2] : input[2] * input[3];
    return anchors * 1024 == 3 * cells * (16 + 4 + 1);
}

static hr_head_layout layout_of_one(const hr_model *model, const hr_head_hints *hints)
{
    int64_t middle = shape_of(model, 0)->lengths[1], last = shape_of(model, 0)->lengths[2];
    int64_t names = (int64_t)hints->names;
    if (hints->family == HR_FAMILY_YOLOV5)
        return HR_HEAD_OBJECT_ROWS;
    if (hints->family == HR_FAMILY_YOLO_END2END || says_end2end(model))
        return HR_HEAD_SELECTED_ROWS;
    if (last == SELECTED_WIDTH && middle <= MOST_SELECTED && !model->lacks_labels)
        return HR_HEAD_SELECTED_ROWS;
    if (names > 0 && (middle == 4 + names || has_extra_values(model)))
        return HR_HEAD_COLUMNS;
    if (names > 0 ? last == 5 + names : has_three_anchors(model, middle))
        return HR_HEAD_OBJECT_ROWS;
    bool is_long = middle == HR_ANY_LENGTH || (last > 0 && middle > HR_MAX(last, MOST_SELECTED));
    return is_long || (names > 0 && last == 4 + names) ? HR_HEAD_ROWS : HR_HEAD_COLUMNS;
}

/* Ultralytics has given its RT-DETR first every class's score, and later only the best. */
static hr_head_layout layout_of_rtdetr(const hr_model *model)
{
    bool is_selected = shape_of(model, 0)->lengths[2] == SELECTED_WIDTH;
    return is_selected ? HR_HEAD_SELECTED_ROWS : HR_HEAD_ROWS;
}

static bool find_one(const hr_model *model, const hr_head_hints *hints, hr_head *head)
{
    const hr_onnx_shape *shape = shape_of(model, 0);
    const char *task = hr_model_metadata(model, "task");
    bool has_two_parts = model->graph.outputs.count > 1 && may_have(model, 1, 3, 4);
    if (!may_have(model, 0, 3, 0) || shape->axes != 3 || has_two_parts ||
        hints->family == HR_FAMILY_DETR ||
        (*task && !hr_equal(task, "detect") && !has_extra_values(model)))
        return false;
    bool is_rtdetr = hints->family == HR_FAMILY_RTDETR ||
                     (hints->family == HR_FAMILY_AUTO && is_ultralytics_rtdetr(model));
    *head = (hr_head){.family = is_rtdetr ? HR_FAMILY_RTDETR : HR_FAMILY_YOLO,
                      .is_guessed = hints->family == HR_FAMILY_AUTO && hints->names == 0 &&
                                    !hr_model_is_ultralytics(model),
                      .layout = is_rtdetr ? layout_of_rtdetr(model) : layout_of_one(model, hints)};
    int64_t width = shape->lengths[head->layout == HR_HEAD_COLUMNS ? 1 : 2];
    if (head->layout == HR_HEAD_SELECTED_ROWS)
        return width == SELECTED_WIDTH || (width > SELECTED_WIDTH && has_extra_values(model));
    int64_t classes = width - (head->layout == HR_HEAD_OBJECT_ROWS ? 5 : 4);
    if (has_extra_values(model))
        classes = HR_MIN(classes, (int64_t)hints->names);
    head->classes = (uint32_t)HR_MIN(classes, INT32_MAX);
    /* A transformer's hidden state has three axes too. */
    return classes > 0 && !strstr(model->graph.outputs.items[0].name, "hidden_state");
}

bool hr_head_needs_probe(const hr_model *model, const hr_head_hints *hints)
{
    hr_head head;
    if (find_lists(model, &head))
        return false;
    if (find_queries(model, &head)) {
        const hr_onnx_shape *logits = shape_of(model, head.scores);
        bool is_told = hints->names > 0 && (*hints->model_type || hints->family != HR_FAMILY_AUTO);
        return !is_told && (logits->axes < 0 || logits->lengths[2] == HR_ANY_LENGTH);
    }
    const hr_onnx_shape *shape = shape_of(model, 0);
    if (shape->axes != 3)
        return shape->axes < 0;
    bool is_listed =
        says_end2end(model) || is_ultralytics_rtdetr(model) || hints->family > HR_FAMILY_YOLO;
    /* Six may also be the number of anchors, or of a box's values and its classes' scores. */
    if (shape->lengths[2] == SELECTED_WIDTH)
        return !is_listed && shape->lengths[1] > 0 && shape->lengths[1] != USUAL_SELECTED &&
               shape->lengths[1] != RTDETR_QUERIES && shape->lengths[1] <= MOST_SELECTED;
    bool is_named = hints->names > 0 && shape->lengths[1] >= 4 + (int64_t)hints->names;
    return shape->lengths[2] == HR_ANY_LENGTH && (is_listed || !is_named);
}

hr_status hr_recognise_head(const hr_model *model, const hr_head_hints *hints, hr_head *head,
                            hr_error *error)
{
    bool fits = false;
    if (find_lists(model, head))
        fits = hints->family == HR_FAMILY_AUTO || hints->family == HR_FAMILY_RTDETR;
    else if (find_queries(model, head))
        fits = settle_queries(model, hints, head);
    else
        fits = find_one(model, hints, head);
    const hr_onnx_graph *graph = &model->graph;
    const char *task = hr_model_metadata(model, "task");
    if (!fits)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "%.300s does not fit: its outputs%s%.20s are %s; expected %s", graph->path,
                       *task ? " for the task " : "", task,
                       hr_onnx_ports_text(&graph->outputs).text, expectations[hints->family]);
    if (head->family == HR_FAMILY_AUTO)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "%s could be a DETR or an RT-DETR; set `family`, or keep its config.json "
                       "beside it",
                       graph->path);
    return HR_OK;
}
