/* Tiles: a map of them by state, with their points in place if there is time and they are large
 * enough to see, and else with some of them beside it. */
#include <stdlib.h>
#include <string.h>

#include "report/pictures/relief.h"

/* Drawings over a map are in whole units, of which its longer side has this many. */
enum { UNITS = 8000, SMALLEST_MARK = 60, MOST_MARKS = 600, ALWAYS_IN_PLACE = 16 };

static const double SECONDS_A_RESULT = 1e-3, SECONDS_A_PIXEL = 70e-9;

/* At its worst in JPEG and base64, in three layers. */
static const double BYTES_A_PIXEL = 2;

typedef struct {
    hr_panel *panel;
    hr_relief relief;
    double scale;        /* units in a metre */
    hr_bytes footprints; /* an SVG path */
    size_t buildings;
} map;

static bool is_placed(hr_box box)
{
    return !hr_box_is_empty(box) &&
           fabs(box.low[0]) + fabs(box.low[1]) + fabs(box.high[0]) + fabs(box.high[1]) < 1e12;
}

static double longer_side(hr_box box)
{
    return fmax(box.high[0] - box.low[0], box.high[1] - box.low[1]);
}

static double area_of(hr_box box)
{
    return (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
}

/* No thinner than a quarter of its length. */
static hr_box framed(hr_box box)
{
    double least = fmax(longer_side(box) / 4, 0.01);
    for (int axis = 0; axis < 2; axis++) {
        double lack = fmax(least - (box.high[axis] - box.low[axis]), 0);
        box.low[axis] -= lack / 2;
        box.high[axis] += lack / 2;
    }
    return box;
}

static size_t room_of(const hr_panel *panel)
{
    return panel->last_byte - HR_MIN(panel->html->count, panel->last_byte);
}

static map begin_map(hr_panel *panel, hr_box box, double pixels)
{
    box = framed(box);
    pixels = fmax(fmin(pixels, (double)room_of(panel) / BYTES_A_PIXEL), 400);
    return (map){panel, hr_relief_create(box, pixels), UNITS / longer_side(box), {0}, 0};
}

static void end_map(map *self)
{
    hr_relief_free(&self->relief);
    free(self->footprints.items);
}

static void trace_polygon(map *self, const char *text, double metres_per_unit)
{
    hr_box box = self->relief.box;
    while (*(text += strcspn(text, "(,"))) {
        char command = *text++ == '(' ? 'M' : 'L', *after_x, *after_y;
        double x = strtod(text, &after_x), y = strtod(after_x, &after_y);
        if (after_y != after_x)
            hr_html_path_to(&self->footprints, command,
                            (x * metres_per_unit - box.low[0]) * self->scale,
                            (box.high[1] - y * metres_per_unit) * self->scale);
    }
}

static void add_footprints(map *self, const hr_record *record)
{
    enum { BATCH = 256 };
    const hr_stored_field *field = hr_panel_field(self->panel, "buildings", "footprint", 1);
    size_t most_bytes = room_of(self->panel) / 12;
    for (uint64_t first = 0; field && first < field->rows; first += BATCH) {
        const char *texts[BATCH];
        size_t count = HR_MIN(field->rows - first, BATCH);
        if (!hr_panel_read(self->panel, field, first, count, HR_TEXT, (void *)texts))
            return;
        for (size_t i = 0; i < count; i++) {
            if (self->footprints.count > most_bytes) {
                hr_panel_note(self->panel, record->name, "no room for its buildings' footprints");
                return;
            }
            trace_polygon(self, texts[i], record->facts.probe.metres_per_unit);
            self->buildings++;
        }
    }
}

/* Returns whether it had points to add. */
static bool add_result(map *self, const hr_record *record, double seconds, bool with_footprints)
{
    if (!is_placed(record->facts.probe.box) || !hr_panel_open(self->panel, record))
        return false;
    if (with_footprints)
        add_footprints(self, record);
    return hr_relief_add(&self->relief, self->panel, record, seconds);
}

static void mark_tile(const map *self, hr_bytes *html, const hr_record *record)
{
    hr_box box = record->facts.probe.box, all = self->relief.box;
    double width = (box.high[0] - box.low[0]) * self->scale;
    double height = (box.high[1] - box.low[1]) * self->scale;
    double more_x = fmax(SMALLEST_MARK - width, 0), more_y = fmax(SMALLEST_MARK - height, 0);
    const char *state = hr_state_name(record->facts.state);
    hr_html(html, "<rect class=\"%s%s\" x=%d y=%d width=%d height=%d><title>%s: %s</title></rect>",
            state, more_x + more_y > 0 ? " speck" : "",
            (int)((box.low[0] - all.low[0]) * self->scale - more_x / 2),
            (int)((all.high[1] - box.high[1]) * self->scale - more_y / 2), (int)(width + more_x),
            (int)(height + more_y), record->name, state);
}

/* Of many tiles only the troubled get a mark, over the colours that all have in the picture. */
static hr_bytes mark_tiles(const map *self)
{
    static const hr_state order[] = {HR_DONE, HR_PENDING, HR_VANISHED, HR_PARTIAL, HR_FAILED};
    const hr_section *section = self->panel->section;
    hr_bytes marks = {0};
    for (size_t i = section->records.count > MOST_MARKS ? 3 : 0; i < HR_COUNT_OF(order); i++) {
        size_t count = 0, last_byte = marks.count + room_of(self->panel) / 24;
        for (size_t j = 0; j < section->records.count && marks.count < last_byte; j++) {
            const hr_record *record = &section->records.items[j];
            if (record->facts.state == order[i] && is_placed(record->facts.probe.box) &&
                count++ < MOST_MARKS)
                mark_tile(self, &marks, record);
        }
    }
    return marks;
}

/* Opens a figure, and leaves it at its key. */
static void show_layer(const map *self, hr_layer layer, const hr_bytes *marks, bool with_scale)
{
    static const char *const descriptions[] = {"Points by height", "Points by class",
                                               "Points by colour"};
    hr_bytes *html = self->panel->html;
    hr_box box = self->relief.box;
    double across = box.high[0] - box.low[0], up = box.high[1] - box.low[1];
    hr_begin_figure(html, "map", up, across);
    hr_canvas canvas = hr_relief_draw(&self->relief, layer);
    hr_show_canvas(html, &canvas, self->relief.has_points ? descriptions[layer] : "Tiles by state");
    free(canvas.pixels);
    hr_html(html, "<svg viewBox=\"0 0 %.0f %.0f\">", across * self->scale, up * self->scale);
    hr_put(html, marks->items, marks->count);
    if (self->footprints.count > 0) {
        hr_html(html, "<path class=roof d=\"");
        hr_put(html, self->footprints.items, self->footprints.count);
        hr_html(html, "\"/>");
    }
    hr_html(html, "</svg>");
    if (with_scale)
        hr_show_scale(html, across, "m");
    hr_html(html, "</div><figcaption class=key>");
}

static void show_layers(const map *self)
{
    hr_bytes *html = self->panel->html, marks = mark_tiles(self);
    hr_html(html, "<div class=\"gallery large\">");
    for (hr_layer layer = 0; layer < HR_LAYER_COUNT; layer++) {
        bool has_layer = hr_relief_has(&self->relief, layer);
        if (layer > 0 && (!has_layer || !hr_panel_has_room(self->panel)))
            continue;
        show_layer(self, layer, &marks, true);
        if (has_layer)
            hr_relief_show_key(&self->relief, layer, html);
        else
            hr_html(html, "<b>Tiles by state</b>");
        if (self->buildings > 0)
            hr_html(html, "<span><i class=roof></i>%s footprint%s</span>",
                    hr_grouped_text(self->buildings).text, hr_plural(self->buildings));
        hr_html(html, "</figcaption></figure>\n");
    }
    free(marks.items);
}

typedef struct {
    hr_box box;
    size_t placed;
    double side;   /* the mean of a tile's longer one */
    double area;   /* of all, overlapping or not */
    double points; /* of those with results */
} extent;

static extent measure(const hr_section *section)
{
    extent all = {.box = hr_box_empty()};
    for (size_t i = 0; i < section->records.count; i++) {
        const hr_facts *facts = &section->records.items[i].facts;
        if (!is_placed(facts->probe.box))
            continue;
        all.box = hr_box_union(all.box, facts->probe.box);
        all.side += longer_side(facts->probe.box);
        all.points += facts->has_result ? (double)facts->probe.rows : 0;
        all.area += area_of(facts->probe.box);
        all.placed++;
    }
    all.side /= (double)HR_MAX(all.placed, 1);
    return all;
}

/* Scans that lie over one another would hide each other, and scattered ones would be specks. */
static bool make_a_picture(const extent *all)
{
    double cover = all->area / area_of(framed(all->box)), size = all->side / longer_side(all->box);
    return all->placed == 1 || (cover < 3 && cover > 0.04 && size > 1.0 / 200);
}

static void paint_state(map *self, const hr_facts *facts)
{
    const hr_rgb colours[HR_STATE_COUNT] = {[HR_PENDING] = {196, 203, 212},
                                            [HR_DONE] = HR_UNDRAWN,
                                            [HR_PARTIAL] = {238, 190, 102},
                                            [HR_FAILED] = {230, 132, 132},
                                            [HR_VANISHED] = {184, 164, 216}};
    if (is_placed(facts->probe.box))
        hr_relief_paint_ground(&self->relief, facts->probe.box, colours[facts->state]);
}

/* And wider than it is high, as the page is. */
static hr_box with_margin(hr_box box)
{
    box = hr_box_grown(box, longer_side(box) / 30);
    double lack = fmax(1.3 * (box.high[1] - box.low[1]) - (box.high[0] - box.low[0]), 0);
    box.low[0] -= lack / 2;
    box.high[0] += lack / 2;
    return box;
}

/* Leaves the gallery open. */
static void show_map(hr_panel *panel, const extent *all, bool in_place, double seconds)
{
    double pixels = fmin(0.4 * seconds / SECONDS_A_PIXEL, 1e6);
    map self = in_place ? begin_map(panel, all->box, fmin(pixels, fmax(all->points / 2, 4e4)))
                        : begin_map(panel, with_margin(all->box), fmin(pixels, 5e5));
    for (size_t i = 0; i < panel->section->records.count; i++)
        if (!in_place || !hr_record_is_finished(&panel->section->records.items[i]))
            paint_state(&self, &panel->section->records.items[i].facts);
    bool shows_roofs = longer_side(all->box) < 5000;
    for (size_t i = 0; in_place && i < panel->finished.count; i++) {
        const hr_record *record = panel->finished.items[i];
        double share = (double)record->facts.probe.rows / fmax(all->points, 1);
        if (!hr_panel_keeps_up(panel) ||
            !add_result(&self, record, 0.6 * seconds * share, shows_roofs))
            paint_state(&self, &record->facts);
    }
    hr_relief_finish(&self.relief);
    show_layers(&self);
    end_map(&self);
}

/* The classes that a step has found say more than heights do. */
static void show_thumbnail(hr_panel *panel, const hr_record *record, double seconds)
{
    double pixels = fmin(0.4 * seconds / SECONDS_A_PIXEL, 9e4);
    map self = begin_map(panel, record->facts.probe.box,
                         fmin(pixels, (double)record->facts.probe.rows / 2));
    add_result(&self, record, 0.6 * seconds, true);
    hr_relief_finish(&self.relief);
    if (self.relief.has_points) {
        bool by_class = hr_relief_has(&self.relief, HR_LAYER_CLASS) &&
                        hr_equal(self.relief.class_field, "class");
        show_layer(&self, by_class ? HR_LAYER_CLASS : HR_LAYER_HEIGHT, &(hr_bytes){0}, false);
        hr_html(panel->html, "<bdi>%s</bdi> <span>by %s</span></figcaption></figure>\n",
                record->name, by_class ? "class" : "height");
    }
    end_map(&self);
}

static void show_thumbnails(hr_panel *panel, double seconds, bool beside_map)
{
    size_t count = HR_MIN(panel->finished.count, !panel->ample ? 6 : beside_map ? 9 : 14);
    hr_html(panel->html, "<div class=\"gallery tiles\">");
    for (size_t i = 0; i < count && hr_panel_keeps_up(panel); i++) {
        const hr_record *record = panel->finished.items[hr_panel_sample(panel, i, count)];
        if (is_placed(record->facts.probe.box))
            show_thumbnail(panel, record, seconds / (double)count);
    }
    hr_html(panel->html, "</div>");
}

void hr_show_tiles(hr_panel *panel)
{
    extent all = measure(panel->section);
    if (all.placed == 0)
        return;
    size_t results = panel->finished.count, unplaced = panel->section->records.count - all.placed;
    double size = all.side / fmax(longer_side(all.box), 1e-9);
    bool visible = results > 0 && make_a_picture(&all);
    double opening = SECONDS_A_RESULT * (double)results;
    bool in_place = visible && (results <= ALWAYS_IN_PLACE || opening < 0.6 * panel->seconds);
    bool with_thumbnails = results > 0 && (!in_place || (size < 1.0 / 12 && panel->ample));
    panel->hurried |= visible && !in_place;
    double seconds =
        in_place ? fmax(panel->seconds - opening, 0.6 * panel->seconds) : panel->seconds;
    show_map(panel, &all, in_place, with_thumbnails ? seconds / 2 : seconds);
    if (with_thumbnails && !in_place)
        show_thumbnails(panel, seconds * 0.75, true);
    hr_html(panel->html, "</div>");
    if (with_thumbnails && in_place)
        show_thumbnails(panel, seconds / 4, false);
    if (unplaced > 0)
        hr_html(panel->html, "<p class=note>%s input%s no known place on the map.</p>",
                hr_grouped_text(unplaced).text, unplaced == 1 ? " has" : "s have");
}
