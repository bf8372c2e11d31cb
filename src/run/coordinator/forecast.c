#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/files.h"
#include "base/log.h"
#include "job/reach.h"
#include "run/coordinator/coordinator.h"
#include "run/plan/budget.h"
#include "run/plan/judge.h"
#include "run/rasters.h"
#include "run/recordings/storage.h"
#include "run/steps/fitted.h"

typedef struct {
    size_t inputs, lenders, with_other_options;
    const char *unlisted_lender;
    double rows, halo_rows, bytes, replaced_bytes;
} workload;

static const hr_record *record_of(const hr_coordinator *self, const hr_item *item)
{
    return &self->sections[item->pipeline]->records.items[item->record];
}

/* As if the neighbour's rows were spread evenly over its box. */
static double rows_within(hr_box area, const hr_probe *neighbour)
{
    double share = 1;
    for (int axis = 0; axis < 2; axis++) {
        double side = neighbour->box.high[axis] - neighbour->box.low[axis];
        double overlap = HR_MIN(area.high[axis], neighbour->box.high[axis]) -
                         HR_MAX(area.low[axis], neighbour->box.low[axis]);
        share *= side > 0 ? HR_MAX(overlap, 0) / side : 1;
    }
    return share * (double)neighbour->rows;
}

static double raster_bytes(const hr_pipeline *pipeline, const hr_probe *probe)
{
    double bytes = 0;
    for (size_t i = 0; i < pipeline->kept.count; i++) {
        const hr_field_spec *spec = pipeline->kept.items[i];
        if (!hr_is_raster(spec))
            continue;
        hr_window window =
            hr_input_window(probe->box, probe->rows, hr_cell_of_raster(pipeline, spec));
        bytes += (double)(window.width * window.height * hr_type_size(spec->type));
    }
    return bytes;
}

/* How many rows a side table will have is known only from the points. */
static void tell_of_side_table(const hr_pipeline *pipeline)
{
    hr_result_layout layout = hr_layout_of(pipeline, 1);
    for (size_t i = 0; i < pipeline->kept.count; i++) {
        const hr_field_spec *spec = pipeline->kept.items[i];
        if (!spec->table || hr_is_raster(spec) || hr_equal(spec->table, layout.table))
            continue;
        layout.table = spec->table;
        layout.float16 = false;
        hr_field_specs fields = {0};
        for (size_t j = i; j < pipeline->kept.count; j++)
            if (pipeline->kept.items[j]->table)
                HR_PUSH(fields, pipeline->kept.items[j]);
        layout.fields = &fields;
        hr_log("%s: /%s comes on top, with %s for each of its rows", pipeline->name, spec->table,
               hr_size_text((double)hr_result_data_bytes(&layout)).text);
        free(fields.items);
    }
}

static workload measure(const hr_coordinator *self, const hr_plan *plan, uint32_t number)
{
    const hr_pipeline *pipeline = &self->job->pipelines.items[number];
    workload load = {0};
    for (const hr_item *item = plan->items.items; item < plan->items.items + plan->items.count;
         item++) {
        if (item->pipeline != number)
            continue;
        load.lenders += !item->wanted && item->parts > 0;
        if (!record_of(self, item)->listed)
            load.unlisted_lender = record_of(self, item)->name;
        if (!item->wanted)
            continue;
        const hr_facts *facts = &record_of(self, item)->facts;
        hr_result_layout layout = hr_layout_of(pipeline, item->rows);
        hr_result_layout labels = layout;
        labels.fields = &pipeline->kept_of_objects;
        load.bytes += (double)hr_result_data_bytes(&labels);
        load.inputs++;
        load.with_other_options += facts->has_result && item->reason == HR_OPTIONS_CHANGED;
        load.rows += (double)item->rows;
        load.bytes += (double)hr_result_data_bytes(&layout) + raster_bytes(pipeline, &facts->probe);
        load.replaced_bytes += facts->has_result ? (double)facts->result.size : 0;
        for (uint32_t i = 0; self->options->dry_run && i < item->neighbour_count; i++) {
            const hr_item *other =
                &plan->items.items[plan->neighbours.items[item->first_neighbour + i]];
            load.halo_rows += rows_within(hr_box_grown(facts->probe.box, pipeline->reach),
                                          &record_of(self, other)->facts.probe);
        }
    }
    return load;
}

/* A copy, a link or a conversion left beside its original doubles every point. */
static void warn_of_twins(const hr_coordinator *self, const hr_plan *plan)
{
    for (const hr_item *item = plan->items.items; item < plan->items.items + plan->items.count;
         item++) {
        const hr_record *own = record_of(self, item);
        for (uint32_t i = 0; i < item->neighbour_count; i++) {
            const hr_item *other =
                &plan->items.items[plan->neighbours.items[item->first_neighbour + i]];
            const hr_record *twin = record_of(self, other);
            if (other->rows == item->rows &&
                hr_box_within(own->facts.probe.box, twin->facts.probe.box)) {
                hr_log_warning("%s and %s seem to be the same tile, and each is the other's halo; "
                               "move one away, or set `halo: false` for unrelated scans",
                               own->name, twin->name);
                return;
            }
        }
    }
}

static void print_line(const hr_section *section, const hr_record *record, const char *what)
{
    char *line = hr_format("%s/%s: %s", section->name, record->name, what);
    hr_make_printable(line);
    puts(line);
    free(line);
}

static double result_bytes(const hr_pipeline *pipeline, const hr_record *record)
{
    const hr_probe *probe = &record->facts.probe;
    hr_pipeline *fitted =
        probe->height ? hr_fit_pipeline(pipeline, probe->height, probe->width) : NULL;
    hr_result_layout layout =
        hr_layout_of(fitted ? fitted : pipeline, pipeline->source->stills ? 1 : probe->rows);
    double bytes = (double)hr_result_data_bytes(&layout);
    hr_fitted_destroy(fitted);
    return bytes;
}

/* For images and recordings. Whether a shared range moves is known only once the others are read.
 */
static workload measure_untiled(hr_coordinator *self, uint32_t number)
{
    const hr_pipeline *pipeline = &self->job->pipelines.items[number];
    hr_section *section = self->sections[number];
    hr_judge judge = hr_judge_of(&self->ledger, section, pipeline);
    workload load = {0};
    for (size_t i = 0; i < section->records.count; i++) {
        hr_record *record = &section->records.items[i];
        hr_reason reason = hr_judge_record(&judge, record, record->facts.key.neighbours);
        if (reason == HR_UP_TO_DATE)
            continue;
        double bytes = result_bytes(pipeline, record);
        load.inputs++;
        load.with_other_options += record->facts.has_result && reason == HR_OPTIONS_CHANGED;
        load.rows += pipeline->source->stills ? 1 : (double)record->facts.probe.rows;
        load.bytes += bytes;
        if (record->facts.has_result)
            load.replaced_bytes +=
                pipeline->source->stills ? bytes : (double)record->facts.result.size;
        if (pipeline->source->sequence && pipeline->source->has_pictures)
            load.replaced_bytes += (double)hr_room_of_wide_parts(self->job->settings.output,
                                                                 pipeline->name, record->name);
        if (self->options->dry_run)
            print_line(section, record,
                       hr_redoes_everything(self) ? "forced" : hr_reason_text(reason));
    }
    return load;
}

static void print_dry_run(const hr_coordinator *self, const hr_plan *plan, uint32_t number,
                          workload load)
{
    const hr_section *section = self->sections[number];
    for (const hr_item *item = plan->items.items; item < plan->items.items + plan->items.count;
         item++)
        if (item->pipeline == number && item->wanted)
            print_line(section, record_of(self, item),
                       hr_redoes_everything(self) ? "forced" : hr_reason_text(item->reason));
    for (size_t i = 0; self->options->prune && i < section->records.count; i++)
        if (section->records.items[i].facts.state == HR_VANISHED)
            print_line(section, &section->records.items[i],
                       "vanished, so its result would be deleted");
    const hr_pipeline *pipeline = &self->job->pipelines.items[number];
    if (!hr_is_of_tiles(pipeline)) {
        printf("%s: %zu to run%s; output size %s\n", section->name, load.inputs,
               pipeline->levels > 0 ? ", and any others whose shared range has moved" : "",
               hr_size_text(load.bytes).text);
        return;
    }
    printf("%s: %zu to run; halo %g m", section->name, load.inputs,
           HR_MIN(pipeline->halo, pipeline->reach));
    printf(", adding about %.0f%% to the %s", load.rows > 0 ? 100 * load.halo_rows / load.rows : 0,
           pipeline->source->table);
    if (pipeline->halo > pipeline->reach)
        printf(", a thinned halo of %g m,", pipeline->halo);
    printf(" and %zu other input%s to read; output size %s\n", load.lenders,
           hr_plural(load.lenders), hr_size_text(load.bytes).text);
}

/* Of the nearest folder that exists, as a dry run makes none. */
static double free_bytes(const char *folder)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) == 0)
        return (double)disk.f_bavail * (double)disk.f_frsize;
    char *parent = hr_path_folder(folder);
    double bytes = hr_equal(parent, folder) ? INFINITY : free_bytes(parent);
    free(parent);
    return bytes;
}

static void warn_of_idle_steps(const hr_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->idle_stages.count; i++)
        if (!pipeline->idle_stages.items[i].taken_over)
            hr_log("%s: '%s' does not run, as nothing that it writes is kept or read; see `keep`",
                   pipeline->name, pipeline->idle_stages.items[i].step->name);
}

void hr_forecast(hr_coordinator *self, const hr_plan *plan)
{
    double needed = 0;
    for (uint32_t i = 0; i < self->job->pipelines.count; i++) {
        const hr_pipeline *pipeline = &self->job->pipelines.items[i];
        const hr_section *section = self->sections[i];
        size_t selected = 0;
        for (size_t j = 0; j < section->records.count; j++)
            selected += section->records.items[j].selected;
        if (selected == 0)
            hr_log_warning("%s: `only` selects none of its inputs", pipeline->name);
        warn_of_idle_steps(pipeline);
        workload load =
            hr_is_of_tiles(pipeline) ? measure(self, plan, i) : measure_untiled(self, i);
        char rows[96] = "";
        if (!pipeline->source->stills) /* a table has a plural name, with an s */
            snprintf(rows, sizeof rows, ", %s %.*s", hr_count_text(load.rows).text,
                     (int)strlen(pipeline->source->table) - (load.rows == 1),
                     pipeline->source->table);
        hr_log("%s: %zu of %zu input%s to do%s; expected size %s%s", pipeline->name, load.inputs,
               selected, hr_plural(selected), rows, hr_size_text(load.bytes).text,
               pipeline->compression == HR_COMPRESSION_NONE ? "" : " before compression");
        if (load.with_other_options > 0 && !hr_redoes_everything(self))
            hr_log("%s: this replaces %zu result%s made with other steps, options or companion "
                   "files; another --output would keep both",
                   pipeline->name, load.with_other_options, hr_plural(load.with_other_options));
        if (pipeline->has_pairs && !pipeline->may_be_calibrated && load.inputs > 0)
            hr_log("%s: without `calibration`, the pairs count as rectified and give no depth",
                   pipeline->name);
        if (hr_is_of_tiles(pipeline) && load.inputs > 0)
            tell_of_side_table(pipeline);
        if (load.unlisted_lender)
            hr_log("%s: halos also come from inputs of earlier runs, such as %s; moving a file "
                   "away takes it out of the survey",
                   pipeline->name, load.unlisted_lender);
        if (self->options->dry_run)
            print_dry_run(self, plan, i, load);
        needed += load.bytes - load.replaced_bytes;
    }
    warn_of_twins(self, plan);
    double available = free_bytes(self->job->settings.output);
    if (needed > available)
        hr_log_warning("the results will not fit: they need %s and %s has %s free; `keep`, `dtype: "
                       "float16` and `compression: deflate` make them smaller",
                       hr_size_text(needed).text, self->job->settings.output,
                       hr_size_text(available).text);
}
