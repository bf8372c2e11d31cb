/* A lane for each rank, or for each few of very many. */
#include <math.h>
#include <stdlib.h>

#include "report/bottleneck.h"
#include "report/page.h"

enum { MOST_LANES = 64, COLUMNS = 128, HEIGHT = 100 };

static const char *const kind_names[HR_WORK_KINDS] = {
    [HR_EXAMINING] = "examining", [HR_READING] = "reading", [HR_COMPUTING] = "computing",
    [HR_EXPORTING] = "exporting", [HR_WRITING] = "writing", [HR_EXCHANGING] = "exchanging",
};

/* Shares of the lane's time, threads and GPUs. */
typedef struct {
    double work[HR_WORK_KINDS], cpu, gpu;
} column;

/* Ranks began to record at different times, but were asked together as the run ended. */
static void add_rank(column *columns, const hr_activity *rank, double seconds, double weight)
{
    double width = seconds / COLUMNS, start = HR_MAX(seconds - rank->seconds, 0);
    for (size_t i = 0; i < HR_ACTIVITY_SLOTS; i++) {
        const hr_activity_slot *slot = &rank->slots[i];
        double from = start + (double)i * rank->slot_seconds;
        double to = HR_MIN(from + rank->slot_seconds, start + rank->seconds);
        for (int at = (int)(from / width); to > from && at < COLUMNS && at * width < to; at++) {
            double overlap = HR_MIN(to, (at + 1) * width) - HR_MAX(from, at * width);
            double factor = weight * overlap / (to - from) / width;
            for (int kind = 0; kind < HR_WORK_KINDS; kind++)
                columns[at].work[kind] += factor * slot->work[kind];
            columns[at].cpu += factor * slot->cpu / (double)rank->threads;
            columns[at].gpu += factor * slot->gpu;
        }
    }
}

static void show_steps_along(hr_bytes *html, const double *shares)
{
    for (int at = 0, level = -1; at < COLUMNS; at++) {
        int next = HEIGHT - (int)lrint(HEIGHT * HR_MIN(shares[at], 1));
        if (next != level)
            hr_html(html, at ? "H%dV%d" : "M%d %d", at, next);
        level = next;
    }
    hr_html(html, "H%d", COLUMNS);
}

static void show_meter(hr_bytes *html, const column *columns, bool of_gpu)
{
    hr_html(html, "<path class=%s d=\"", of_gpu ? "gpu" : "cpu");
    for (int at = 0; at < COLUMNS; at++)
        hr_html_path_to(html, at ? 'L' : 'M', at ? at + 1 : 0,
                        HEIGHT - 3 -
                            (HEIGHT - 6) * HR_MIN(of_gpu ? columns[at].gpu : columns[at].cpu, 1));
    hr_html(html, "\"/>");
}

/* Each kind is painted up to the sum of those below it, and the lower ones then cover that. */
static void show_lane(hr_bytes *html, const column *columns, const hr_totals *totals)
{
    hr_html(html, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=none>", COLUMNS, HEIGHT);
    for (int top = HR_WORK_KINDS - 1; top >= 0; top--) {
        if (totals->work[top] <= 0)
            continue;
        double stacked[COLUMNS] = {0};
        for (int at = 0; at < COLUMNS; at++)
            for (int kind = 0; kind <= top; kind++)
                stacked[at] += columns[at].work[kind];
        hr_html(html, "<path class=%s d=\"", kind_names[top]);
        show_steps_along(html, stacked);
        hr_html(html, "V%dH0\"/>", HEIGHT);
    }
    show_meter(html, columns, false);
    if (totals->gpu_offered > 0)
        show_meter(html, columns, true);
    hr_html(html, "</svg>\n");
}

static void show_label(hr_bytes *html, size_t first, size_t count)
{
    if (count == 1)
        hr_html(html, "rank %zu", first);
    else
        hr_html(html, "%zu–%zu", first, first + count - 1);
}

static void show_key(hr_bytes *html, const hr_totals *totals)
{
    hr_html(html, "<p class=key>");
    for (int kind = 0; kind < HR_WORK_KINDS; kind++)
        if (totals->work[kind] > 0)
            hr_html(html, "<span><i class=%s></i>%s</span> ", kind_names[kind], kind_names[kind]);
    hr_html(html, "<span><i class=idle></i>idle</span> <span><i class=cpu></i>CPU use</span>");
    if (totals->gpu_offered > 0)
        hr_html(html, " <span><i class=gpu></i>GPU use</span>");
    hr_html(html, "</p>\n");
}

static bool has_only_tiles(const hr_account *account)
{
    bool only_tiles = true;
    for (size_t i = 0; i < account->yields.count; i++)
        only_tiles &= hr_equal(account->yields.items[i].table, "points");
    return only_tiles;
}

static void show_row(hr_bytes *html, const hr_activity *ranks, size_t count, double seconds)
{
    hr_totals totals = hr_total_activity(ranks, count);
    if (totals.ranks == 0) {
        hr_html(html, "<td colspan=6 class=words>did not answer as the run ended\n");
        return;
    }
    hr_html(html, "<td class=words>%s<td>%.0f%%<td>%.1f of %zu<td>%s of %s", ranks->host,
            100 * HR_MIN(totals.busy / (seconds * (double)totals.ranks), 1),
            totals.cpu / totals.cpu_offered * (double)ranks->threads, (size_t)ranks->threads,
            hr_size_text((double)totals.peak_memory).text,
            hr_size_text((double)ranks->memory_budget).text);
    if (totals.gpu_offered > 0)
        hr_html(html, "<td>%.0f%% <small>%s</small><td>%s of %s\n",
                100 * totals.gpu / totals.gpu_offered, ranks->gpu,
                hr_size_text((double)totals.peak_gpu_memory).text,
                hr_size_text((double)ranks->gpu_budget).text);
    else
        hr_html(html, "<td>no GPU<td>–\n");
}

static void show_table(hr_bytes *html, const hr_account *account, size_t each, double seconds)
{
    hr_html(html, "<div class=wide><table id=ranks><tr><th><th class=words>Host<th>At work"
                  "<th>Threads in use<th>Peak memory<th>GPU use<th>Peak GPU memory\n");
    for (size_t first = 0; first < account->ranks.count; first += each) {
        size_t count = HR_MIN(each, account->ranks.count - first);
        hr_html(html, "<tr><th>");
        show_label(html, first, count);
        show_row(html, account->ranks.items + first, count, seconds);
    }
    hr_html(html, "</table></div>\n");
}

void hr_show_timeline(hr_bytes *html, const hr_account *account)
{
    const hr_activity *ranks = account->ranks.items;
    size_t rank_count = account->ranks.count, each = HR_DIVIDE_UP(rank_count, MOST_LANES);
    double seconds = HR_MAX(account->figures.seconds, 1e-6);
    hr_html(html, "<h3>Timeline per rank</h3><div id=timeline class=\"%s\">",
            rank_count > 8 ? "many" : "");
    for (size_t first = 0; first < rank_count; first += each) {
        size_t count = HR_MIN(each, rank_count - first);
        hr_totals totals = hr_total_activity(ranks + first, count);
        column columns[COLUMNS] = {0};
        for (size_t i = first; i < first + count; i++)
            if (ranks[i].seconds > 0)
                add_rank(columns, &ranks[i], seconds, 1 / (double)totals.ranks);
        hr_html(html, "<span>");
        show_label(html, first, count);
        hr_html(html, "</span>");
        show_lane(html, columns, &totals);
    }
    hr_show_axis(html, seconds, true);
    hr_html(html, "</div>");
    hr_totals all = hr_total_activity(ranks, rank_count);
    show_key(html, &all);
    if (!has_only_tiles(account))
        hr_html(html, "<p class=note>Images and frames are decoded and stored as part of "
                      "computing.</p>\n");
    show_table(html, account, each, seconds);
}
