/* Presents a plug-in's step to the job as any other. */
#include <math.h>
#include <stdlib.h>

#include "api/status.h"
#include "api/step.h"
#include "formats/hash.h"
#include "kernels/points/features.h"
#include "lidar/neighbourhood.h"

enum { FARTHEST_ROW = 1000000 };

static hr_status check_reach(const harrow_step *step, const hr_preparation *preparation,
                             hr_error *error)
{
    double reach = hr_declared_reach(step);
    harrow_rows rows = step->definition->rows;
    if (rows == HARROW_POINTS && !(reach >= 0 && reach <= HR_WIDEST_RADIUS))
        return HR_FAIL(error, HR_BAD_USAGE, "its reach must be from 0 to %g m, not %g",
                       HR_WIDEST_RADIUS, reach);
    if (rows == HARROW_PICTURES && reach != 0 && reach != 1)
        return HR_FAIL(error, HR_BAD_USAGE, "on pictures its reach must be 0 or 1, not %g", reach);
    if (rows == HARROW_PICTURES && reach == 1 && hr_equal(preparation->table, "images"))
        return HR_FAIL(error, HR_BAD_USAGE,
                       "it needs the previous frame, which images do not have");
    if (rows == HARROW_FRAMES && !(reach >= 0 && (reach <= FARTHEST_ROW || isinf(reach))))
        return HR_FAIL(error, HR_BAD_USAGE,
                       "its reach must be from 0 to %d rows, or infinite, not %g", FARTHEST_ROW,
                       reach);
    return HR_OK;
}

static hr_status declare_read(hr_preparation *preparation, const hr_field_spec *wanted,
                              hr_error *error)
{
    hr_will_read(preparation, wanted->name);
    /* A file's own columns are float64. */
    hr_field_spec column = {.type = HR_F64};
    const hr_field_spec *found = hr_field_before(preparation, wanted->name);
    if (!found && !hr_may_read(preparation, wanted->name))
        return HR_OK; /* the job says who could provide it */
    found = found ? found : &column;
    bool takes_any = wanted->shape[0] == HR_ANY_SHAPE;
    if (found->follows_picture && !(takes_any && preparation->sees_pictures))
        return HR_FAIL(error, HR_BAD_USAGE,
                       "the size of '%s' follows the picture's, so only a step on pictures can "
                       "read it, with a width of 0",
                       wanted->name);
    if (takes_any && found->type != wanted->type)
        return HR_FAIL(error, HR_BAD_USAGE, "it reads '%s' as %s, but that is %s", wanted->name,
                       hr_type_name(wanted->type), hr_type_name(found->type));
    if (!takes_any &&
        (found->type != wanted->type || hr_spec_width(found) != hr_spec_width(wanted)))
        return HR_FAIL(error, HR_BAD_USAGE, "it reads '%s' as %s x %u, but that is %s x %u",
                       wanted->name, hr_type_name(wanted->type), hr_spec_width(wanted),
                       hr_type_name(found->type), hr_spec_width(found));
    return HR_OK;
}

static hr_status declare_fields(const harrow_step *step, hr_preparation *preparation,
                                hr_error *error)
{
    for (size_t i = 0; i < step->said.reads.count; i++)
        HR_TRY(declare_read(preparation, &step->said.reads.items[i], error));
    if (step->definition->rows == HARROW_POINTS && hr_declared_reach(step) > 0) {
        hr_will_read(preparation, HR_ORIGIN);
        hr_ignore_noise(preparation);
    }
    if (step->said.writes.count == 0)
        return HR_FAIL(error, HR_BAD_USAGE, "it writes no field");
    for (size_t i = 0; i < step->said.writes.count; i++) {
        const hr_field_spec *spec = &step->said.writes.items[i];
        if (spec->follows_picture && hr_equal(preparation->table, "images"))
            return HR_FAIL(error, HR_BAD_USAGE,
                           "it writes a value for each pixel, so it needs `video` or `frames`, "
                           "whose pictures have one size");
        hr_will_write(preparation, *spec);
    }
    return HR_OK;
}

static hr_status take_fingerprint(const harrow_step *step, uint64_t *fingerprint, hr_error *error)
{
    *fingerprint = step->definition->fingerprint;
    for (const hr_option *option = step->definition->options; option->name; option++) {
        const char *path =
            option->kind == HR_OPTION_PATH ? harrow_step_text(step, option->name) : "";
        uint64_t content = 0;
        if (*path && hr_hash_file(path, &content, error) != HR_OK) {
            hr_error_prefix(error, "'%s' (%s)", option->name, path);
            return HR_BAD_USAGE;
        }
        *fingerprint = hr_hash(&content, sizeof content, *fingerprint);
    }
    return HR_OK;
}

/* The lists of a definition end with a NULL name, for its descriptor. */
static void inherit(hr_spec_list *list, const hr_spec_list *defined)
{
    for (const hr_field_spec *spec = defined->items; spec->name; spec++)
        HR_PUSH(*list, *spec);
}

static hr_status prepare(void *options, hr_preparation *preparation, hr_error *error)
{
    harrow_step *step = options;
    const hr_definition *definition = step->definition;
    inherit(&step->said.reads, &definition->defined.said.reads);
    inherit(&step->said.writes, &definition->defined.said.writes);
    HR_TRY(take_fingerprint(step, &preparation->fingerprint, error));
    hr_forget_cause();
    harrow_status prepared = definition->prepare ? definition->prepare(step) : HARROW_OK;
    HR_TRY(hr_check_asked_options(step, error));
    HR_TRY(hr_from_caller(prepared, error));
    if (*step->said.mistake.text)
        return HR_FAIL(error, HR_BAD_USAGE, "%s", step->said.mistake.text);
    HR_TRY(check_reach(step, preparation, error));
    if (isinf(hr_declared_reach(step)))
        preparation->scope = HR_SCOPE_INPUT;
    return declare_fields(step, preparation, error);
}

static void fit(const void *options, uint32_t height, uint32_t width, hr_field_spec *spec)
{
    (void)options;
    spec->shape[0] = height;
    spec->shape[1] = width;
}

static double reach(const void *options)
{
    const harrow_step *step = options;
    double declared = hr_declared_reach(step);
    if (step->definition->rows == HARROW_POINTS)
        return declared > 0 ? hr_search_reach(declared) : 0;
    return isinf(declared) ? 0 : ceil(declared);
}

hr_status hr_complete_definition(hr_definition *definition, hr_error *error)
{
    static const char *const tables[][3] = {[HARROW_POINTS] = {"points"},
                                            [HARROW_PICTURES] = {"images", "frames"},
                                            [HARROW_FRAMES] = {"frames"}};
    HR_TRY(hr_check_definition(definition, error));
    hr_declarations *said = &definition->defined.said;
    definition->blank.said.reach = said->reach;
    definition->blank.said.reach_option = said->reach_option;
    HR_PUSH(said->reads, (hr_field_spec){0});
    HR_PUSH(said->writes, (hr_field_spec){0});
    for (size_t i = 0; i < said->reads.count; i++)
        HR_PUSH(definition->read_names, said->reads.items[i].name);

    hr_step *step = &definition->descriptor;
    step->version = 1;
    step->tables = tables[definition->rows];
    step->sees_pictures = definition->rows == HARROW_PICTURES;
    step->may_refuse_values = true;
    step->repeatable = definition->prepare != NULL; /* only that can give its fields other names */
    step->options = definition->options;
    step->options_size = sizeof(harrow_step);
    step->blank_options = &definition->blank;
    step->reads = definition->read_names.items;
    step->writes = said->writes.items;
    step->prepare = prepare;
    step->release = hr_step_release;
    step->fit = fit;
    step->reach = reach;
    step->host_only = !definition->run_on_gpu;
    step->run = hr_run_plugin_step;
    if (definition->rows == HARROW_POINTS && (said->reach > 0 || definition->prepare)) {
        step->widest_block = HR_WIDEST_INDEXED_BLOCK;
        step->scratch_bytes_per_row += HR_FEATURES_SCRATCH_PER_ROW;
        step->least_device_rows = HR_LEAST_SEARCHED_DEVICE_ROWS;
    }
    return HR_OK;
}
