/* How a detector's outputs are to be read: its family's conventions, recognised from its shapes,
 * its metadata and its config.json. */
#pragma once

#include "formats/onnx/session.h"
#include "image/model/model.h"
#include "kernels/boxes/boxes.h"

typedef enum {
    HR_FAMILY_AUTO,
    HR_FAMILY_YOLO,
    HR_FAMILY_YOLO_END2END,
    HR_FAMILY_YOLOV5,
    HR_FAMILY_RTDETR,
    HR_FAMILY_DETR,
} hr_family;

typedef enum {
    HR_HEAD_COLUMNS,       /* [N, 4 + C, A]: centre, size, probabilities */
    HR_HEAD_ROWS,          /* [N, A, 4 + C] */
    HR_HEAD_OBJECT_ROWS,   /* [N, A, 5 + C]: with the probability of any object */
    HR_HEAD_SELECTED_ROWS, /* [N, K, 6]: box, score, class */
    HR_HEAD_QUERIES,       /* logits [N, Q, C] and boxes [N, Q, 4] */
    HR_HEAD_LISTS,         /* labels [N, K], boxes [N, K, 4] and scores [N, K] */
} hr_head_layout;

typedef struct {
    hr_family family; /* never HR_FAMILY_AUTO */
    bool is_guessed;  /* nothing states the family */
    hr_head_layout layout;
    int boxes, scores, labels; /* indices of the graph's outputs */
    uint32_t classes;          /* 0 where the model picks one itself */
} hr_head;

typedef struct {
    hr_family family;
    const char *model_type; /* from config.json, or "" */
    size_t names;           /* 0 if there are none */
} hr_head_hints;

/* Whether the shapes that the file declares are too vague for hr_recognise_head. */
bool hr_head_needs_probe(const hr_model *model, const hr_head_hints *hints);

/* Refuses a model that is of no family, or not of the one hinted. The model needs a recipe. */
hr_status hr_recognise_head(const hr_model *model, const hr_head_hints *hints, hr_head *head,
                            hr_error *error);

hr_image_recipe hr_head_recipe(const hr_model *model, const hr_head *head);

/* Describes the outputs of a pass over `slots` pictures, once sure that they have such shapes. */
hr_status hr_read_head(const hr_head *head, const hr_onnx_tensor *outputs, size_t slots,
                       hr_raw_boxes *raw, hr_error *error);

hr_box_mapping hr_head_mapping(const hr_model *model, const hr_head *head, hr_picture picture,
                               hr_placement placement);

/* The family's own post-processing, but for the classes wanted and the number of boxes. */
hr_box_rules hr_head_rules(const hr_head *head);
