#include <math.h>
#include <stdlib.h>

#include "base/names.h"
#include "job/step.h"

typedef struct {
    int32_t label;
    char *columns[3]; /* as in `writes` */
} keypoint;

typedef struct {
    hr_strings classes;
    double min_score;
    HR_LIST(keypoint) points;
} options;

static const hr_option option_table[] = {
    {.name = "classes",
     .help = "those that become points, by name or number; by default all that the detector names",
     .kind = HR_OPTION_WORDS,
     .offset = offsetof(options, classes)},
    {.name = "min_score",
     .help = "a detection that scores less is no point",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, min_score),
     .nan_unless_given = true},
    {0},
};

enum { X, Y, LIKELIHOOD };

static const char *const suffixes[] = {"x", "y", "likelihood"};

static const hr_field_spec writes[] = {
    [X] = {"<class>_x", HR_F64, .unit = "px", .meaning = "centre of the class's best box"},
    [Y] = {"<class>_y", HR_F64, .unit = "px", .meaning = "centre of the class's best box"},
    [LIKELIHOOD] = {"<class>_likelihood", HR_F64, .unit = "1", .meaning = "that box's score",
                    .keeping = HR_KEPT_ON_REQUEST},
    {0},
};

/* Labels of one name, such as DETR's "N/A", give one point: the first's. */
static void add_point(options *given, hr_preparation *preparation, int32_t label, const char *name)
{
    keypoint point = {.label = label};
    for (int i = X; i <= LIKELIHOOD; i++) {
        point.columns[i] = hr_format("%.80s_%s", name, suffixes[i]);
        for (char *letter = point.columns[i]; *letter; letter++)
            *letter = *letter == '/' ? '_' : *letter;
    }
    bool is_new = true;
    for (size_t i = 0; i < given->points.count; i++)
        is_new &= !hr_equal(given->points.items[i].columns[X], point.columns[X]);
    for (int i = X; i <= LIKELIHOOD; i++) {
        hr_field_spec spec = writes[i];
        spec.name = point.columns[i];
        if (is_new)
            hr_will_write(preparation, spec);
        else
            free(point.columns[i]);
    }
    if (is_new)
        HR_PUSH(given->points, point);
}

static hr_status find_label(const char *const *names, const char *word, int32_t *label,
                            hr_error *error)
{
    int32_t count = 0;
    for (; names && names[count]; count++) {
        *label = count;
        if (hr_equal(names[count], word))
            return HR_OK;
    }
    char *end = NULL;
    long number = strtol(word, &end, 10);
    *label = (int32_t)number;
    if (!*end && number >= 0 && number < (names ? count : INT32_MAX))
        return HR_OK;
    hr_names known = {0};
    for (int32_t i = 0; i < count; i++)
        hr_names_add(&known, names[i]);
    return HR_FAIL(error, HR_BAD_USAGE, "the detections have no class '%.60s'; %s", word,
                   hr_advise(word, &known, "named classes").text);
}

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    options *given = prepared;
    const hr_field_spec *labels = hr_field_before(preparation, "detections/label");
    if (!labels)
        return HR_FAIL(error, HR_BAD_USAGE, "put 'detect' or 'import_detections' before it");
    if (!labels->names && given->classes.count == 0)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "the detector does not name its classes; list their numbers in 'classes'");
    for (int32_t label = 0; given->classes.count == 0 && labels->names[label]; label++)
        add_point(given, preparation, label, labels->names[label]);
    for (size_t i = 0; i < given->classes.count; i++) {
        int32_t label = 0;
        HR_TRY(find_label(labels->names, given->classes.items[i], &label, error));
        add_point(given, preparation, label,
                  labels->names ? labels->names[label] : given->classes.items[i]);
    }
    return HR_OK;
}

static void release(void *prepared)
{
    options *given = prepared;
    for (size_t i = 0; i < given->points.count; i++)
        for (int column = X; column <= LIKELIHOOD; column++)
            free(given->points.items[i].columns[column]);
    free(given->points.items);
}

static void write_column(const hr_step_call *call, int32_t label, int column, double *values)
{
    const int64_t *frames = hr_call_side_field(call, "detections", "frame");
    const float *boxes = hr_call_side_field(call, "detections", "box");
    const float *scores = hr_call_side_field(call, "detections", "score");
    const int32_t *labels = hr_call_side_field(call, "detections", "label");
    float min_score = (float)((const options *)call->options)->min_score;
    for (size_t row = 0; row < call->table->rows; row++)
        values[row] = NAN;
    /* A frame's best comes first, so backwards it is written last. */
    for (size_t i = hr_call_side_rows(call, "detections"); i-- > 0;)
        if (labels[i] == label && !(scores[i] < min_score))
            values[frames[i]] =
                column == LIKELIHOOD
                    ? scores[i]
                    : ((double)boxes[4 * i + column] + boxes[4 * i + column + 2]) / 2;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    (void)error;
    const options *given = call->options;
    for (size_t i = 0; i < given->points.count; i++) {
        for (int column = X; column <= LIKELIHOOD; column++) {
            double *values = hr_call_field(call, given->points.items[i].columns[column]);
            if (values)
                write_column(call, given->points.items[i].label, column, values);
        }
    }
    return HR_OK;
}

const hr_step hr_step_keypoints = {
    .name = "keypoints",
    .summary = "each class's best detection in a frame, as a point for the signal steps",
    .help = "The point is the centre of the box, and NaN in a frame without one. `distance` and "
            "`angle` then take the class's name as a body part.",
    .version = 1,
    .scope = HR_SCOPE_INPUT,
    .tables = (const char *const[]){"frames", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){"detections/frame", "detections/box", "detections/score",
                                   "detections/label", NULL},
    .writes = writes,
    .prepare = prepare,
    .release = release,
    .host_only = true,
    .run = run,
};
