#include "job/recipe.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "job/chain.h"
#include "job/object_step.h"
#include "job/options.h"

/* With the fewest digits, from 15, that read back as the same number. */
static void write_number(FILE *out, double number)
{
    if (!isfinite(number)) {
        fputs("null", out);
        return;
    }
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    fputs(text, out);
}

static void write_point(FILE *out, const hr_point_option *point)
{
    for (int axis = 0; point->given && axis < 3; axis++) {
        fputc(axis ? ',' : '[', out);
        write_number(out, point->at[axis]);
    }
    fputs(point->given ? "]" : "null", out);
}

static void write_text(FILE *out, const char *text)
{
    if (!text) {
        fputs("null", out);
        return;
    }
    hr_bytes valid = {0};
    hr_put_as_utf8(&valid, text);
    fputc('"', out);
    for (const unsigned char *next = valid.items; *next; next++)
        fprintf(out, *next < ' ' || *next == '"' || *next == '\\' ? "\\u%04x" : "%c", *next);
    fputc('"', out);
    free(valid.items);
}

static void write_words(FILE *out, const hr_strings *words)
{
    fputc('[', out);
    for (size_t i = 0; i < words->count; i++) {
        fputs(i ? "," : "", out);
        write_text(out, words->items[i]);
    }
    fputc(']', out);
}

static void write_numbers(FILE *out, const hr_numbers_option *numbers)
{
    fputc('[', out);
    for (int i = 0; i < numbers->count; i++) {
        fputs(i ? "," : "", out);
        write_number(out, numbers->at[i]);
    }
    fputc(']', out);
}

static void write_node(FILE *out, const hr_node *node)
{
    if (!node || node->kind == HR_NODE_NULL || node->kind == HR_NODE_TEXT) {
        write_text(out, node && node->kind == HR_NODE_TEXT ? node->text : NULL);
        return;
    }
    bool is_map = node->kind == HR_NODE_MAP;
    fputc(is_map ? '{' : '[', out);
    for (size_t i = 0; i < node->children.count; i++) {
        fputs(i ? "," : "", out);
        if (is_map) {
            write_text(out, node->children.items[i]->key);
            fputc(':', out);
        }
        write_node(out, node->children.items[i]);
    }
    fputc(is_map ? '}' : ']', out);
}

static void write_value(FILE *out, const hr_option *option, const void *value)
{
    switch (option->kind) {
    case HR_OPTION_FLAG:
        fputs(*(const bool *)value ? "true" : "false", out);
        break;
    case HR_OPTION_INTEGER:
        fprintf(out, "%d", *(const int *)value);
        break;
    case HR_OPTION_CHOICE:
        fprintf(out, "\"%s\"", option->choices[*(const int *)value]);
        break;
    case HR_OPTION_POINT:
        write_point(out, value);
        break;
    case HR_OPTION_SIZE:
        fprintf(out, "%" PRIu64, *(const uint64_t *)value);
        break;
    case HR_OPTION_TEXT:
        write_text(out, *(char *const *)value);
        break;
    case HR_OPTION_WORDS:
        write_words(out, value);
        break;
    case HR_OPTION_NUMBERS:
        write_numbers(out, value);
        break;
    case HR_OPTION_NODE:
        write_node(out, *(hr_node *const *)value);
        break;
    default:
        write_number(out, *(const double *)value);
    }
}

static void write_part(FILE *out, const char *name, int version, const hr_option *table,
                       void *values, uint64_t fingerprint)
{
    fprintf(out, "{\"name\":\"%s\",\"version\":%d,\"options\":{", name, version);
    for (const char *separator = ""; table && table->name; table++) {
        if (hr_option_is_path(table) || table->changes_no_result)
            continue;
        fprintf(out, "%s\"%s\":", separator, table->name);
        write_value(out, table, hr_option_value(table, values));
        separator = ",";
    }
    fputc('}', out);
    if (fingerprint)
        fprintf(out, ",\"fingerprint\":\"%016" PRIx64 "\"", fingerprint);
    fputc('}', out);
}

static void write_source(FILE *out, const hr_pipeline *pipeline)
{
    const hr_source *source = pipeline->source;
    write_part(out, source->name, source->version, source->options, pipeline->source_options,
               pipeline->source_fingerprint);
}

static void write_stage(FILE *out, const hr_stage *stage)
{
    const hr_step *step = stage->step;
    write_part(out, step->name, step->version, step->options, stage->options, stage->fingerprint);
}

static void write_names(FILE *out, const hr_field_specs *specs)
{
    for (size_t i = 0; i < specs->count; i++) {
        char *name = hr_full_name(specs->items[i]);
        fputs(i ? "," : "", out);
        write_text(out, name);
        free(name);
    }
}

/* Only hashed, so it need not be JSON. */
static void write_decoding(FILE *out, const hr_pipeline *pipeline)
{
    write_source(out, pipeline);
    write_names(out, &pipeline->decoded);
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        if (pipeline->stages.items[i].sees_pictures) {
            write_stage(out, &pipeline->stages.items[i]);
            write_names(out, &pipeline->stages.items[i].writes);
        }
    }
    fprintf(out, " %d", pipeline->keeps_other_fields);
}

/* It changes no result, unless a step carries something from frame to frame. */
static void write_segment(FILE *out, const hr_pipeline *pipeline)
{
    const hr_option *segment = hr_option_find(pipeline->source->options, "segment");
    for (size_t i = 0; segment && i < pipeline->stages.count; i++) {
        if (pipeline->stages.items[i].step->carries) {
            fputs(",\"segment\":", out);
            write_value(out, segment, hr_option_value(segment, pipeline->source_options));
            return;
        }
    }
}

static void write_up_to(FILE *out, const hr_pipeline *pipeline, bool with_objects)
{
    fputs("{\"source\":", out);
    write_source(out, pipeline);
    write_segment(out, pipeline);
    fputs(",\"steps\":[", out);
    for (size_t i = 0, count = 0; i < pipeline->stages.count; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        bool is_whole = with_objects || !hr_on_objects(stage->step);
        if ((!is_whole && stage != pipeline->finder) || stage->step->is_first_half)
            continue;
        fputs(count++ ? "," : "", out);
        if (is_whole)
            write_stage(out, stage);
        else
            write_part(out, stage->step->name, stage->step->version, NULL, NULL,
                       stage->fingerprint);
    }
    fputs("],\"keep\":[", out);
    write_names(out, &pipeline->kept);
    if (with_objects) {
        fputc(',', out);
        write_names(out, &pipeline->kept_of_objects);
    }
    fputs(pipeline->keeps_other_fields ? ",\"*\"" : "", out);
    fputs("],\"dtype\":", out);
    write_value(out, hr_option_find(hr_shared_keys, "dtype"), &pipeline->dtype);
    fputs(",\"compression\":", out);
    write_value(out, hr_option_find(hr_shared_keys, "compression"), &pipeline->compression);
    fputc('}', out);
}

static void write_pipeline(FILE *out, const hr_pipeline *pipeline)
{
    write_up_to(out, pipeline, false);
}

static void write_with_objects(FILE *out, const hr_pipeline *pipeline)
{
    write_up_to(out, pipeline, true);
}

static char *written(void (*write)(FILE *, const hr_pipeline *), const hr_pipeline *pipeline)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = hr_must(open_memstream(&text, &size));
    write(out, pipeline);
    return hr_must(fclose(out) == 0 ? text : NULL);
}

void hr_write_recipes(hr_pipeline *pipeline)
{
    pipeline->source_recipe = written(write_source, pipeline);
    pipeline->decoding_recipe = written(write_decoding, pipeline);
    pipeline->recipe = written(write_pipeline, pipeline);
    pipeline->full_recipe = pipeline->finder ? written(write_with_objects, pipeline) : NULL;
}
