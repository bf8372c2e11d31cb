#include "report/pictures/panel.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "formats/yaml_reader.h"
#include "report/page.h"
#include "run/input_files.h"

/* Even the shortest run gets this long for each pipeline, and may wait longer for one picture. */
static const double LEAST_SECONDS = 0.04, FIRST_PICTURE_SECONDS = 0.1;
static const double AMPLE_SECONDS = 0.5, GRACE_SECONDS = 0.5;
static const double SECONDS_A_BYTE = 1e-9;

bool hr_panel_has_room(const hr_panel *panel)
{
    return panel->html->count < panel->last_byte;
}

bool hr_panel_affords(hr_panel *panel, double seconds, bool is_first)
{
    bool in_time =
        hr_now() + seconds < panel->deadline || (is_first && seconds < FIRST_PICTURE_SECONDS);
    panel->hurried |= !in_time;
    return in_time && hr_panel_has_room(panel);
}

bool hr_panel_keeps_up(hr_panel *panel)
{
    return hr_panel_affords(panel, -(panel->seconds + GRACE_SECONDS), false);
}

size_t hr_panel_sample(const hr_panel *panel, size_t number, size_t count)
{
    return number * panel->finished.count / count;
}

void hr_panel_note(hr_panel *panel, const char *name, const char *cause)
{
    if (!panel->trouble.text[0])
        hr_error_set(&panel->trouble, "%s: %s", name, cause);
}

hr_result_reader *hr_panel_open(hr_panel *panel, const hr_record *record)
{
    char *name = hr_record_result_name(panel->section, record);
    if (!panel->reader_name || !hr_equal(name, panel->reader_name)) {
        hr_result_close(panel->reader);
        char *path = hr_format("%s/%s", panel->output, name);
        hr_error error;
        if (hr_result_open(path, &panel->reader, &error) != HR_OK)
            hr_panel_note(panel, name, error.text);
        free(path);
    }
    free(panel->reader_name);
    panel->reader_name = name;
    return panel->reader;
}

const hr_stored_field *hr_panel_field(const hr_panel *panel, const char *table, const char *name,
                                      uint32_t width)
{
    const hr_stored_field *field = hr_result_find(panel->reader, table, name);
    return field && hr_spec_width(&field->spec) == width ? field : NULL;
}

bool hr_panel_read(hr_panel *panel, const hr_stored_field *field, uint64_t first, size_t rows,
                   hr_type type, void *values)
{
    hr_error error;
    if (!field)
        return false;
    if (hr_result_read(panel->reader, field, first, rows, type, values, &error) == HR_OK)
        return true;
    hr_panel_note(panel, panel->reader_name, error.text);
    return false;
}

double *hr_panel_read_thinned(hr_panel *panel, const hr_stored_field *field, size_t most,
                              size_t *count)
{
    /* Rows that lie closer than this are cheaper to read together than one by one. */
    enum { BLOCK_VALUES = 1 << 14, NEAR_VALUES = 256 };
    size_t width = hr_spec_width(&field->spec);
    uint64_t stride = HR_MAX(HR_DIVIDE_UP(field->rows, most), 1);
    size_t wanted = HR_DIVIDE_UP(field->rows, stride);
    size_t together = stride * width > NEAR_VALUES ? 1 : BLOCK_VALUES / (stride * width);
    double *kept = HR_NEW(double, wanted *width + 1);
    double *block = HR_NEW(double, ((together - 1) * stride + 1) * width);
    for (*count = 0; *count < wanted;) {
        size_t taken = HR_MIN(together, wanted - *count);
        if (!hr_panel_read(panel, field, *count * stride, (taken - 1) * stride + 1, HR_F64, block))
            break;
        for (size_t i = 0; i < taken; i++, ++*count)
            memcpy(kept + *count * width, block + i * stride * width, width * sizeof *block);
    }
    free(block);
    return kept;
}

double hr_seconds_to_read(const hr_record *record)
{
    return SECONDS_A_BYTE * (double)record->facts.stamp.size;
}

/* Copying changes a file's times, and then only its content can tell. Of one too large to read in
 * time, the size must do. */
static bool is_unchanged(const hr_panel *panel, const hr_source *source, const char *path,
                         const hr_record *record, hr_stamp stamp)
{
    uint64_t content;
    hr_error ignored;
    if (stamp.size != record->facts.stamp.size)
        return false;
    return hr_stamps_equal(stamp, record->facts.stamp) ||
           hr_seconds_to_read(record) > panel->seconds / 8 ||
           (hr_hash_input(source, path, &content, &ignored) == HR_OK &&
            content == record->facts.content);
}

char *hr_panel_find_input(hr_panel *panel, const hr_source *source, const hr_record *record)
{
    const hr_section *section = panel->section;
    char *root = hr_path_absolute(panel->output, section->relative_root);
    char *places[] = {hr_format("%s/%s", root, record->name), hr_input_path(section, record)};
    char *found = NULL;
    const char *cause = "the input is no longer where it was";
    for (size_t i = 0; i < HR_COUNT_OF(places); i++) {
        struct stat info;
        if (!found && hr_stat_input(source, places[i], &info) == 0) {
            cause = "the input has changed since the run";
            if (is_unchanged(panel, source, places[i], record, hr_stamp_of(&info)))
                found = hr_copy(places[i]);
        }
        free(places[i]);
    }
    free(root);
    if (!found)
        hr_panel_note(panel, record->name, cause);
    return found;
}

static void read_recipe(hr_panel *panel)
{
    size_t tries = HR_MIN(panel->finished.count, 4);
    for (size_t i = 0; i < tries && !panel->recipe; i++) {
        if (!hr_panel_open(panel, panel->finished.items[hr_panel_sample(panel, i, tries)]))
            continue;
        const char *text = hr_attributes_find(hr_result_attributes(panel->reader), "options");
        hr_error error;
        if (text && hr_yaml_parse(text, strlen(text), (hr_location){"options", 0}, &panel->recipe,
                                  &error) != HR_OK)
            hr_panel_note(panel, panel->reader_name, error.text);
    }
}

static void show_heading(const hr_panel *panel)
{
    enum { MOST_STEPS = 30 };
    hr_html(panel->html, "<h2>%s <small>", panel->section->name);
    const hr_node *source = panel->recipe ? hr_node_find(panel->recipe, "source") : NULL;
    const hr_node *steps = source ? hr_node_find(panel->recipe, "steps") : NULL;
    for (size_t i = 0; steps && i <= HR_MIN(steps->children.count, MOST_STEPS); i++) {
        const hr_node *name = hr_node_find(i ? steps->children.items[i - 1] : source, "name");
        hr_html(panel->html, i ? " → %s" : "%s", name ? name->text : "");
    }
    hr_html(panel->html, "</small></h2>\n");
}

static void show_pictures(hr_panel *panel)
{
    bool placed = false;
    for (size_t i = 0; i < panel->section->records.count && !placed; i++)
        placed = !hr_box_is_empty(panel->section->records.items[i].facts.probe.box);
    if (placed)
        hr_show_tiles(panel);
    else if (panel->finished.count > 0 && panel->finished.items[0]->facts.shard)
        hr_show_images(panel);
    else if (panel->finished.count > 0)
        hr_show_recordings(panel);
}

static void show_notes(const hr_panel *panel)
{
    if (panel->finished.count == 0)
        hr_html(panel->html, "<p class=note>There are no results to show.</p>");
    if (panel->trouble.text[0])
        hr_html(panel->html, "<p class=note>Some pictures are missing. <bdi>%s</bdi></p>",
                panel->trouble.text);
    if (!hr_panel_has_room(panel))
        hr_html(panel->html, "<p class=note>The page has no room for more pictures.</p>");
    else if (panel->hurried)
        hr_html(panel->html,
                "<p class=note><code>harrow report%s</code> on this folder takes the "
                "time to draw more.</p>",
                panel->ample ? " --time 5m" : "");
}

void hr_show_pipeline(hr_page *page, const hr_section *section, double seconds, size_t bytes)
{
    seconds = HR_MAX(seconds, LEAST_SECONDS);
    hr_panel panel = {.html = &page->html,
                      .output = page->output,
                      .section = section,
                      .seconds = seconds,
                      .deadline = hr_now() + seconds,
                      .last_byte = page->html.count + bytes,
                      .ample = seconds >= AMPLE_SECONDS,
                      .side = seconds >= AMPLE_SECONDS ? 560 : 320};
    size_t counts[HR_STATE_COUNT] = {0};
    for (size_t i = 0; i < section->records.count; i++) {
        const hr_record *record = &section->records.items[i];
        counts[record->facts.state]++;
        if (hr_record_is_finished(record) ||
            (record->facts.state == HR_VANISHED && record->facts.has_result))
            HR_PUSH(panel.finished, record);
    }
    if (bytes > 0)
        read_recipe(&panel);
    show_heading(&panel);
    hr_show_states(panel.html, counts);
    if (bytes > 0)
        show_pictures(&panel);
    show_notes(&panel);
    hr_result_close(panel.reader);
    hr_node_destroy(panel.recipe);
    free(panel.reader_name);
    free((void *)panel.finished.items);
}
