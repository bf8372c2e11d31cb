#include "report/pictures/relief.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"

enum { LONGEST_SIDE = 1400, POINTS_A_PIXEL = 40, GROUND = 2, LOW_NOISE = 7, HIGH_NOISE = 18 };

/* Neighbouring rows fall in the same few pixels, so a sample is made of short runs. A compressed
 * chunk costs the same however little of it is wanted. */
enum { SHORT_RUN = 64, LONG_RUN = 4096, CHUNK_RUN = 32768 };
static const double SECONDS_A_POINT = 12e-9, SHORT_RUN_COST = 3, CHUNK_RUN_COST = 4;

hr_relief hr_relief_create(hr_box box, double pixels)
{
    double across = box.high[0] - box.low[0], up = box.high[1] - box.low[1];
    double scale = fmin(sqrt(pixels / (across * up)), LONGEST_SIDE / fmax(across, up));
    hr_relief self = {.box = box,
                      .height = (uint32_t)fmax(up * scale, 1),
                      .width = (uint32_t)fmax(across * scale, 1)};
    size_t count = (size_t)self.height * self.width;
    self.top = HR_NEW(float, count);
    self.classes = HR_NEW(uint8_t, count);
    self.reach = HR_NEW(uint8_t, count);
    self.ground = HR_NEW(hr_rgb, count);
    for (size_t i = 0; i < count; i++) {
        self.top[i] = -INFINITY;
        self.ground[i] = HR_BLANK;
    }
    return self;
}

void hr_relief_free(hr_relief *self)
{
    free(self->top);
    free(self->classes);
    free(self->colours);
    free(self->reach);
    free(self->ground);
}

typedef struct {
    size_t left, right, top, bottom; /* inclusive */
} window;

static size_t pixel_along(double share, uint32_t count)
{
    return (size_t)fmin(fmax(share * count, 0), count - 1);
}

static window window_of(const hr_relief *self, hr_box box)
{
    hr_box all = self->box;
    double across = all.high[0] - all.low[0], up = all.high[1] - all.low[1];
    return (window){pixel_along((box.low[0] - all.low[0]) / across, self->width),
                    pixel_along((box.high[0] - all.low[0]) / across, self->width),
                    pixel_along((all.high[1] - box.high[1]) / up, self->height),
                    pixel_along((all.high[1] - box.low[1]) / up, self->height)};
}

void hr_relief_paint_ground(hr_relief *self, hr_box box, hr_rgb colour)
{
    window area = window_of(self, box);
    for (size_t y = area.top; y <= area.bottom; y++)
        for (size_t x = area.left; x <= area.right; x++)
            self->ground[y * self->width + x] = colour;
}

typedef struct {
    const hr_stored_field *xyz, *classes, *colours;
    bool marks_ground; /* its classes are 0 and 1 */
    double metres_per_unit;
    double (*points)[3];
    uint8_t *class_values;
    hr_rgb *colour_values;
} source;

static void place_points(hr_relief *self, const source *from, size_t count)
{
    hr_box box = self->box;
    double x_scale = self->width / (box.high[0] - box.low[0]);
    double y_scale = self->height / (box.high[1] - box.low[1]);
    for (size_t i = 0; i < count; i++) {
        double x = (from->points[i][0] * from->metres_per_unit - box.low[0]) * x_scale;
        double y = (box.high[1] - from->points[i][1] * from->metres_per_unit) * y_scale;
        uint8_t class = (uint8_t)(from->class_values[i] + from->marks_ground);
        if (!(x >= 0 && x < self->width && y >= 0 && y < self->height) || class == LOW_NOISE ||
            class == HIGH_NOISE)
            continue;
        size_t pixel = (size_t)(int)y * self->width + (size_t)(int)x;
        float z = (float)from->points[i][2];
        if (!(z > self->top[pixel]))
            continue;
        self->top[pixel] = z;
        self->classes[pixel] = class;
        if (from->colours)
            self->colours[pixel] = from->colour_values[i];
    }
}

static source find_fields(hr_relief *self, const hr_panel *panel, const hr_record *record)
{
    static const char *const class_fields[] = {"class", "ground", "source_class"};
    source from = {.xyz = hr_panel_field(panel, "points", "xyz", 3),
                   .colours = hr_panel_field(panel, "points", "rgb", 3),
                   .metres_per_unit = record->facts.probe.metres_per_unit};
    for (size_t i = 0; i < HR_COUNT_OF(class_fields) && !from.classes; i++) {
        from.classes = hr_panel_field(panel, "points", class_fields[i], 1);
        from.marks_ground = from.classes && hr_equal(class_fields[i], "ground");
        self->class_field = from.classes ? class_fields[i] : self->class_field;
    }
    if (from.colours && !self->colours)
        self->colours = HR_NEW(hr_rgb, (size_t)self->height * self->width);
    const char *unit = hr_attributes_find(hr_result_attributes(panel->reader), "vertical_unit");
    snprintf(self->unit, sizeof self->unit, "%s",
             !unit                     ? ""
             : hr_equal(unit, "metre") ? "m"
                                       : unit);
    return from;
}

/* One run from each of `runs` equal parts, at a place that cannot keep step with the scan lines. */
static void read_runs(hr_relief *self, hr_panel *panel, source *from, uint64_t runs, size_t length)
{
    uint64_t all = HR_DIVIDE_UP(from->xyz->rows, length);
    from->points = hr_alloc(length, sizeof *from->points);
    from->class_values = HR_NEW(uint8_t, length);
    from->colour_values = HR_NEW(hr_rgb, length);
    hr_random random = {1};
    for (uint64_t run = 0; run < runs && hr_panel_keeps_up(panel); run++) {
        uint64_t part = run * all / runs, next_part = (run + 1) * all / runs;
        uint64_t first = (part + hr_random_below(&random, next_part - part)) * length;
        size_t count = HR_MIN(length, from->xyz->rows - first);
        if (!hr_panel_read(panel, from->xyz, first, count, HR_F64, from->points))
            break;
        hr_panel_read(panel, from->classes, first, count, HR_U8, from->class_values);
        hr_panel_read(panel, from->colours, first, count, HR_U8, from->colour_values);
        place_points(self, from, count);
    }
    free(from->points);
    free(from->class_values);
    free(from->colour_values);
}

/* The fewer pixels were hit, the wider a gap may be without being a real one. */
static void set_reach(hr_relief *self, window area, bool sampled)
{
    double hits = 0, pixels = (double)((area.right - area.left + 1) * (area.bottom - area.top + 1));
    for (size_t y = area.top; y <= area.bottom; y++)
        for (size_t x = area.left; x <= area.right; x++)
            hits += self->top[y * self->width + x] > -INFINITY;
    double reach = fmin((sampled ? 8 : 2) * sqrt(pixels / fmax(hits, 1)), sampled ? 32 : 4);
    for (size_t y = area.top; y <= area.bottom; y++)
        memset(self->reach + y * self->width + area.left, (int)reach, area.right - area.left + 1);
}

bool hr_relief_add(hr_relief *self, hr_panel *panel, const hr_record *record, double seconds)
{
    source from = find_fields(self, panel, record);
    if (!from.xyz) {
        hr_panel_note(panel, panel->reader_name, "`keep` has left out xyz");
        return false;
    }
    const hr_node *compression = panel->recipe ? hr_node_find(panel->recipe, "compression") : NULL;
    bool packed = compression && hr_equal(compression->text, "deflate");
    window area = window_of(self, record->facts.probe.box);
    double useful =
        POINTS_A_PIXEL * (double)((area.right - area.left + 1) * (area.bottom - area.top + 1));
    double afforded = seconds / SECONDS_A_POINT, rows = (double)from.xyz->rows;
    bool whole = rows <= fmin(afforded, SHORT_RUN_COST * useful);
    size_t length = packed ? CHUNK_RUN : whole ? LONG_RUN : SHORT_RUN;
    double points = packed  ? afforded / CHUNK_RUN_COST
                    : whole ? rows
                            : fmin(afforded / SHORT_RUN_COST, useful);
    uint64_t all = HR_DIVIDE_UP(from.xyz->rows, length);
    uint64_t runs = (uint64_t)fmin(ceil(fmax(points, 1) / (double)length), (double)all);
    read_runs(self, panel, &from, runs, length);
    set_reach(self, area, runs < all && !packed);
    if (runs < all && packed) {
        hr_relief_paint_ground(self, record->facts.probe.box, HR_UNDRAWN);
        hr_panel_note(panel, panel->reader_name,
                      "it is compressed, and there was time to read only patches");
    }
    panel->hurried |= runs < all && points < useful;
    return true;
}

static void borrow(hr_relief *self, uint8_t *distances, size_t pixel, size_t neighbour)
{
    int distance = distances[neighbour] + 1;
    if (distance >= distances[pixel] || distance > self->reach[pixel])
        return;
    distances[pixel] = (uint8_t)distance;
    self->top[pixel] = self->top[neighbour];
    self->classes[pixel] = self->classes[neighbour];
    if (self->colours)
        self->colours[pixel] = self->colours[neighbour];
}

/* Two sweeps give each empty pixel the values of the nearest full one. */
void hr_relief_finish(hr_relief *self)
{
    size_t width = self->width, height = self->height, count = height * width;
    self->has_points = hr_usual_range(self->top, count, self->range);
    if (!self->has_points)
        return;
    uint8_t *distances = HR_NEW(uint8_t, count);
    for (size_t i = 0; i < count; i++) {
        distances[i] = self->top[i] > -INFINITY ? 0 : UINT8_MAX;
        self->has_class[self->classes[i]] |= distances[i] == 0;
    }
    for (size_t y = 0, i = 0; y < height; y++) {
        for (size_t x = 0; x < width; x++, i++) {
            borrow(self, distances, i, x > 0 ? i - 1 : i);
            borrow(self, distances, i, y > 0 ? i - width : i);
        }
    }
    for (size_t y = height, i = count - 1; y-- > 0;) {
        for (size_t x = width; x-- > 0; i--) {
            borrow(self, distances, i, x + 1 < width ? i + 1 : i);
            borrow(self, distances, i, y + 1 < height ? i + width : i);
        }
    }
    free(distances);
}

static const struct {
    const char *name;
    hr_rgb colour;
} classes[] = {
    [0] = {"other", {176, 180, 188}},          [GROUND] = {"ground", {214, 192, 152}},
    [3] = {"low vegetation", {184, 214, 122}}, [4] = {"medium vegetation", {116, 182, 92}},
    [5] = {"high vegetation", {56, 134, 78}},  [6] = {"building", {216, 104, 78}},
    [9] = {"water", {92, 156, 220}},           [10] = {"rail", {134, 98, 160}},
    [11] = {"road", {104, 108, 118}},          [14] = {"wire", {240, 214, 56}},
    [17] = {"bridge", {170, 130, 196}},
};

static size_t known_class(size_t code)
{
    return code < HR_COUNT_OF(classes) && classes[code].name ? code : 0;
}

bool hr_relief_has(const hr_relief *self, hr_layer layer)
{
    bool classified = false;
    for (size_t code = 0; code < HR_COUNT_OF(classes); code++)
        classified |= self->has_class[code] && known_class(code) != 0;
    return self->has_points && (layer == HR_LAYER_CLASS    ? classified
                                : layer == HR_LAYER_COLOUR ? self->colours != NULL
                                                           : true);
}

static uint8_t lit(uint8_t level, float light)
{
    return (uint8_t)HR_MIN(level * light, 255);
}

/* Light falls from the north-west. */
static hr_rgb shaded(const hr_relief *self, size_t pixel, hr_rgb colour, float metres_a_pixel)
{
    float before = self->top[pixel - HR_MIN(pixel, (size_t)self->width + 1)];
    float slope = before > -INFINITY ? (self->top[pixel] - before) / metres_a_pixel : 0;
    float light = 1 + (slope > 0 ? 0.2F : 0.45F) * slope / (1.2F + fabsf(slope));
    light = light > 0 ? light : 1;
    return (hr_rgb){lit(colour.r, light), lit(colour.g, light), lit(colour.b, light)};
}

hr_canvas hr_relief_draw(const hr_relief *self, hr_layer layer)
{
    hr_canvas canvas = hr_canvas_create(self->height, self->width);
    float metres_a_pixel = (float)((self->box.high[0] - self->box.low[0]) / self->width);
    float per_height = 1 / fmaxf(self->range[1] - self->range[0], 1e-3F);
    for (size_t i = 0; i < (size_t)self->height * self->width; i++) {
        float share = (self->top[i] - self->range[0]) * per_height;
        if (self->top[i] == -INFINITY)
            canvas.pixels[i] = self->ground[i];
        else if (layer == HR_LAYER_COLOUR)
            canvas.pixels[i] = self->colours[i];
        else
            canvas.pixels[i] =
                shaded(self, i,
                       layer == HR_LAYER_CLASS ? classes[known_class(self->classes[i])].colour
                                               : hr_ramp_colour(HR_RAMP_HEIGHT, share),
                       metres_a_pixel);
    }
    return canvas;
}

void hr_relief_show_key(const hr_relief *self, hr_layer layer, hr_bytes *html)
{
    if (layer == HR_LAYER_COLOUR) {
        hr_html(html, "<b>Colour</b> ");
    } else if (layer == HR_LAYER_HEIGHT) {
        hr_html(html, "<b>Height</b> ");
        hr_show_ramp(html, HR_RAMP_HEIGHT, self->range, self->unit);
    } else {
        hr_html(html, "<b>Class%s</b> ",
                hr_equal(self->class_field, "source_class") ? " in the input" : "");
        bool shown[HR_COUNT_OF(classes)] = {0};
        for (size_t code = 0; code < HR_COUNT_OF(self->has_class); code++)
            shown[known_class(code)] |= self->has_class[code];
        for (size_t code = 0; code < HR_COUNT_OF(classes); code++)
            if (shown[code])
                hr_html(html, "<span><i style=\"--c:rgb(%d,%d,%d)\"></i>%s</span> ",
                        classes[code].colour.r, classes[code].colour.g, classes[code].colour.b,
                        classes[code].name);
    }
}
