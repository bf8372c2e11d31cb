#include "run/folder/account.h"

#include <stdlib.h>
#include <string.h>

#include "formats/hash.h"
#include "run/folder/layout.h"
#include "run/folder/whole_file.h"

/* The file is a checksum, seeded with this, and then the account. */
enum { VERSION = 1, MOST_BYTES = 1 << 30 };

#define NAME ".harrow/account"

#define PUT_LIST(bytes, list)                                                                      \
    hr_put_bytes(bytes, &(hr_bytes){.items = (unsigned char *)(list).items,                        \
                                    .count = (list).count * sizeof *(list).items})

#define TAKE_LIST(cursor, list)                                                                    \
    ((list).items = take_items(cursor, sizeof *(list).items, &(list).count))

static void *take_items(hr_cursor *cursor, size_t size, size_t *count)
{
    hr_bytes stored = hr_take_bytes(cursor), copy = {0};
    hr_put(&copy, stored.items, stored.count);
    *count = stored.count / size;
    return copy.items;
}

hr_account hr_account_from_ledger(const hr_ledger *ledger)
{
    hr_account account = {.complete = ledger->last_run.indexed, .figures = ledger->last_run};
    for (size_t i = 0; i < ledger->step_times.count; i++)
        HR_PUSH(account.step_times, ledger->step_times.items[i]);
    return account;
}

bool hr_account_has_work(const hr_account *account)
{
    double seconds = 0;
    for (size_t i = 0; i < account->step_times.count; i++)
        seconds += account->step_times.items[i].seconds;
    return seconds > 0 || account->figures.processed > 0;
}

bool hr_account_read(const char *output, hr_account *account)
{
    *account = (hr_account){0};
    char *path = hr_format("%s/" NAME, output);
    hr_bytes file = hr_read_whole_file(path, MOST_BYTES);
    free(path);
    hr_cursor cursor = hr_cursor_over(&file);
    uint64_t checksum;
    HR_TAKE(&cursor, checksum);
    bool whole = !cursor.overrun && checksum == hr_hash(cursor.next, cursor.left, VERSION);
    if (whole) {
        HR_TAKE(&cursor, account->ended);
        HR_TAKE(&cursor, account->complete);
        HR_TAKE(&cursor, account->figures);
        TAKE_LIST(&cursor, account->step_times);
        TAKE_LIST(&cursor, account->yields);
        TAKE_LIST(&cursor, account->ranks);
    }
    free(file.items);
    return whole;
}

hr_status hr_account_write(const char *output, const hr_account *account, hr_error *error)
{
    hr_bytes file = {0};
    uint64_t checksum = 0;
    HR_PUT(&file, checksum);
    HR_PUT(&file, account->ended);
    HR_PUT(&file, account->complete);
    HR_PUT(&file, account->figures);
    PUT_LIST(&file, account->step_times);
    PUT_LIST(&file, account->yields);
    PUT_LIST(&file, account->ranks);
    checksum = hr_hash(file.items + sizeof checksum, file.count - sizeof checksum, VERSION);
    memcpy(file.items, &checksum, sizeof checksum);
    hr_status status = hr_replace_whole_file(output, NAME, &file, error);
    free(file.items);
    return status;
}

void hr_account_free(hr_account *account)
{
    free(account->step_times.items);
    free(account->yields.items);
    free(account->ranks.items);
    *account = (hr_account){0};
}
