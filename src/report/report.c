/* When the report is written, from which account, and what becomes of the file that was there. */
#include "report/report.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "formats/hash.h"
#include "harrow/version.h"
#include "report/page.h"
#include "run/export/manifest.h"
#include "run/folder/layout.h"
#include "run/folder/lock.h"
#include "run/folder/ownership.h"
#include "run/folder/whole_file.h"

/* What a run spends on pictures. Slurm's kill may be only half a minute away. */
static const double SHARE_OF_RUN = 0.02, MOST_SECONDS = 10;

/* The page starts with the key of what it shows, and the checksum of all after this. */
#define HEAD "<!doctype html>\n<!-- harrow %016" PRIx64 " %016" PRIx64 " -->\n"
enum { KEY_AT = 28, HEAD_BYTES = 66, MOST_BYTES = 16 << 20 };

static uint64_t key_of(const char *output, const hr_ledger *ledger, bool complete)
{
    uint64_t key = hr_hash_text(HARROW_VERSION) + complete;
    for (size_t i = 0; i < ledger->sections.count; i++) {
        const hr_section *section = ledger->sections.items[i];
        char *failure = hr_export_failure(output, section->name);
        key = hr_hash(section->name, strlen(section->name), key + hr_hash_text(failure));
        free(failure);
        for (size_t j = 0; j < section->records.count; j++) {
            const hr_record *record = &section->records.items[j];
            uint64_t shown[] = {key, hr_hash_text(record->name),
                                record->error ? hr_hash_text(record->error) : 0,
                                record->facts.state, (uint64_t)record->facts.result.modified_ns};
            key = hr_hash(shown, sizeof shown, 0);
        }
    }
    return key;
}

static char *head_of(const hr_bytes *page, uint64_t key)
{
    return hr_format(HEAD, key, hr_hash(page->items + HEAD_BYTES, page->count - HEAD_BYTES, 0));
}

typedef enum { ABSENT, FOREIGN, OUTDATED, CURRENT } standing;

static standing examine(const char *output, uint64_t key)
{
    char *path = hr_format("%s/" HR_REPORT_NAME, output);
    struct stat info;
    standing found = lstat(path, &info) == 0 ? FOREIGN : ABSENT;
    hr_bytes page = hr_read_whole_file(path, MOST_BYTES);
    if (page.count > HEAD_BYTES) {
        char digits[17] = "";
        memcpy(digits, page.items + KEY_AT, 16);
        uint64_t stored = strtoull(digits, NULL, 16);
        char *head = head_of(&page, stored);
        if (memcmp(page.items, head, HEAD_BYTES) == 0)
            found = stored == key ? CURRENT : OUTDATED;
        free(head);
    }
    free(page.items);
    free(path);
    return found;
}

static hr_status publish(hr_page *page, uint64_t key, standing earlier, hr_error *error)
{
    hr_put(&page->html, (char[HEAD_BYTES]){0}, HEAD_BYTES);
    hr_compose_page(page);
    char *head = head_of(&page->html, key);
    memcpy(page->html.items, head, HEAD_BYTES);
    free(head);
    hr_status status =
        earlier == FOREIGN ? hr_displace(page->output, HR_REPORT_NAME, error) : HR_OK;
    if (status == HR_OK)
        status = hr_replace_whole_file(page->output, HR_REPORT_NAME, &page->html, error);
    free(page->html.items);
    return status;
}

/* The stored one, unless a later run has left none though it made results or did not end. */
static hr_account find_account(const char *output, const hr_ledger *ledger)
{
    const hr_run_figures *last = &ledger->last_run;
    hr_account account;
    if (hr_account_read(output, &account)) {
        bool is_last = last->seconds == account.figures.seconds;
        if (is_last || (last->processed == 0 && last->indexed)) {
            account.complete |= !is_last;
            return account;
        }
    }
    hr_account_free(&account);
    return hr_account_from_ledger(ledger);
}

hr_status hr_write_report(const char *output, const hr_ledger *ledger, double seconds,
                          hr_error *error)
{
    hr_account account = find_account(output, ledger);
    hr_page page = {.output = output,
                    .ledger = ledger,
                    .account = &account,
                    .seconds = seconds,
                    .running = hr_lock_is_held(output),
                    .stopped = !account.complete};
    uint64_t key = key_of(output, ledger, !page.running && !page.stopped);
    hr_status status = publish(&page, key, examine(output, key), error);
    hr_account_free(&account);
    return status;
}

void hr_leave_report(const char *output, const hr_ledger *ledger, const hr_account *account)
{
    uint64_t key = key_of(output, ledger, account->complete);
    standing earlier = examine(output, key);
    if (earlier == CURRENT && account->complete && account->figures.processed == 0)
        return;
    /* This thread cannot reuse what the workers have freed, so the pictures would come on top. */
    malloc_trim(0);
    hr_account stored = {0};
    bool is_news = hr_account_has_work(account) || !hr_account_read(output, &stored);
    double seconds = HR_MIN(SHARE_OF_RUN * account->figures.seconds, MOST_SECONDS);
    hr_page page = {.output = output,
                    .ledger = ledger,
                    .account = is_news ? account : &stored,
                    .seconds = account->complete ? seconds : 0,
                    .stopped = !account->complete};
    hr_error error;
    hr_status status = is_news ? hr_account_write(output, account, &error) : HR_OK;
    if (publish(&page, key, earlier, &error) != HR_OK)
        hr_log_warning("%s; `harrow report` tries again", error.text);
    else if (status != HR_OK)
        hr_log_warning("%s; later reports will have no timeline", error.text);
    hr_account_free(&stored);
}
