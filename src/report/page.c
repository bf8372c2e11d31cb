/* The page's frame, and the summary at its top. */
#include "report/page.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "harrow/version.h"
#include "report/bottleneck.h"

static const unsigned char style[] = {
#include "report/style.inc"
};

enum { MOST_PIPELINES = 200, MOST_LINKS = 12, MOST_WITH_PICTURES = 24 };

static const hr_state state_order[] = {HR_DONE, HR_PARTIAL, HR_FAILED, HR_PENDING, HR_VANISHED};

void hr_show_states(hr_bytes *html, const size_t counts[HR_STATE_COUNT])
{
    hr_html(html, "<div class=states>");
    for (size_t i = 0; i < HR_COUNT_OF(state_order); i++)
        if (counts[state_order[i]] > 0)
            hr_html(html, "<i class=%s style=\"flex:%zu\"></i>", hr_state_name(state_order[i]),
                    counts[state_order[i]]);
    hr_html(html, "</div><p class=key>");
    for (size_t i = 0; i < HR_COUNT_OF(state_order); i++) {
        const char *name = hr_state_name(state_order[i]);
        if (counts[state_order[i]] > 0)
            hr_html(html, "<span><i class=%s></i>%s %s</span> ", name,
                    hr_grouped_text(counts[state_order[i]]).text, name);
    }
    hr_html(html, "</p>\n");
}

static void show_head(hr_bytes *html, const char *name)
{
    hr_html(html,
            "<html lang=en><head><meta charset=utf-8>\n"
            "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
            "<meta http-equiv=Content-Security-Policy "
            "content=\"default-src 'none';img-src data:;style-src 'unsafe-inline'\">\n"
            "<title>%s: Harrow report</title><link rel=icon href=\"data:,\">\n<style>\n",
            name);
    hr_put(html, style, sizeof style);
    hr_html(html, "</style></head>\n<body>\n");
}

static void show_date(hr_bytes *html, const char *before, time_t moment)
{
    char text[64];
    struct tm parts;
    if (localtime_r(&moment, &parts) && strftime(text, sizeof text, "%Y-%m-%d %H:%M %Z", &parts))
        hr_html(html, "%s%s", before, text);
}

static void show_title(hr_page *page, const char *name, bool has_failures)
{
    hr_bytes *html = &page->html;
    hr_html(html, "<header><p class=brand>Harrow report");
    if (page->account->ended)
        show_date(html, " · run ended ", (time_t)page->account->ended);
    hr_html(html, "</p><h1>%s</h1>\n<nav>", name);
    if (has_failures)
        hr_html(html, "<a href=#failures>Failures</a> ");
    for (size_t i = 0; i < HR_MIN(page->ledger->sections.count, MOST_LINKS); i++)
        hr_html(html, "<a href=#pipeline-%zu>%s</a> ", i, page->ledger->sections.items[i]->name);
    hr_html(html, "<a href=#performance>Performance</a></nav></header>\n");
}

static void show_figure(hr_bytes *html, const char *value, const char *meaning)
{
    hr_html(html, "<div><b>%s</b> <span>%s</span></div>", value, meaning);
}

static void show_run_figures(hr_bytes *html, const hr_account *account)
{
    const hr_run_figures *run = &account->figures;
    char *ranks = hr_format("on %s rank%s (%s)", hr_grouped_text(run->ranks).text,
                            hr_plural(run->ranks), run->device);
    if (run->seconds > 0)
        show_figure(html, hr_seconds_text(run->seconds).text, ranks);
    free(ranks);
    if (run->processed > 0 && run->seconds > 0) {
        double rate = (double)run->processed / run->seconds;
        if (rate >= 1)
            show_figure(html, hr_count_text(rate).text, "inputs a second");
        else if (60 * rate >= 1)
            show_figure(html, hr_count_text(60 * rate).text, "inputs a minute");
        else
            show_figure(html, hr_count_text(3600 * rate).text, "inputs an hour");
    }
    hr_totals totals = hr_total_activity(account->ranks.items, account->ranks.count);
    if (totals.ranks > 0)
        show_figure(html, hr_size_text((double)totals.peak_memory).text,
                    totals.ranks > 1 ? "peak memory of a rank" : "peak memory");
    if (totals.gpu_offered > 0)
        hr_html(html, "<div><b>%.0f%%</b> <span>GPU use</span></div>",
                100 * totals.gpu / totals.gpu_offered);
}

static void show_summary(hr_page *page)
{
    hr_bytes *html = &page->html;
    size_t counts[HR_STATE_COUNT], inputs = 0;
    hr_ledger_count(page->ledger, counts);
    for (int state = 0; state < HR_STATE_COUNT; state++)
        inputs += counts[state];
    hr_html(html, "<section id=summary>");
    if (page->running)
        hr_html(html,
                "<p class=alert>A run is under way. It writes this page again as it ends.</p>");
    else if (page->stopped)
        hr_html(html, "<p class=alert>The run stopped early. The same command carries on.</p>");
    hr_html(html, "<div class=figures><div><b>%s of %s</b> <span>input%s done</span></div>",
            hr_grouped_text(counts[HR_DONE]).text, hr_grouped_text(inputs).text, hr_plural(inputs));
    show_run_figures(html, page->account);
    hr_html(html, "</div>\n");
    hr_show_states(html, counts);
    hr_html(html, "<p id=bottleneck>");
    hr_name_bottleneck(html, page->account);
    hr_html(html, "</p></section>\n");
}

/* What one pipeline leaves unspent goes to the later ones. */
static void show_pipelines(hr_page *page)
{
    size_t count = HR_MIN(page->ledger->sections.count, MOST_PIPELINES);
    size_t pictured = HR_MIN(count, MOST_WITH_PICTURES);
    size_t last_byte = page->html.count + HR_PICTURE_BYTES;
    double end = hr_now() + page->seconds;
    for (size_t i = 0; i < count; i++) {
        size_t bytes = last_byte - HR_MIN(page->html.count, last_byte);
        size_t sharers = i < pictured ? pictured - i : 1;
        hr_html(&page->html, "<section id=pipeline-%zu>", i);
        hr_show_pipeline(page, page->ledger->sections.items[i], (end - hr_now()) / (double)sharers,
                         i < pictured ? bytes / sharers : 0);
        hr_html(&page->html, "</section>\n");
    }
    if (count < page->ledger->sections.count)
        hr_html(&page->html, "<p class=note>%zu more pipelines are not shown.</p>",
                page->ledger->sections.count - count);
}

void hr_compose_page(hr_page *page)
{
    hr_bytes *html = &page->html, failures = {0};
    const char *name = strrchr(page->output, '/') + 1;
    show_head(html, name);
    show_title(page, name, hr_show_failures(page, &failures));
    hr_html(html, "<main>\n");
    show_summary(page);
    hr_put(html, failures.items, failures.count);
    free(failures.items);
    show_pipelines(page);
    hr_show_performance(html, page->account);
    hr_html(html, "</main>\n<footer>Written by Harrow " HARROW_VERSION);
    show_date(html, " on ", time(NULL));
    hr_html(html, "</footer></body></html>\n");
}
