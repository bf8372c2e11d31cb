#include "api/step.h"

#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "job/options.h"

enum { LONGEST_NAME = 48, WIDEST_FIELD = 1 << 24, MOST_CHANNELS = 256 };

/* Keeps the first mistake, and returns `holds`. */
HR_PRINTF(3) static bool require(harrow_step *step, bool holds, const char *format, ...)
{
    hr_error *mistake = &step->said.mistake;
    if (holds || *mistake->text)
        return holds;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(mistake->text, sizeof mistake->text, format, arguments);
    va_end(arguments);
    return false;
}

static const char *keep_text(harrow_step *step, const char *text, const char *otherwise)
{
    char *copy = hr_copy(text && *text ? text : otherwise);
    HR_PUSH(step->said.strings, copy);
    return copy;
}

static const char *keep_name(harrow_step *step, const char *name, const char *of)
{
    name = keep_text(step, name, "");
    size_t length = strlen(name);
    require(step,
            *name >= 'a' && length <= LONGEST_NAME &&
                strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == length,
            "'%.100s' cannot name %s: that takes a-z, and then up to %d of a-z, 0-9 and _", name,
            of, LONGEST_NAME - 1);
    return name;
}

static bool is_being_defined(harrow_step *step, const char *function)
{
    return require(step, step == &step->definition->defined,
                   "%s belongs where the step is defined, not in its `prepare`", function);
}

harrow_step *harrow_define_step(harrow_plugin *plugin, const char *name, harrow_rows rows,
                                const char *summary, harrow_run *run)
{
    hr_definition *definition = HR_NEW(hr_definition, 1);
    HR_PUSH(plugin->definitions, definition);
    harrow_step *step = &definition->defined;
    step->definition = definition->blank.definition = definition;
    definition->rows = rows;
    definition->run = run;
    definition->descriptor.name = keep_name(step, name, "a step");
    definition->descriptor.summary = keep_text(step, summary, "a plug-in's step");
    definition->descriptor.help = "It comes from a plug-in.";
    require(step, rows >= HARROW_POINTS && rows <= HARROW_FRAMES,
            "%d is no kind of row that Harrow " HARROW_VERSION " knows", (int)rows);
    require(step, run != NULL, "it has no function for the CPU");
    if (rows == HARROW_POINTS)
        harrow_step_reads(step, "position", HARROW_FLOAT64, 3);
    return step;
}

void harrow_step_help(harrow_step *step, const char *help)
{
    if (is_being_defined(step, __func__))
        step->definition->descriptor.help = keep_text(step, help, "");
}

void harrow_step_option(harrow_step *step, const char *name, harrow_option kind,
                        const char *initial, double least, double most, const char *help)
{
    static const hr_option_kind kinds[] = {[HARROW_FLAG] = HR_OPTION_FLAG,
                                           [HARROW_INTEGER] = HR_OPTION_INTEGER,
                                           [HARROW_NUMBER] = HR_OPTION_NUMBER,
                                           [HARROW_TEXT] = HR_OPTION_TEXT,
                                           [HARROW_FILE] = HR_OPTION_PATH};
    hr_definition *definition = step->definition;
    name = keep_name(step, name, "an option");
    if (!is_being_defined(step, __func__) ||
        !require(step, kind >= HARROW_FLAG && kind <= HARROW_FILE,
                 "%d is no kind of option that Harrow " HARROW_VERSION " knows", (int)kind) ||
        !require(step, definition->option_count < HR_MOST_PLUGIN_OPTIONS, "it has over %d options",
                 HR_MOST_PLUGIN_OPTIONS) ||
        !require(step, !hr_option_find(definition->options, name), "it has two options '%s'",
                 name) ||
        !require(step, least <= most, "the range of '%s' is empty", name))
        return;
    bool is_numeric = kind == HARROW_INTEGER || kind == HARROW_NUMBER;
    size_t index = definition->option_count++;
    definition->options[index] =
        (hr_option){.name = name,
                    .help = keep_text(step, help, name),
                    .kind = kinds[kind],
                    .offset = offsetof(harrow_step, values) + index * sizeof step->values[0],
                    .initial = initial && *initial ? keep_text(step, initial, "") : NULL,
                    .least = is_numeric ? least : 0,
                    .most = is_numeric ? most : 0,
                    .required = !initial};
}

void harrow_step_on_gpu(harrow_step *step, harrow_run *run)
{
    if (is_being_defined(step, __func__))
        step->definition->run_on_gpu = run;
}

void harrow_step_scratch(harrow_step *step, size_t bytes_per_row)
{
    if (is_being_defined(step, __func__) &&
        require(step, bytes_per_row <= UINT32_MAX, "it asks for over 4 GiB of scratch a row"))
        step->definition->descriptor.scratch_bytes_per_row = bytes_per_row;
}

void harrow_step_on_prepare(harrow_step *step, harrow_status (*prepare)(harrow_step *step))
{
    if (is_being_defined(step, __func__))
        step->definition->prepare = prepare;
}

static hr_field_spec describe_field(harrow_step *step, const char *name, harrow_type type,
                                    uint32_t width)
{
    static const hr_type types[] = {
        [HARROW_UINT8] = HR_U8,    [HARROW_INT8] = HR_I8,    [HARROW_UINT16] = HR_U16,
        [HARROW_INT16] = HR_I16,   [HARROW_UINT32] = HR_U32, [HARROW_INT32] = HR_I32,
        [HARROW_UINT64] = HR_U64,  [HARROW_INT64] = HR_I64,  [HARROW_FLOAT32] = HR_F32,
        [HARROW_FLOAT64] = HR_F64, [HARROW_FLOAT16] = HR_F16};
    hr_field_spec spec = {keep_text(step, name, ""), .shape = {width > 1 ? width : 0}};
    require(step, *spec.name && !strchr(spec.name, '/') && strlen(spec.name) < HR_MAX_NAME,
            "'%.100s' cannot name a field: that takes 1 to %d bytes, with no '/'", spec.name,
            HR_MAX_NAME - 1);
    require(step, width >= 1 && width <= WIDEST_FIELD, "'%.100s' must have 1 to %d values a row",
            spec.name, WIDEST_FIELD);
    if (require(step, type >= HARROW_UINT8 && type <= HARROW_FLOAT16,
                "%d is no type that Harrow " HARROW_VERSION " knows", (int)type))
        spec.type = types[type];
    return spec;
}

void harrow_step_reads(harrow_step *step, const char *field, harrow_type type, uint32_t width)
{
    hr_field_spec spec = describe_field(step, field, type, HR_MAX(width, 1));
    if (width == 0)
        spec.shape[0] = HR_ANY_SHAPE;
    HR_PUSH(step->said.reads, spec);
}

void harrow_step_writes(harrow_step *step, const char *field, harrow_type type, uint32_t width,
                        const char *unit, const char *meaning)
{
    hr_field_spec spec = describe_field(step, field, type, width);
    spec.unit = keep_text(step, unit, "1");
    spec.meaning = keep_text(step, meaning, spec.name);
    HR_PUSH(step->said.writes, spec);
}

void harrow_step_writes_pixels(harrow_step *step, const char *field, harrow_type type,
                               uint32_t channels, const char *unit, const char *meaning)
{
    require(step, step->definition->rows == HARROW_PICTURES,
            "only a step on pictures can write pixels");
    require(step, channels >= 1 && channels <= MOST_CHANNELS, "a pixel has 1 to %d channels",
            MOST_CHANNELS);
    harrow_step_writes(step, field, type, 1, unit, meaning);
    hr_field_spec *spec = &step->said.writes.items[step->said.writes.count - 1];
    spec->follows_picture = true;
    spec->pixels = channels > 1 ? HR_CHANNELS_LAST : HR_ONE_CHANNEL;
    spec->shape[2] = channels > 1 ? channels : 0;
}

void harrow_step_reach(harrow_step *step, double amount, const char *option)
{
    step->said.reach = amount;
    step->said.reach_option = option ? keep_text(step, option, "") : NULL;
}

double hr_declared_reach(const harrow_step *step)
{
    const char *option = step->said.reach_option;
    return step->said.reach * (option ? harrow_step_number(step, option) : 1);
}

static void note_unknown_option(const harrow_step *step, const char *kind, const char *option)
{
    char *none = NULL, *asked = hr_format("%s option '%.100s'", kind, option);
    if (!atomic_compare_exchange_strong(&step->definition->unknown_option, &none, asked))
        free(asked);
}

hr_status hr_check_asked_options(const harrow_step *step, hr_error *error)
{
    const char *asked = step->definition->unknown_option;
    return asked ? HR_FAIL(error, HR_STEP_UNUSABLE, "it asks for the %s, which it has not declared",
                           asked)
                 : HR_OK;
}

double harrow_step_number(const harrow_step *step, const char *option)
{
    const hr_option *table = step->definition->options, *found = hr_option_find(table, option);
    if (found && found->kind == HR_OPTION_FLAG)
        return step->values[found - table].flag;
    if (found && found->kind == HR_OPTION_INTEGER)
        return step->values[found - table].integer;
    if (found && found->kind == HR_OPTION_NUMBER)
        return step->values[found - table].number;
    note_unknown_option(step, "numeric", option);
    return NAN;
}

const char *harrow_step_text(const harrow_step *step, const char *option)
{
    const hr_option *table = step->definition->options, *found = hr_option_find(table, option);
    if (!found || (found->kind != HR_OPTION_TEXT && found->kind != HR_OPTION_PATH)) {
        note_unknown_option(step, "text", option);
        return "";
    }
    const char *text = step->values[found - table].text;
    return text ? text : "";
}

void harrow_step_keep(harrow_step *step, void *state, void (*release)(void *state))
{
    if (step->release)
        step->release(step->state);
    step->state = state;
    step->release = release;
}

void *harrow_step_state(const harrow_step *step)
{
    return step->state ? step->state : step->definition->defined.state;
}

hr_status hr_check_definition(const hr_definition *definition, hr_error *error)
{
    const hr_declarations *said = &definition->defined.said;
    if (*said->mistake.text)
        return HR_FAIL(error, HR_BAD_USAGE, "%s", said->mistake.text);
    harrow_step usual = definition->blank;
    hr_status status = hr_options_start(definition->options, &usual, error);
    if (status == HR_OK && said->reach_option &&
        isnan(harrow_step_number(&usual, said->reach_option)))
        status = HR_FAIL(error, HR_BAD_USAGE,
                         "its reach names '%s', which is no numeric option of its own",
                         said->reach_option);
    hr_options_release(definition->options, &usual);
    return status;
}

void hr_step_release(void *options)
{
    harrow_step *step = options;
    if (step->release)
        step->release(step->state);
    free(step->said.reads.items);
    free(step->said.writes.items);
    hr_strings_free(&step->said.strings);
}

void hr_definition_destroy(hr_definition *definition)
{
    hr_step_release(&definition->defined);
    free(definition->unknown_option);
    free(definition->read_names.items);
    free(definition);
}
