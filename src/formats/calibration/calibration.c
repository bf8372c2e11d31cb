#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/names.h"
#include "formats/calibration/forms.h"

enum { MOST_BYTES = 1 << 20, FISHEYE_TERMS = 4 };

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words;
}

hr_status hr_lens_set_distortion(hr_lens *lens, const char *model, const double *terms,
                                 size_t count, hr_error *error)
{
    static const char *const fisheyes[] = {"equidistant", "equi", "fisheye", "kannala_brandt",
                                           NULL};
    static const char *const polynomials[] = {
        "", "none", "plumb_bob", "rational_polynomial", "radtan", "radial-tangential", NULL};
    lens->is_fisheye = is_among(model, fisheyes);
    size_t most = lens->is_fisheye ? FISHEYE_TERMS : HR_DISTORTION_TERMS;
    if (!lens->is_fisheye && !is_among(model, polynomials))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the distortion model '%.60s' is not plumb_bob, rational_polynomial or "
                       "equidistant",
                       model);
    memset(lens->distortion, 0, sizeof lens->distortion);
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(terms[i]))
            return HR_FAIL(error, HR_BAD_INPUT, "a distortion coefficient is not a number");
        if (i < most)
            lens->distortion[i] = terms[i];
        else if (terms[i] != 0)
            return HR_FAIL(error, HR_BAD_INPUT,
                           "it has %zu distortion coefficients, and all after the first %zu must "
                           "be 0",
                           count, most);
    }
    return HR_OK;
}

/* The file beside `path` whose name has `other` in place of `word`, or NULL. */
static char *find_sibling(const char *path, const char *word, const char *other)
{
    const char *place = strstr(strrchr(path, '/'), word);
    char *sibling =
        place ? hr_format("%.*s%s%s", (int)(place - path), path, other, place + strlen(word))
              : NULL;
    if (sibling && access(sibling, F_OK) == 0)
        return sibling;
    free(sibling);
    return NULL;
}

static void add_with_sibling(const char *path, bool is_pair, hr_strings *files)
{
    static const char *const halves[][2] = {
        {"left", "right"}, {"Left", "Right"}, {"intrinsic", "extrinsic"}};
    char *before = NULL, *after = NULL;
    for (size_t i = 0; is_pair && !before && !after && i < HR_COUNT_OF(halves); i++)
        if (!(after = find_sibling(path, halves[i][0], halves[i][1])))
            before = find_sibling(path, halves[i][1], halves[i][0]);
    if (before)
        HR_PUSH(*files, before);
    HR_PUSH(*files, hr_copy(path));
    if (after)
        HR_PUSH(*files, after);
}

hr_status hr_list_calibration_files(const char *path, bool is_pair, hr_strings *files,
                                    hr_error *error)
{
    static const char *const usual[] = {
        "calib_cam_to_cam.txt", "calib.txt",       "left.yaml", "left.yml",
        "intrinsics.yml",       "intrinsics.yaml", "ost.yaml",  NULL};
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISDIR(info.st_mode)) {
        add_with_sibling(path, is_pair, files);
        return HR_OK;
    }
    size_t before = files->count;
    for (const char *const *name = usual; *name && files->count == before; name++) {
        char *file = hr_format("%s/%s", path, *name);
        if (access(file, F_OK) == 0)
            add_with_sibling(file, is_pair, files);
        free(file);
    }
    if (files->count == before)
        return HR_FAIL(error, HR_BAD_INPUT, "the folder %s has no %s", path,
                       hr_join_words(usual, "or").text);
    return HR_OK;
}

/* `text` has room for MOST_BYTES and two more. */
static hr_status read_text(const char *path, char *text, hr_error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(text, 1, MOST_BYTES + 1, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (cause)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot read it: %s", strerror(cause));
    text[size] = '\0';
    if (strncmp(text, "PK\3\4", 4) == 0 || strncmp(text, "\x93NUMPY", 6) == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "it is NumPy's or a ZIP file; save it as YAML or JSON");
    if (strncmp(text, "\x1f\x8b", 2) == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "it is compressed with gzip; unpack it");
    if (strlen(text) != size)
        return HR_FAIL(error, HR_BAD_INPUT, "it is not UTF-8 text");
    if (size > MOST_BYTES)
        return HR_FAIL(error, HR_BAD_INPUT, "it is larger than the %s that a calibration may have",
                       hr_size_text(MOST_BYTES).text);
    size_t mark = strlen(byte_order_mark);
    if (strncmp(text, byte_order_mark, mark) == 0)
        memmove(text, text + mark, size + 1 - mark);
    if (text[strspn(text, " \t\r\n")] == '<')
        return HR_FAIL(error, HR_BAD_INPUT, "it is XML; have OpenCV save it as .yml");
    if (strstr(text, "[image]") && strstr(text, "camera matrix"))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it is in ROS's INI form; name the YAML file that was saved with it");
    if (strstr(text, "!!binary"))
        return HR_FAIL(error, HR_BAD_INPUT, "its numbers are in Base64; save them as text");
    return HR_OK;
}

hr_status hr_read_calibration(const hr_strings *files, const hr_calibration_use *use,
                              hr_calibration *calibration, hr_error *error)
{
    *calibration = (hr_calibration){0};
    hr_calibration_draft *draft = hr_calibration_draft_create();
    char *text = HR_NEW(char, MOST_BYTES + 2);
    const char *path = NULL;
    hr_status status = HR_OK;
    for (size_t i = 0; i < files->count && status == HR_OK && calibration->count == 0; i++) {
        status = read_text(path = files->items[i], text, error);
        if (status == HR_OK)
            status = hr_is_calibration_list(text)
                         ? hr_read_calibration_list(text, use, calibration, error)
                         : hr_add_calibration_yaml(draft, text, error);
    }
    if (status == HR_OK && calibration->count == 0) {
        path = files->items[0];
        status = hr_finish_calibration(draft, path, calibration, error);
    }
    if (status != HR_OK)
        hr_error_prefix(error, "%s", path);
    free(text);
    free(draft);
    return status;
}
