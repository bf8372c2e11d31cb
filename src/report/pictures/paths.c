/* Things that move, drawn to scale: a camera among its landmarks, tracked boxes, and keypoints. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/pictures/panel.h"

enum { WIDTH = 1500, HEIGHT = 1000, MOST_POINTS = 2000 };
enum { MOST_KEYPOINTS = 6, MOST_TRACKS = 60, MOST_PIECES = 256 };

/* Every `stride`th number from `x` and from `y`. */
typedef struct {
    const double *x, *y;
    size_t stride, count;
} series;

typedef struct {
    hr_bytes *html;
    double centre[2], scale[2];
} plot;

static bool is_known(series points, size_t i)
{
    return isfinite(points.x[i * points.stride]) && isfinite(points.y[i * points.stride]);
}

static hr_box widened(hr_box box, series points)
{
    for (size_t i = 0; i < points.count; i++) {
        double x = points.x[i * points.stride], y = points.y[i * points.stride];
        if (is_known(points, i))
            box = hr_box_union(box, (hr_box){{x, y}, {x, y}});
    }
    return box;
}

/* `fill` is the share of the plot that the box takes. */
static plot begin_plot(hr_bytes *html, hr_box box, double fill, bool y_is_up)
{
    double scale =
        fill /
        fmax(fmax((box.high[0] - box.low[0]) / WIDTH, (box.high[1] - box.low[1]) / HEIGHT), 1e-6);
    hr_begin_figure(html, "plot", HEIGHT, WIDTH);
    hr_html(html, "<svg viewBox=\"0 0 %d %d\">", WIDTH, HEIGHT);
    return (plot){html,
                  {(box.low[0] + box.high[0]) / 2, (box.low[1] + box.high[1]) / 2},
                  {scale, y_is_up ? -scale : scale}};
}

/* Leaves the figure at its key. `unit` is NULL where there is no scale. */
static void end_plot(const plot *self, const char *unit, const char *title)
{
    hr_html(self->html, "</svg>");
    if (unit)
        hr_show_scale(self->html, WIDTH / self->scale[0], unit);
    hr_html(self->html, "</div><figcaption class=key><b>%s</b> ", title);
}

static void move(const plot *self, char command, series points, size_t i)
{
    hr_html_path_to(self->html, command,
                    WIDTH / 2.0 + (points.x[i * points.stride] - self->centre[0]) * self->scale[0],
                    HEIGHT / 2.0 +
                        (points.y[i * points.stride] - self->centre[1]) * self->scale[1]);
}

static void draw_line(const plot *self, series points, const char *kind, const char *colour)
{
    hr_html(self->html, "<path class=\"%s\" style=\"--c:%s\" d=\"", kind, colour);
    for (size_t i = 0; i < points.count; i++)
        if (is_known(points, i))
            move(self, i > 0 && is_known(points, i - 1) ? 'L' : 'M', points, i);
    hr_html(self->html, "\"/>");
}

static void draw_dots(const plot *self, series points, const char *kind)
{
    hr_html(self->html, "<path class=\"%s\" d=\"", kind);
    for (size_t i = 0; i < points.count; i++) {
        if (is_known(points, i)) {
            move(self, 'M', points, i);
            hr_html(self->html, "h0");
        }
    }
    hr_html(self->html, "\"/>");
}

/* The table's `piece`, thinned as its other fields are; NULL if it has none. */
static double *read_pieces(hr_panel *panel, const char *table, size_t most, size_t expected)
{
    const hr_stored_field *field = hr_panel_field(panel, table, "piece", 1);
    size_t count = 0;
    double *pieces = field ? hr_panel_read_thinned(panel, field, most, &count) : NULL;
    if (count == expected)
        return pieces;
    free(pieces);
    return NULL;
}

static double commonest_piece(const double *pieces, size_t count)
{
    size_t sizes[MOST_PIECES] = {0}, best = 0;
    for (size_t i = 0; pieces && i < count; i++)
        if (pieces[i] >= 0 && pieces[i] < MOST_PIECES && ++sizes[(size_t)pieces[i]] > sizes[best])
            best = (size_t)pieces[i];
    return (double)best;
}

static void draw_landmarks(hr_panel *panel, const plot *self, double piece)
{
    const hr_stored_field *field = hr_panel_field(panel, "map", "xyz", 3);
    if (!field)
        return;
    size_t count, most = panel->ample ? 6000 : 1500;
    double *xyz = hr_panel_read_thinned(panel, field, most, &count);
    double *pieces = read_pieces(panel, "map", most, count);
    for (size_t i = 0; pieces && i < count; i++)
        xyz[3 * i] = pieces[i] == piece ? xyz[3 * i] : NAN;
    draw_dots(self, (series){xyz, xyz + 2, 3, count}, "dots");
    free(pieces);
    free(xyz);
}

static void show_trajectory_key(hr_panel *panel, double missing_share)
{
    const hr_stored_field *loops = hr_panel_field(panel, "loops", "frame", 1);
    hr_html(panel->html, "<span>from above</span> <span><i class=done></i>start</span> ");
    if (hr_panel_field(panel, "map", "xyz", 3))
        hr_html(panel->html, "<span><i class=pending></i>landmarks</span> ");
    if (loops && loops->rows > 0)
        hr_html(panel->html, "<span>%zu loop%s closed</span> ", (size_t)loops->rows,
                hr_plural(loops->rows));
    if (missing_share > 0)
        hr_html(panel->html, "<span>%.0f%% of the frames are lost or in other pieces</span>",
                ceil(100 * missing_share));
    hr_html(panel->html, "</figcaption></figure>\n");
}

/* The first camera's x is to the right and its z ahead, so this is from above if it was level.
 * Pieces have no place relative to each other, so only the longest is drawn. */
static void show_trajectory(hr_panel *panel, const hr_stored_field *field)
{
    size_t count, missing = 0, first = 0;
    double *poses = hr_panel_read_thinned(panel, field, MOST_POINTS, &count);
    double *pieces = read_pieces(panel, "frames", MOST_POINTS, count);
    double piece = commonest_piece(pieces, count);
    series path = {poses + 3, poses + 11, 16, count};
    for (size_t i = count; i-- > 0;) {
        if (pieces && pieces[i] != piece)
            poses[16 * i + 3] = NAN;
        missing += !is_known(path, i);
        first = is_known(path, i) ? i : first;
    }
    if (missing < count) {
        plot self = begin_plot(panel->html, widened(hr_box_empty(), path), 0.6, true);
        draw_landmarks(panel, &self, piece);
        draw_line(&self, path, "line", "#1f5fa8");
        draw_dots(&self, (series){path.x + 16 * first, path.y + 16 * first, 16, 1}, "ends done");
        end_plot(&self, hr_equal(field->spec.unit, "m") ? "m" : NULL, "Trajectory");
        show_trajectory_key(panel, (double)missing / (double)count);
    } else {
        hr_panel_note(panel, panel->reader_name, "no frame has a pose");
    }
    free(pieces);
    free(poses);
}

typedef struct {
    char name[HR_MAX_NAME];
    series path;
} keypoint;

static bool read_keypoint(hr_panel *panel, const hr_stored_field *x, keypoint *point)
{
    size_t length = strlen(x->spec.name), count;
    if (length < 3 || length >= HR_MAX_NAME || !hr_equal(x->spec.name + length - 2, "_x") ||
        x != hr_panel_field(panel, "frames", x->spec.name, 1))
        return false;
    snprintf(point->name, sizeof point->name, "%.*sy", (int)length - 1, x->spec.name);
    const hr_stored_field *y = hr_panel_field(panel, "frames", point->name, 1);
    if (!y)
        return false;
    point->name[length - 2] = '\0';
    point->path.stride = 1;
    point->path.x = hr_panel_read_thinned(panel, x, MOST_POINTS / 2, &count);
    point->path.y = hr_panel_read_thinned(panel, y, MOST_POINTS / 2, &point->path.count);
    point->path.count = HR_MIN(point->path.count, count);
    return true;
}

static void show_keypoints(hr_panel *panel)
{
    size_t field_count, count = 0;
    const hr_stored_field *fields = hr_result_fields(panel->reader, &field_count);
    keypoint points[MOST_KEYPOINTS];
    hr_box box = hr_box_empty();
    for (size_t i = 0; i < field_count && count < MOST_KEYPOINTS; i++)
        if (read_keypoint(panel, &fields[i], &points[count]))
            box = widened(box, points[count++].path);
    if (!hr_box_is_empty(box)) {
        plot self = begin_plot(panel->html, box, 0.9, false);
        for (size_t i = 0; i < count; i++)
            draw_line(&self, points[i].path, "line thin", hr_distinct_colour(i));
        end_plot(&self, "px", "Keypoints");
        for (size_t i = 0; i < count; i++)
            hr_html(panel->html, "<span><i class=line style=\"--c:%s\"></i>%s</span> ",
                    hr_distinct_colour(i), points[i].name);
        hr_html(panel->html, "</figcaption></figure>\n");
    }
    for (size_t i = 0; i < count; i++) {
        free((void *)points[i].path.x);
        free((void *)points[i].path.y);
    }
}

static void show_tracks(hr_panel *panel, const hr_stored_field *box_field,
                        const hr_stored_field *track_field)
{
    size_t count = HR_MIN(box_field->rows, 4 * MOST_POINTS), drawn = 0;
    double(*boxes)[4] = hr_alloc(count + 1, sizeof *boxes),
    (*centres)[2] = hr_alloc(count + 1, sizeof *centres);
    uint32_t *tracks = HR_NEW(uint32_t, count + 1);
    hr_box all = hr_box_empty();
    if (hr_panel_read(panel, box_field, 0, count, HR_F64, boxes) &&
        hr_panel_read(panel, track_field, 0, count, HR_U32, tracks))
        all = widened(widened(all, (series){&boxes[0][0], &boxes[0][1], 4, count}),
                      (series){&boxes[0][2], &boxes[0][3], 4, count});
    if (!hr_box_is_empty(all)) {
        plot self = begin_plot(panel->html, all, 0.95, false);
        for (uint32_t track = 1; track <= MOST_TRACKS; track++) {
            series path = {&centres[0][0], &centres[0][1], 2, 0};
            for (size_t i = 0; i < count; i++) {
                centres[path.count][0] = (boxes[i][0] + boxes[i][2]) / 2;
                centres[path.count][1] = (boxes[i][1] + boxes[i][3]) / 2;
                path.count += tracks[i] == track;
            }
            if (path.count > 0)
                draw_line(&self, path, "line", hr_distinct_colour(track));
            drawn += path.count > 0;
        }
        end_plot(&self, "px", "Tracks");
        hr_html(panel->html, "<span>the centres of %s%zu</span></figcaption></figure>\n",
                count < box_field->rows || drawn == MOST_TRACKS ? "the first " : "all ", drawn);
    }
    free(tracks);
    free(centres);
    free(boxes);
}

void hr_show_paths(hr_panel *panel)
{
    const hr_stored_field *poses = hr_panel_field(panel, "frames", "pose", 16);
    const hr_stored_field *boxes = hr_panel_field(panel, "detections", "box", 4);
    const hr_stored_field *tracks = hr_panel_field(panel, "detections", "track", 1);
    if (poses && hr_panel_has_room(panel))
        show_trajectory(panel, poses);
    if (boxes && tracks && hr_panel_has_room(panel))
        show_tracks(panel, boxes, tracks);
    if (hr_panel_has_room(panel))
        show_keypoints(panel);
}
