/* Every string in a recipe is a descriptor's, never a user's, so none needs escaping. */
#include "job/recipe.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "job/keys.h"
#include "job/options.h"

/* With the fewest digits, from 15, that read back as the same number. */
static void write_number(FILE *out, double number)
{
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
    default:
        write_number(out, *(const double *)value);
    }
}

static void write_part(FILE *out, const char *name, int version, const hr_option *table,
                       void *values)
{
    fprintf(out, "{\"name\":\"%s\",\"version\":%d,\"options\":{", name, version);
    for (const char *separator = ""; table && table->name; table++) {
        if (table->kind == HR_OPTION_PATH || table->kind == HR_OPTION_NODE)
            continue;
        fprintf(out, "%s\"%s\":", separator, table->name);
        write_value(out, table, hr_option_value(table, values));
        separator = ",";
    }
    fputs("}}", out);
}

static void write_source(FILE *out, const hr_pipeline *pipeline)
{
    const hr_source *source = pipeline->source;
    write_part(out, source->name, source->version, source->options, pipeline->source_options);
}

static void write_pipeline(FILE *out, const hr_pipeline *pipeline)
{
    fputs("{\"source\":", out);
    write_source(out, pipeline);
    fputs(",\"steps\":[", out);
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        const hr_step *step = pipeline->stages.items[i].step;
        fputs(i ? "," : "", out);
        write_part(out, step->name, step->version, step->options,
                   pipeline->stages.items[i].options);
    }
    fputs("],\"keep\":[", out);
    for (size_t i = 0; i < pipeline->kept.count; i++)
        fprintf(out, "%s\"%s\"", i ? "," : "", pipeline->kept.items[i]->name);
    fputs("],\"dtype\":", out);
    write_value(out, hr_option_find(hr_shared_keys, "dtype"), &pipeline->dtype);
    fputs(",\"compression\":", out);
    write_value(out, hr_option_find(hr_shared_keys, "compression"), &pipeline->compression);
    fputc('}', out);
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
    pipeline->recipe = written(write_pipeline, pipeline);
}
