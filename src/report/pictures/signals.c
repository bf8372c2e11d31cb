/* A recording's signals against time, with its events behind them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/pictures/panel.h"

enum { MOST_SIGNALS = 10, MOST_EVENTS = 200, WIDTH = 600, HEIGHT = 100, MARGIN = 6 };

typedef struct {
    hr_panel *panel;
    size_t most_rows;
    double *times; /* row numbers where there are none */
    size_t count;
    bool in_seconds;
    double start, span;
    hr_bytes events; /* an SVG path */
} chart;

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && hr_equal(text + strlen(text) - strlen(end), end);
}

static bool is_signal(const hr_field_spec *spec, bool with_keypoints)
{
    const char *name = spec->name;
    bool of_keypoint =
        ends_with(name, "_x") || ends_with(name, "_y") || ends_with(name, "_likelihood");
    return hr_equal(spec->table, "frames") && spec->type != HR_TEXT && hr_spec_width(spec) == 1 &&
           !spec->names && !hr_equal(name, "index") && !hr_equal(name, "time") &&
           !hr_equal(name, "stamp") && !hr_equal(name, "piece") && (with_keypoints || !of_keypoint);
}

static void read_times(chart *self, uint64_t rows)
{
    const hr_stored_field *field = hr_panel_field(self->panel, "frames", "time", 1);
    if (field)
        self->times = hr_panel_read_thinned(self->panel, field, self->most_rows, &self->count);
    self->in_seconds = self->count > 1 && self->times[self->count - 1] > self->times[0] &&
                       isfinite(self->times[self->count - 1] - self->times[0]);
    if (!self->in_seconds) {
        uint64_t stride = HR_DIVIDE_UP(rows, self->most_rows);
        self->count = HR_DIVIDE_UP(rows, stride);
        free(self->times);
        self->times = HR_NEW(double, self->count);
        for (size_t i = 0; i < self->count; i++)
            self->times[i] = (double)(i * stride);
    }
    self->start = self->times[0];
    self->span = self->times[self->count - 1] - self->start;
}

static double column_of(const chart *self, double time)
{
    double place = (time - self->start) / self->span * WIDTH;
    return place > 0 ? HR_MIN(place, WIDTH) : 0;
}

/* Returns how many events there are. */
static size_t trace_events(chart *self)
{
    const hr_stored_field *first = hr_panel_field(self->panel, "events", "start", 1);
    const hr_stored_field *last = hr_panel_field(self->panel, "events", "end", 1);
    if (!first || !last || !self->in_seconds)
        return 0;
    size_t count, end_count;
    double *starts = hr_panel_read_thinned(self->panel, first, MOST_EVENTS, &count);
    double *ends = hr_panel_read_thinned(self->panel, last, MOST_EVENTS, &end_count);
    for (size_t i = 0; i < HR_MIN(count, end_count); i++) {
        int left = (int)column_of(self, starts[i]), right = (int)column_of(self, ends[i]);
        hr_html(&self->events, "M%d 0H%dV%dH%dz", left, HR_MAX(right, left + 1), HEIGHT, left);
    }
    free(starts);
    free(ends);
    return first->rows;
}

/* Each column shows the least and the greatest of its values, so that no spike is lost. */
static void trace(const chart *self, const double *values, size_t count, const double range[2])
{
    double scale = range[1] > range[0] ? (HEIGHT - 2 * MARGIN) / (range[1] - range[0]) : 0;
    double base = scale > 0 ? HEIGHT - MARGIN : HEIGHT / 2.0;
    bool joined = false;
    for (size_t first = 0, end; first < count; first = end) {
        int column = (int)column_of(self, self->times[first]);
        size_t low = SIZE_MAX, high = SIZE_MAX;
        for (end = first; end < count && (int)column_of(self, self->times[end]) == column; end++) {
            if (!isfinite(values[end]))
                continue;
            low = low == SIZE_MAX || values[end] < values[low] ? end : low;
            high = high == SIZE_MAX || values[end] > values[high] ? end : high;
        }
        if (low != SIZE_MAX)
            hr_html_path_to(self->panel->html, joined ? 'L' : 'M', column,
                            base - scale * (values[HR_MIN(low, high)] - range[0]));
        if (low != SIZE_MAX && (low != high || !joined))
            hr_html_path_to(self->panel->html, 'L', column,
                            base - scale * (values[HR_MAX(low, high)] - range[0]));
        joined = low != SIZE_MAX;
    }
}

static void show_signal(const chart *self, const hr_stored_field *field)
{
    hr_bytes *html = self->panel->html;
    size_t count;
    double *values = hr_panel_read_thinned(self->panel, field, self->most_rows, &count);
    double range[2] = {INFINITY, -INFINITY};
    count = HR_MIN(count, self->count);
    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i])) {
            range[0] = HR_MIN(range[0], values[i]);
            range[1] = HR_MAX(range[1], values[i]);
        }
    }
    const char *unit = field->spec.unit;
    hr_html(html,
            "<span title=\"%s\">%s <small>%s</small></span><svg viewBox=\"0 0 %d %d\" "
            "preserveAspectRatio=none><path class=event d=\"",
            field->spec.meaning, field->spec.name,
            hr_equal(unit, "1") || strchr(unit, ' ') ? "" : unit, WIDTH, HEIGHT);
    hr_put(html, self->events.items, self->events.count);
    hr_html(html, "\"/><path d=\"");
    trace(self, values, count, range);
    hr_html(html, "\"/></svg><div class=range>");
    if (range[0] <= range[1])
        hr_html(html, "<span>%s</span> <span>%s</span></div>\n", hr_number_text(range[1]).text,
                hr_number_text(range[0]).text);
    else
        hr_html(html, "no values</div>\n");
    free(values);
}

void hr_show_signals(hr_panel *panel)
{
    size_t field_count;
    const hr_stored_field *fields = hr_result_fields(panel->reader, &field_count);
    HR_LIST(const hr_stored_field *) signals = {0};
    /* Keypoints have their paths, and are shown here only for want of anything else. */
    for (int pass = 0; pass < 2 && signals.count == 0; pass++)
        for (size_t i = 0; i < field_count; i++)
            if (is_signal(&fields[i].spec, pass == 1) && fields[i].rows > 1)
                HR_PUSH(signals, &fields[i]);
    if (signals.count == 0)
        return;
    chart self = {.panel = panel, .most_rows = panel->ample ? 2000000 : 10000};
    uint64_t rows = signals.items[0]->rows;
    read_times(&self, rows);
    size_t events = trace_events(&self), shown = 0;
    hr_html(panel->html, "<div><div class=signals>");
    for (; shown < HR_MIN(signals.count, MOST_SIGNALS) && hr_panel_has_room(panel); shown++)
        show_signal(&self, signals.items[shown]);
    hr_show_axis(panel->html, self.span, self.in_seconds);
    hr_html(panel->html, "</div><p class=key>");
    if (events > 0)
        hr_html(panel->html, "<span><i class=event></i>%zu event%s%s</span> ", events,
                hr_plural(events), events > MOST_EVENTS ? ", not all drawn" : "");
    if (self.count < rows)
        hr_html(panel->html, "<span>drawn from %s of %s rows</span> ",
                hr_grouped_text(self.count).text, hr_grouped_text(rows).text);
    if (shown < signals.count)
        hr_html(panel->html, "<span>%zu of %zu signals</span>", shown, signals.count);
    hr_html(panel->html, "</p></div>\n");
    free(self.events.items);
    free(self.times);
    free((void *)signals.items);
}
