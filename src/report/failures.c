/* Failed and partial inputs, grouped by cause. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "formats/hash.h"
#include "report/page.h"
#include "run/export/manifest.h"

/* The commonest causes have a group each, and the rest share one. */
enum { MOST_CAUSES = 40, OPEN_ROWS = 5, MOST_ROWS = 2000, MOST_EXPORT_FAILURES = 20 };

typedef struct {
    uint64_t cause;
    size_t place;
    const hr_section *section;
    const hr_record *record;
} failure;

typedef struct {
    const failure *first;
    size_t count;
} group;

typedef HR_LIST(failure) failures;
typedef HR_LIST(group) groups;

static const char *error_of(const failure *item)
{
    return item->record->error ? item->record->error : "no cause was recorded";
}

/* Leaves out the words that are numbers, paths, file names or within brackets. */
static uint64_t kind_of_cause(const char *text, uint64_t seed)
{
    char kept[sizeof(hr_error)];
    size_t used = 0;
    for (int depth = 0; *text;) {
        size_t length = 0;
        bool is_particular = false;
        for (; text[length] && text[length] != ' '; length++) {
            depth += text[length] == '(';
            is_particular |= depth > 0 || isdigit((unsigned char)text[length]) ||
                             text[length] == '/' ||
                             (text[length] == '.' && isalpha((unsigned char)text[length + 1]));
            depth -= depth > 0 && text[length] == ')';
        }
        if (!is_particular && used + length <= sizeof kept) {
            memcpy(kept + used, text, length);
            used += length;
        }
        text += length + (text[length] == ' ');
    }
    return hr_hash(kept, used, seed);
}

static int by_cause(const void *first, const void *second)
{
    const failure *a = first, *b = second;
    if (a->cause != b->cause)
        return a->cause < b->cause ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

static int gravest_first(const void *first, const void *second)
{
    const group *a = first, *b = second;
    if (a->first->record->facts.state != b->first->record->facts.state)
        return a->first->record->facts.state == HR_FAILED ? -1 : 1;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return a->first->place < b->first->place ? -1 : 1;
}

static failures find_failures(const hr_ledger *ledger)
{
    failures found = {0};
    for (size_t i = 0; i < ledger->sections.count; i++) {
        const hr_section *section = ledger->sections.items[i];
        for (size_t j = 0; j < section->records.count; j++) {
            failure item = {0, found.count, section, &section->records.items[j]};
            hr_state state = item.record->facts.state;
            if (state != HR_FAILED && state != HR_PARTIAL)
                continue;
            item.cause = kind_of_cause(error_of(&item), state);
            HR_PUSH(found, item);
        }
    }
    return found;
}

static groups group_failures(failures *all)
{
    groups found = {0};
    if (all->count == 0)
        return found;
    qsort(all->items, all->count, sizeof(failure), by_cause);
    HR_PUSH(found, (group){all->items, 0});
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].cause != found.items[found.count - 1].first->cause)
            HR_PUSH(found, (group){&all->items[i], 0});
        found.items[found.count - 1].count++;
    }
    qsort(found.items, found.count, sizeof(group), gravest_first);
    return found;
}

/* `heading` is the cause that need not be repeated. */
static void show_rows(hr_bytes *html, const failure *items, size_t count, const char *heading,
                      size_t bytes)
{
    size_t shown = 0, last_byte = html->count + bytes;
    hr_html(html, "<ul>");
    for (; shown < HR_MIN(count, MOST_ROWS) && (shown == 0 || html->count < last_byte); shown++) {
        const failure *item = &items[shown];
        if (shown == OPEN_ROWS)
            hr_html(html, "</ul><details><summary>%s more</summary><ul>",
                    hr_grouped_text(count - shown).text);
        hr_html(html, "<li><small>%s</small> <bdi>%s</bdi>", item->section->name,
                item->record->name);
        if (!hr_equal(error_of(item), heading))
            hr_html(html, " <span>%s</span>", error_of(item));
        hr_html(html, "\n");
    }
    hr_html(html, "</ul>");
    if (shown < count)
        hr_html(html,
                "<p class=note>%s are not listed; <code>harrow status --json</code> has all.</p>",
                hr_grouped_text(count - shown).text);
    hr_html(html, shown > OPEN_ROWS ? "</details></div>\n" : "</div>\n");
}

/* Half of the room is shared equally, and half by size. */
static size_t room_for(size_t count, size_t total)
{
    return HR_FAILURE_BYTES / 2 / (MOST_CAUSES + 1) + HR_FAILURE_BYTES / 2 * count / total;
}

static void show_groups(hr_bytes *html, const groups *all, size_t total)
{
    size_t named = HR_MIN(all->count, MOST_CAUSES);
    for (const group *next = all->items; next < all->items + named; next++) {
        const char *state = hr_state_name(next->first->record->facts.state);
        hr_html(html, "<div class=\"cause %s\"><h3><b>%s %s</b> %s</h3>", state,
                hr_grouped_text(next->count).text, state, error_of(next->first));
        show_rows(html, next->first, next->count, error_of(next->first),
                  room_for(next->count, total));
    }
    failures rest = {0};
    for (size_t i = named; i < all->count; i++)
        for (size_t j = 0; j < all->items[i].count; j++)
            HR_PUSH(rest, all->items[i].first[j]);
    if (rest.count > 0) {
        hr_html(html, "<div class=\"cause failed\"><h3><b>%s more</b> for other causes</h3>",
                hr_grouped_text(rest.count).text);
        show_rows(html, rest.items, rest.count, "", room_for(rest.count, total));
    }
    free(rest.items);
}

static void show_export_failures(const hr_page *page, hr_bytes *html)
{
    for (size_t i = 0, shown = 0; i < page->ledger->sections.count; i++) {
        const char *pipeline = page->ledger->sections.items[i]->name;
        char *cause = hr_export_failure(page->output, pipeline);
        if (*cause && shown++ < MOST_EXPORT_FAILURES)
            hr_html(html, "<div class=\"cause failed\"><h3><b>%s</b> %s</h3></div>\n", pipeline,
                    cause);
        free(cause);
    }
}

bool hr_show_failures(const hr_page *page, hr_bytes *html)
{
    size_t before = html->count;
    hr_html(html, "<section id=failures><h2>Failures</h2>\n");
    size_t heading_end = html->count;
    show_export_failures(page, html);
    failures all = find_failures(page->ledger);
    groups causes = group_failures(&all);
    if (causes.count > 0)
        show_groups(html, &causes, all.count);
    free(causes.items);
    free(all.items);
    bool any = html->count > heading_end;
    if (any)
        hr_html(html, "</section>\n");
    else
        html->count = before;
    return any;
}
