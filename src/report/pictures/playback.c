#include "report/pictures/playback.h"

#include <stdlib.h>

#include "job/options.h"
#include "job/registry.h"

const hr_source *hr_source_of_pictures(const hr_node *recipe)
{
    const hr_node *part = recipe ? hr_node_find(recipe, "source") : NULL;
    const hr_node *name = part ? hr_node_find(part, "name") : NULL;
    const hr_source *source = name ? hr_find_source(&hr_built_in, name->text) : NULL;
    return source && source->sequence && source->has_pictures ? source : NULL;
}

/* A recipe has 0 where a job has a word such as `all`. */
static hr_status set_options(hr_playback *self, const hr_node *recipe, hr_error *error)
{
    const hr_node *stored = hr_node_find(hr_node_find(recipe, "source"), "options");
    HR_TRY(hr_options_start(self->source->options, self->options, error));
    for (const hr_option *option = self->source->options; option->name; option++) {
        const hr_node *value = stored ? hr_node_find(stored, option->name) : NULL;
        if (hr_equal(option->name, "segment"))
            HR_TRY(hr_option_set(option, "0.1", self->options, error));
        else if (value && value->kind == HR_NODE_TEXT && !hr_equal(value->text, "0"))
            HR_TRY(hr_option_set(option, value->text, self->options, error));
    }
    hr_preparation preparation = {.table = self->source->table, .has_pictures = true};
    return self->source->prepare ? self->source->prepare(self->options, &preparation, error)
                                 : HR_OK;
}

hr_status hr_playback_open(hr_playback *self, const hr_node *recipe, hr_input input,
                           const char *scratch, hr_error *error)
{
    const hr_source *source = hr_source_of_pictures(recipe);
    *self = (hr_playback){.source = source, .options = hr_alloc(1, source->options_size)};
    HR_TRY(set_options(self, recipe, error));
    for (const hr_field_spec *field = source->fields; field->name; field++)
        if (hr_equal(field->name, "index"))
            HR_PUSH(self->fields, field);
    self->call = (hr_sequence_call){.options = self->options,
                                    .input = input,
                                    .fields = &self->fields,
                                    .pictures = true,
                                    .is_quiet = true,
                                    .scratch = scratch,
                                    .isa = hr_best_isa(),
                                    .threads = 1};
    return source->sequence->cut(&self->call, &self->cutting, error);
}

static void close_reader(hr_playback *self)
{
    if (self->reader)
        self->source->sequence->close(self->reader);
    self->reader = NULL;
}

void hr_playback_close(hr_playback *self)
{
    close_reader(self);
    hr_pictures_free(&self->pictures);
    hr_cutting_free(&self->cutting);
    free((void *)self->fields.items);
    if (self->source->release)
        self->source->release(self->options);
    hr_options_release(self->source->options, self->options);
    free(self->options);
}

hr_status hr_playback_seek(hr_playback *self, size_t segment, hr_error *error)
{
    close_reader(self);
    self->call.segment = self->cutting.segments.items[segment];
    return self->source->sequence->open(&self->call, &self->reader, error);
}

hr_status hr_playback_next(hr_playback *self, int64_t *index, hr_error *error)
{
    HR_TRY(hr_pictures_restart(&self->pictures, false, error));
    hr_table rows = {0};
    hr_status status = self->source->sequence->read(self->reader, 1, &rows, &self->pictures, error);
    const hr_field *field = hr_table_find(&rows, "index");
    *index = status == HR_OK && rows.rows > 0 && field ? *(const int64_t *)field->host : -1;
    hr_table_free(&rows);
    return status;
}
