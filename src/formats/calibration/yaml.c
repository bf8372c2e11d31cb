/* OpenCV fixes no names, so a key is known by its usual spellings, in any case and with any
 * separators. Its camera is given by a mark such as 1 or left, by the map that it is in, or by the
 * order of the documents. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "formats/calibration/forms.h"
#include "formats/yaml_reader.h"

enum { MOST_VALUES = 16, LONGEST_WORD = 64, SHARED = HR_EYES, OTHER_CAMERA };

/* Metres. No rig is so wide, and one that measures this has been calibrated in millimetres. */
static const double WIDEST_BASELINE = 20;

typedef enum {
    INTRINSICS,
    DISTORTION,
    TURN, /* a camera's rectification, or without a camera the rotation between the two */
    PROJECTION,
    TRANSLATION,
    MOUNTING, /* from a camera's frame to the body's */
    TRANSFORM,
    WIDTH,
    HEIGHT,
    SIZE,
    IS_FISHEYE,
    MODEL, /* words from here on */
    UNITS,
    IS_APPLIED,
    ROLES
} role;

static const struct {
    const char *spellings; /* each between spaces */
    unsigned counts;       /* a bit for each number of values that it may have */
    const char *form;
} roles[ROLES] = {
    [INTRINSICS] = {" k m cm mtx cameramatrix intrinsic intrinsics intrinsicmatrix ",
                    1 << 9 | 1 << 4, "a 3x3 matrix"},
    [DISTORTION] = {" d dist distcoeff distcoeffs distcoefficients distortion distortioncoeffs "
                    "distortioncoefficients ",
                    1 | 1 << 4 | 1 << 5 | 1 << 8 | 1 << 12 | 1 << 14, "4, 5, 8, 12 or 14 numbers"},
    [TURN] = {" r rot rotation rotationmatrix rect rectification rectificationmatrix ",
              1 << 9 | 1 << 3, "a 3x3 matrix or a rotation vector"},
    [PROJECTION] = {" p proj projmatrix projection projectionmatrix ", 1 << 12 | 1 << 9,
                    "a 3x4 matrix"},
    [TRANSLATION] = {" t trans translation translationvector ", 1 << 3, "3 numbers"},
    [MOUNTING] = {" tbs ", 1 << 16, "a 4x4 matrix"},
    [TRANSFORM] = {" tcncnm1 ", 1 << 16, "a 4x4 matrix"},
    [WIDTH] = {" width imagewidth ", 1 << 1, "a number"},
    [HEIGHT] = {" height imageheight ", 1 << 1, "a number"},
    [SIZE] = {" size imagesize imgsize resolution ", 1 << 2, "a width and a height"},
    [IS_FISHEYE] = {" fisheyemodel ", 1 << 1, "0 or 1"},
    [MODEL] = {" distortionmodel ", 0, NULL},
    [UNITS] = {" unit units ", 0, NULL},
    [IS_APPLIED] = {" rectified ", 0, NULL},
};

typedef struct {
    bool is_given;
    size_t count;
    double values[MOST_VALUES];
    char word[LONGEST_WORD];
} entry;

typedef struct {
    entry of[SHARED + 1][ROLES];
} entries;

struct hr_calibration_draft {
    entries found;
    int unmarked_cameras; /* documents so far that describe one camera */
};

typedef struct {
    char text[LONGEST_WORD];
} word;

static word plain_form(const char *key)
{
    word plain = {{0}};
    for (size_t length = 0; *key && length + 1 < LONGEST_WORD; key++)
        if (isalnum((unsigned char)*key))
            plain.text[length++] = (char)tolower((unsigned char)*key);
    return plain;
}

static bool is_spelled(const char *spellings, const char *text, size_t length)
{
    char *spaced = hr_format(" %.*s ", (int)length, text);
    bool found = strstr(spellings, spaced);
    free(spaced);
    return found;
}

/* The camera whose mark comes before or after one of the spellings, or -1. Digits count from
 * `first_number`. */
static int marked_camera(const char *key, const char *spellings, int first_number)
{
    const struct {
        const char *text;
        int camera;
    } marks[] = {{"left", HR_LEFT},       {"right", HR_RIGHT}, {"l", HR_LEFT},
                 {"r", HR_RIGHT},         {"0", HR_LEFT},      {"1", 1 - first_number},
                 {"2", 2 - first_number}, {"3", HR_EYES}};
    size_t length = strlen(key);
    for (size_t i = 0; i < HR_COUNT_OF(marks); i++) {
        size_t mark = strlen(marks[i].text), rest = length - mark;
        if (length >= mark &&
            ((hr_equal(key + rest, marks[i].text) && is_spelled(spellings, key, rest)) ||
             (mark > 1 && strncmp(key, marks[i].text, mark) == 0 &&
              is_spelled(spellings, key + mark, rest))))
            return marks[i].camera < HR_EYES ? marks[i].camera : OTHER_CAMERA;
    }
    return -1;
}

#define CAMERA_SPELLINGS "  cam camera camerainfo "

static int first_number_in(const hr_node *map)
{
    for (size_t i = 0; i < map->children.count; i++) {
        word key = plain_form(map->children.items[i]->key);
        size_t length = strlen(key.text);
        if (length > 1 && key.text[length - 1] == '0' &&
            (is_spelled(CAMERA_SPELLINGS, key.text, length - 1) ||
             is_spelled(roles[INTRINSICS].spellings, key.text, length - 1)))
            return 0;
    }
    return 1;
}

/* From lists of any depth, and from the `data` of ROS's and OpenCV's matrices. */
static bool gather(const hr_node *node, entry *into)
{
    if (node->kind == HR_NODE_MAP)
        return hr_node_find(node, "data") && gather(hr_node_find(node, "data"), into);
    for (size_t i = 0; i < node->children.count; i++)
        if (!gather(node->children.items[i], into))
            return false;
    if (node->kind != HR_NODE_TEXT)
        return true;
    char *end = NULL;
    double value = strtod(node->text, &end);
    if (end == node->text || *end || !isfinite(value) || into->count == MOST_VALUES)
        return false;
    into->values[into->count++] = value;
    return true;
}

static hr_status read_entry(const hr_node *node, role kind, entry *into, hr_error *error)
{
    *into = (entry){.is_given = true};
    if (kind >= MODEL)
        strncpy(into->word, node->text, sizeof into->word - 1);
    else if (!gather(node, into) || !(roles[kind].counts >> into->count & 1))
        return HR_FAIL(error, HR_BAD_INPUT, "line %d: '%.60s' must be %s", node->place.line,
                       node->key, roles[kind].form);
    return HR_OK;
}

/* ROLES if it has none. */
static role role_of(const char *key, int first_number, int *camera)
{
    for (role kind = 0; kind < ROLES; kind++)
        if (is_spelled(roles[kind].spellings, key, strlen(key)))
            return kind;
    for (role kind = 0; kind < ROLES; kind++) {
        int marked = marked_camera(key, roles[kind].spellings, first_number);
        if (marked >= 0) {
            *camera = marked;
            return kind;
        }
    }
    return ROLES;
}

/* A region of interest or a chessboard has a width and a height of its own. */
static bool holds_a_camera(const hr_node *map)
{
    for (size_t i = 0; map->kind == HR_NODE_MAP && i < map->children.count; i++) {
        const hr_node *child = map->children.items[i];
        int camera;
        if ((role_of(plain_form(child->key).text, 1, &camera) <= TRANSFORM &&
             child->children.count > 0) ||
            holds_a_camera(child))
            return true;
    }
    return false;
}

static hr_status read_map(const hr_node *map, int own_camera, entries *found, hr_error *error)
{
    int first_number = first_number_in(map);
    for (size_t i = 0; i < map->children.count; i++) {
        const hr_node *child = map->children.items[i];
        word key = plain_form(child->key);
        int camera = own_camera;
        role kind = role_of(key.text, first_number, &camera);
        if (holds_a_camera(child)) {
            int marked = marked_camera(key.text, CAMERA_SPELLINGS, first_number);
            HR_TRY(read_map(child, marked >= 0 ? marked : camera, found, error));
        } else if (kind < ROLES && camera != OTHER_CAMERA &&
                   (child->children.count > 0 || kind > TRANSFORM)) {
            /* A lone k1 or p2 is a coefficient, and no matrix. */
            HR_TRY(read_entry(child, kind, &found->of[camera][kind], error));
        }
    }
    return HR_OK;
}

static void add_document(hr_calibration_draft *draft, const entries *document)
{
    const entry *unmarked = document->of[SHARED];
    bool is_of_one = unmarked[INTRINSICS].is_given || unmarked[PROJECTION].is_given;
    int own_camera = is_of_one ? draft->unmarked_cameras++ : SHARED;
    if (is_of_one && own_camera >= HR_EYES)
        return;
    for (int camera = HR_LEFT; camera <= SHARED; camera++) {
        for (role kind = 0; kind < ROLES; kind++) {
            bool is_of_pair = kind == TRANSLATION || kind == UNITS || kind == IS_APPLIED ||
                              (kind == TURN && unmarked[TRANSLATION].is_given);
            if (document->of[camera][kind].is_given)
                draft->found.of[camera == SHARED && !is_of_pair ? own_camera : camera][kind] =
                    document->of[camera][kind];
        }
    }
}

/* `ros2 topic echo` prints one camera's message again and again. */
static bool repeats_last_camera(const hr_calibration_draft *draft, const entries *document)
{
    const entry *last = draft->found.of[HR_MIN(draft->unmarked_cameras - 1, (int)HR_RIGHT)];
    bool is_same = !document->of[SHARED][TRANSLATION].is_given;
    for (role kind = 0; kind <= TRANSFORM; kind++)
        for (int i = 0; i < MOST_VALUES; i++)
            is_same &= document->of[SHARED][kind].values[i] == last[kind].values[i];
    return is_same && document->of[SHARED][INTRINSICS].is_given;
}

static hr_status read_document(const char *text, size_t size, entries *document, hr_error *error)
{
    hr_node *root = NULL;
    memset(document, 0, sizeof *document);
    if (hr_yaml_parse(text, size, (hr_location){"line", 1}, &root, error) != HR_OK)
        return HR_BAD_INPUT;
    hr_status status = root->kind == HR_NODE_MAP ? read_map(root, SHARED, document, error) : HR_OK;
    hr_node_destroy(root);
    return status;
}

/* Keeps the lines, so that messages count them rightly. */
static void blank(char *text, const char *end)
{
    for (; text < end; text++)
        *text = *text == '\n' ? '\n' : ' ';
}

/* OpenCV writes %YAML:1.0, and reads a colon that no space follows. Neither is YAML. */
static char *as_strict_yaml(const char *text)
{
    char *strict = HR_NEW(char, 2 * strlen(text) + 1);
    for (char *to = strict; *text; text++) {
        *to++ = *text;
        if (text[0] == ':' && text[1] == '[')
            *to++ = ' ';
    }
    for (char *line = strict; (line = strstr(line, "%YAML"));)
        blank(line, strchrnul(line, '\n'));
    return strict;
}

hr_calibration_draft *hr_calibration_draft_create(void)
{
    return HR_NEW(hr_calibration_draft, 1);
}

hr_status hr_add_calibration_yaml(hr_calibration_draft *draft, const char *text, hr_error *error)
{
    enum { MOST_DOCUMENTS = 8 };
    const int cameras_before = draft->unmarked_cameras;
    char *strict = as_strict_yaml(text), *start = strict;
    entries *document = HR_NEW(entries, 1);
    hr_status status = HR_OK;
    for (int i = 0; i < MOST_DOCUMENTS && *start; i++) {
        char *end = strstr(start + 1, "\n---");
        end = end ? end : start + strlen(start);
        status = read_document(strict, (size_t)(end - strict), document, error);
        if (status != HR_OK ||
            (draft->unmarked_cameras > cameras_before && repeats_last_camera(draft, document)))
            break;
        add_document(draft, document);
        blank(start, end);
        start = end;
    }
    free(document);
    free(strict);
    return status;
}

static const entry *own_or_shared(const entries *found, int camera, role kind)
{
    return &found->of[found->of[camera][kind].is_given ? camera : SHARED][kind];
}

static void take_rotation(const entry *given, double rotation[9])
{
    const double *v = given->values;
    double angle = sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]);
    if (given->count != 3 || angle == 0) {
        memcpy(rotation, v, 9 * sizeof *v);
        return;
    }
    const double cross[] = {0, -v[2], v[1], v[2], 0, -v[0], -v[1], v[0], 0};
    for (int i = 0; i < 9; i++)
        rotation[i] = (i % 4 == 0) * cos(angle) + cross[i] * sin(angle) / angle +
                      v[i / 3] * v[i % 3] * (1 - cos(angle)) / (angle * angle);
}

static hr_status take_distortion(const entries *found, int camera, hr_lens *lens, hr_error *error)
{
    const entry *terms = own_or_shared(found, camera, DISTORTION);
    const entry *is_fisheye = own_or_shared(found, camera, IS_FISHEYE);
    const char *model = own_or_shared(found, camera, MODEL)->word;
    /* A fisheye's last two are hardly ever both 0, as those of a lens without tilt may be. */
    if (!*model && !is_fisheye->is_given && terms->count == 4 &&
        (terms->values[2] != 0 || terms->values[3] != 0))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "four distortion coefficients may be of either model; add the line "
                       "'distortion_model: equidistant' for a fisheye, or else "
                       "'distortion_model: plumb_bob'");
    return hr_lens_set_distortion(lens, is_fisheye->values[0] != 0 ? "equidistant" : model,
                                  terms->values, terms->count, error);
}

static uint32_t side_of(const entries *found, int camera, role side)
{
    const entry *alone = own_or_shared(found, camera, side);
    double pixels = alone->is_given ? alone->values[0]
                                    : own_or_shared(found, camera, SIZE)->values[side == HEIGHT];
    return (uint32_t)fmin(fmax(pixels, 0), UINT32_MAX);
}

static hr_status take_lens(const entries *found, int camera, hr_lens *lens, hr_error *error)
{
    const entry *own = found->of[camera];
    const double *k = own[INTRINSICS].values;
    const double from_four[] = {k[0], 0, k[2], 0, k[1], k[3], 0, 0, 1};
    memcpy(lens->intrinsics, own[INTRINSICS].count == 4 ? from_four : k, sizeof lens->intrinsics);
    for (size_t i = 0; i < own[PROJECTION].count; i++)
        lens->projection[own[PROJECTION].count == 9 ? i + i / 3 : i] = own[PROJECTION].values[i];
    if (own[PROJECTION].is_given)
        take_rotation(&own[TURN], lens->rectification);
    lens->width = side_of(found, camera, WIDTH);
    lens->height = side_of(found, camera, HEIGHT);
    return take_distortion(found, camera, lens, error);
}

/* The inverse of the right camera's mounting, times the left one's. */
static void relate_mountings(const double *left, const double *right, hr_calibration *calibration)
{
    for (size_t row = 0; row < 3; row++) {
        double product[4] = {0};
        for (size_t k = 0; k < 3; k++)
            for (size_t column = 0; column < 4; column++)
                product[column] += right[4 * k + row] *
                                   (left[4 * k + column] - (column == 3 ? right[4 * k + 3] : 0));
        memcpy(calibration->rotation + 3 * row, product, 3 * sizeof(double));
        calibration->translation[row] = product[3];
    }
}

static void take_extrinsics(const entries *found, hr_calibration *calibration)
{
    const entry *transform = &found->of[HR_RIGHT][TRANSFORM], *shared = found->of[SHARED];
    take_rotation(&shared[TURN], calibration->rotation);
    memcpy(calibration->translation, shared[TRANSLATION].values, sizeof calibration->translation);
    const entry *left = &found->of[HR_LEFT][MOUNTING], *right = &found->of[HR_RIGHT][MOUNTING];
    if (left->is_given && right->is_given && !shared[TRANSLATION].is_given)
        relate_mountings(left->values, right->values, calibration);
    for (size_t row = 0; transform->is_given && row < 3; row++) {
        memcpy(calibration->rotation + 3 * row, transform->values + 4 * row, 3 * sizeof(double));
        calibration->translation[row] = transform->values[4 * row + 3];
    }
}

/* OpenCV's lengths are in whatever unit the chessboard's squares were given in. */
static hr_status convert_to_metres(const char *units, const char *path, hr_calibration *calibration,
                                   hr_error *error)
{
    const double *p = calibration->lenses[calibration->count - 1].projection;
    double baseline = fabs(p[3] != 0 ? p[3] / p[0] : calibration->translation[0]);
    double per_metre = hr_equal(units, "mm") ? 1000 : hr_equal(units, "cm") ? 100 : 1;
    if (*units && per_metre == 1 && !hr_equal(units, "m"))
        return HR_FAIL(error, HR_BAD_INPUT, "its units must be m, cm or mm, not '%s'", units);
    if (!*units && baseline > WIDEST_BASELINE / 10) {
        per_metre = baseline > WIDEST_BASELINE ? 1000 : 1;
        hr_log_warning("%s: the baseline of %g is taken to be in %s; a line such as 'units: cm' "
                       "says what it is in",
                       path, baseline, per_metre == 1 ? "metres" : "millimetres");
    }
    for (size_t row = 0; row < 3; row++) {
        calibration->translation[row] /= per_metre;
        for (int eye = HR_LEFT; eye < HR_EYES; eye++)
            calibration->lenses[eye].projection[4 * row + 3] /= per_metre;
    }
    return HR_OK;
}

hr_status hr_finish_calibration(const hr_calibration_draft *draft, const char *path,
                                hr_calibration *calibration, hr_error *error)
{
    const entries *found = &draft->found;
    for (int camera = HR_LEFT; camera < HR_EYES; camera++)
        if (found->of[camera][INTRINSICS].is_given || found->of[camera][PROJECTION].is_given)
            HR_TRY(take_lens(found, camera, &calibration->lenses[calibration->count++], error));
    if (calibration->count == 0)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it has no camera matrix: neither KITTI's P0, Middlebury's cam0, ROS's "
                       "camera_matrix, nor OpenCV's K1 or M1");
    take_extrinsics(found, calibration);
    const char *applied = found->of[SHARED][IS_APPLIED].word;
    calibration->is_applied = strcasecmp(applied, "true") == 0 || hr_equal(applied, "1");
    if (calibration->count == 1 && found->of[SHARED][TRANSLATION].is_given)
        calibration->lenses[calibration->count++] = calibration->lenses[HR_LEFT];
    return convert_to_metres(found->of[SHARED][UNITS].word, path, calibration, error);
}
