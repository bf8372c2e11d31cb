#include "job/reference.h"

#include <stdlib.h>
#include <string.h>

#include "job/keys.h"
#include "job/options.h"

enum { TERMINAL_WIDTH = 80, MARKDOWN_WIDTH = 100 };

/* So that Markdown shows the characters in `special` as they are. For the caller to free. */
static char *escaped(const char *text, const char *special)
{
    char *out = HR_NEW(char, 2 * strlen(text) + 1);
    bool in_code = false;
    for (char *end = out; *text; text++) {
        in_code ^= *text == '`';
        if (strchr(special, *text) && (!in_code || *text == '|'))
            *end++ = '\\';
        *end++ = *text;
    }
    return out;
}

static void write_wrapped(hr_page page, int indent, const char *text)
{
    int width = page.markdown ? MARKDOWN_WIDTH : TERMINAL_WIDTH;
    int column = 0;
    for (text += strspn(text, " \n"); *text; text += strspn(text, " \n")) {
        int length = (int)strcspn(text, " \n");
        if (column > 0 && column + 1 + length > width) {
            fputc('\n', page.stream);
            column = 0;
        }
        column += fprintf(page.stream, "%*s%.*s", column ? 1 : indent, "", length, text);
        text += length;
    }
    fputc('\n', page.stream);
}

/* Frees `text`. */
static void write_paragraph(hr_page page, char *text)
{
    fputc('\n', page.stream);
    char *shown = escaped(text, page.markdown ? "<*" : "");
    write_wrapped(page, 0, shown);
    free(shown);
    free(text);
}

/* The cells after the first end with NULL. */
static void write_row(FILE *stream, const char *name, const char *const *cells)
{
    fprintf(stream, "| `%s` |", name);
    for (; *cells; cells++) {
        char *cell = escaped(*cells, "<*|");
        fprintf(stream, " %s |", cell);
        free(cell);
    }
    fputc('\n', stream);
}

static void write_option(hr_page page, const hr_option *option)
{
    const char *initial = option->initial;
    if (!initial && option->kind == HR_OPTION_FLAG)
        initial = "false";
    if (option->required)
        initial = "none: it must be given";
    hr_advice accepts = hr_option_accepts(option);
    if (page.markdown) {
        write_row(page.stream, option->name,
                  (const char *const[]){initial ? initial : "", accepts.text, option->help, NULL});
        return;
    }
    fprintf(page.stream, "  %s: %s%s%s\n", option->name, accepts.text, initial ? "; default " : "",
            initial ? initial : "");
    write_wrapped(page, 6, option->help);
}

static void write_options(hr_page page, const char *noun, const hr_option *table)
{
    if (!table || !table->name)
        return;
    fprintf(page.stream,
            page.markdown ? "\n| %s | Default | Takes | Meaning |\n|---|---|---|---|\n"
                          : "\n%ss:\n",
            noun);
    for (; table->name; table++)
        write_option(page, table);
}

/* Such as "float32 x 3 x 3". */
static hr_advice type_text(const hr_field_spec *field)
{
    hr_advice type;
    int used = snprintf(type.text, sizeof type.text, "%s", hr_type_name(field->type));
    for (int i = 0; i < HR_MAX_ROW_DIMENSIONS && field->shape[i] > 0; i++)
        used +=
            snprintf(type.text + used, sizeof type.text - (size_t)used, " x %u", field->shape[i]);
    if (field->pixels != HR_NOT_PIXELS)
        snprintf(type.text, sizeof type.text, "%s for each pixel", hr_type_name(field->type));
    return type;
}

static void write_field(hr_page page, const hr_field_spec *field)
{
    static const char *const keeping[] = {[HR_KEPT_BY_DEFAULT] = "by default",
                                          [HR_KEPT_ON_REQUEST] = "on request",
                                          [HR_NEVER_KEPT] = "never"};
    hr_advice type = type_text(field);
    const char *unit = hr_equal(field->unit, "1") ? "" : field->unit;
    char name[2 * HR_MAX_NAME];
    snprintf(name, sizeof name, "%s%s%s", field->table ? field->table : "", field->table ? "/" : "",
             field->name);
    if (page.markdown) {
        write_row(
            page.stream, name,
            (const char *const[]){type.text, unit, keeping[field->keeping], field->meaning, NULL});
        return;
    }
    fprintf(page.stream, "  %s: %s%s%s; stored: %s\n", name, type.text, *unit ? "; unit: " : "",
            unit, keeping[field->keeping]);
    write_wrapped(page, 6, field->meaning);
}

static void write_fields(hr_page page, const hr_field_spec *fields)
{
    if (!fields || !fields->name)
        return;
    fputs(page.markdown ? "\n| Field | Type | Unit | Stored | Meaning |\n|---|---|---|---|---|\n"
                        : "\nFields:\n",
          page.stream);
    for (; fields->name; fields++)
        write_field(page, fields);
}

static void write_title(hr_page page, const char *name, const char *kind, int version,
                        const char *summary)
{
    fprintf(page.stream, page.markdown ? "## %s\n\n" : "%s\n\n", name);
    char *text = hr_format("%s, version %d: %s%s", kind, version, summary,
                           summary[strlen(summary) - 1] == '.' ? "" : ".");
    write_wrapped(page, 0, text);
    free(text);
}

void hr_write_source(hr_page page, const hr_source *source)
{
    write_title(page, source->name, "Source", source->version, source->summary);
    write_paragraph(page, hr_format(source->is_folder
                                        ? "An input is a folder of %s files. Its rows go to `/%s`."
                                        : "A folder gives its %s files. Their rows go to `/%s`.",
                                    hr_join_words(source->extensions, "and").text, source->table));
    write_options(page, "Option", source->options);
    write_fields(page, source->fields);
}

static char *reach_text(const hr_step *step)
{
    if (step->scope == HR_SCOPE_PIPELINE && !step->run)
        return hr_copy("Its outcome covers the whole pipeline, and goes to `index.h5`.");
    if (step->sees_pictures)
        return hr_copy("It runs as pictures are decoded.");
    if (step->tables && !hr_equal(step->tables[0], "points"))
        return hr_copy("It runs after decoding, so changing it decodes no picture again.");
    if (!step->reach)
        return hr_copy("It needs no halo.");
    hr_error error;
    void *options = hr_blank_options(step);
    char *text =
        hr_options_start(step->options, options, &error) == HR_OK
            ? hr_format("Its reach is %g m with the default options.", step->reach(options))
            : hr_copy(error.text);
    hr_options_release(step->options, options);
    free(options);
    return text;
}

void hr_write_step(hr_page page, const hr_step *step)
{
    write_title(page, step->name, "Step", step->version, step->summary);
    write_paragraph(page, hr_copy(step->help));
    hr_advice reads = hr_join_words(step->reads, "and");
    char *reach = reach_text(step);
    char *uses = step->tables
                     ? hr_format("It works on %s%s%s. ", hr_join_words(step->tables, "and").text,
                                 *reads.text ? ", and reads " : "", reads.text)
                     : hr_format("It reads %s%s%s. ", reads.text,
                                 *reads.text && step->reads_kept_fields ? ", and " : "",
                                 step->reads_kept_fields ? "every stored field before it" : "");
    write_paragraph(page, hr_format("%s%s%s", uses, reach,
                                    step->repeatable ? " It may be listed more than once." : ""));
    free(uses);
    free(reach);
    write_options(page, "Option", step->options);
    write_fields(page, step->writes);
}

void hr_write_overview(FILE *stream, const hr_registry *registry)
{
    fputs("Sources:\n", stream);
    for (const hr_source *const *source = registry->sources; *source; source++)
        fprintf(stream, "  %-18s %s\n", (*source)->name, (*source)->summary);
    fputs("\nSteps:\n", stream);
    for (const hr_step *const *step = registry->steps; *step; step++)
        fprintf(stream, "  %-18s %s\n", (*step)->name, (*step)->summary);
    fputs("\nExports:\n", stream);
    for (const hr_exporter *const *exporter = registry->exporters; *exporter; exporter++)
        fprintf(stream, "  %-18s %s\n", (*exporter)->name, (*exporter)->summary);
}

void hr_write_reference(FILE *stream, const hr_registry *registry)
{
    hr_page page = {stream, true};
    fputs("<!-- Made by `harrow steps --markdown`; edit the descriptors, not this file. -->\n"
          "# Sources and steps\n\n"
          "A [job file](jobs.md) gives each pipeline one source and a list of steps. A field that "
          "is stored\non request needs to be named in `keep`, or switched on by the option of its "
          "name.\n",
          stream);
    for (const hr_source *const *source = registry->sources; *source; source++) {
        fputc('\n', stream);
        hr_write_source(page, *source);
    }
    for (const hr_step *const *step = registry->steps; *step; step++) {
        fputc('\n', stream);
        hr_write_step(page, *step);
    }
}

void hr_write_keys(hr_page page)
{
    write_wrapped(page, 0, "Settings stand at the top level. None of them changes a result.");
    write_options(page, "Setting", hr_setting_keys);
    write_paragraph(page, hr_copy("This stands at the top level too."));
    write_options(page, "Key", hr_plugin_keys);
    write_paragraph(page, hr_copy("Beside its source key and the source's options, a pipeline has "
                                  "these keys."));
    write_options(page, "Key", hr_pipeline_keys);
    write_paragraph(page, hr_copy("These stand in a pipeline, or at the top level as the default "
                                  "for every pipeline."));
    write_options(page, "Key", hr_shared_keys);
}
