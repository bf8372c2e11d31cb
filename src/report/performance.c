/* The run's time in each step, and its throughput. */
#include "report/bottleneck.h"
#include "report/page.h"

enum { MOST_ROWS = 200, LAST_PLACE = 3 };

static int place_of(const char *step)
{
    return hr_equal(step, "read")     ? 0
           : hr_equal(step, "write")  ? 2
           : hr_equal(step, "export") ? LAST_PLACE
                                      : 1;
}

static void show_step(hr_bytes *html, const hr_step_time *time, double longest, double total)
{
    double seconds = HR_MAX(time->seconds, 0);
    hr_html(html,
            "<tr><th>%s<td class=bar><i class=\"%s\" style=\"width:%.1f%%\"></i><td>%s<td>%.0f%%\n",
            time->name, seconds == longest ? "longest" : "", 100 * seconds / longest,
            hr_seconds_text(seconds).text, 100 * seconds / total);
}

static void show_steps(hr_bytes *html, const hr_account *account)
{
    double total = 0, longest = 0;
    for (size_t i = 0; i < account->step_times.count; i++) {
        total += account->step_times.items[i].seconds;
        longest = HR_MAX(longest, account->step_times.items[i].seconds);
    }
    if (total <= 0)
        return;
    hr_html(html, "<div><h3>Time per step</h3><table id=steps>");
    for (int place = 0; place <= LAST_PLACE; place++)
        for (size_t i = 0; i < HR_MIN(account->step_times.count, MOST_ROWS); i++)
            if (place_of(account->step_times.items[i].name) == place)
                show_step(html, &account->step_times.items[i], longest, total);
    hr_html(html, "</table><p class=note>Summed over all ranks and all tasks that ran at once.</p>"
                  "</div>\n");
}

static void show_yields(hr_bytes *html, const hr_account *account)
{
    double seconds = account->figures.seconds;
    for (size_t i = 0; i < HR_MIN(account->yields.count, MOST_ROWS); i++) {
        const hr_yield *yield = &account->yields.items[i];
        hr_html(html, "<tr><th>%s: %s<td>%s", yield->pipeline, yield->table,
                hr_count_text((double)yield->rows).text);
        hr_html(html, "<td>%s/s\n", hr_count_text((double)yield->rows / seconds).text);
    }
    double bytes = 0;
    for (size_t i = 0; i < account->yields.count; i++)
        bytes += (double)account->yields.items[i].bytes;
    if (bytes > 0)
        hr_html(html, "<tr><th>Input files<td>%s<td>%s/s\n", hr_size_text(bytes).text,
                hr_size_text(bytes / seconds).text);
}

static void show_throughput(hr_bytes *html, const hr_account *account)
{
    const hr_run_figures *run = &account->figures;
    hr_html(html, "<div><h3>Throughput</h3><table id=throughput>");
    hr_html(html, "<tr><th>Processed<td>%s input%s<td>%s/s\n", hr_grouped_text(run->processed).text,
            hr_plural(run->processed), hr_count_text((double)run->processed / run->seconds).text);
    show_yields(html, account);
    if (run->skipped > 0)
        hr_html(html, "<tr><th>Already up to date<td>%s input%s<td>\n",
                hr_grouped_text(run->skipped).text, hr_plural(run->skipped));
    if (run->ranks > 1)
        hr_html(html, "<tr><th>Exchanged over %s<td>%s<td>%s/s\n", run->transport,
                hr_size_text((double)run->exchanged_bytes).text,
                hr_size_text((double)run->exchanged_bytes / run->seconds).text);
    if (run->lost_borders > 0)
        hr_html(html, "<tr><th>Borders lost and read again<td>%s<td>\n",
                hr_grouped_text(run->lost_borders).text);
    if (run->cpu_fallbacks > 0)
        hr_html(html, "<tr><th>Too large for the GPU<td>%s task%s<td>\n",
                hr_grouped_text(run->cpu_fallbacks).text, hr_plural(run->cpu_fallbacks));
    hr_html(html, "</table><p class=note>Rates are over the whole run, of %s.</p></div>\n",
            hr_seconds_text(run->seconds).text);
}

void hr_show_performance(hr_bytes *html, const hr_account *account)
{
    hr_html(html, "<section id=performance><h2>Performance <small>of the last run that did any "
                  "work</small></h2>\n");
    if (account->ranks.count > 0)
        hr_show_timeline(html, account);
    else
        hr_html(html, "<p class=note>There is no timeline, GPU use or peak memory: the run was "
                      "killed, is still going, or was made by an earlier release.</p>");
    if (account->figures.seconds > 0) {
        hr_html(html, "<div class=columns>");
        show_steps(html, account);
        show_throughput(html, account);
        hr_html(html, "</div>");
    }
    hr_html(html, "</section>\n");
}
