#include "run/folder/record.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "formats/hash.h"

const char *hr_state_name(hr_state state)
{
    static const char *const names[HR_STATE_COUNT] = {"pending", "done", "partial", "failed",
                                                      "vanished"};
    return names[state];
}

int64_t hr_nanoseconds(struct timespec time)
{
    /* Unsigned, so that a date centuries away wraps around. */
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec);
}

hr_stamp hr_stamp_of(const struct stat *info)
{
    return (hr_stamp){(uint64_t)info->st_size, hr_nanoseconds(info->st_mtim)};
}

bool hr_stamps_equal(hr_stamp a, hr_stamp b)
{
    return a.size == b.size && a.modified_ns == b.modified_ns;
}

void hr_record_set_state(hr_record *record, hr_state state, const char *error)
{
    char *copy = error && *error ? hr_copy(error) : NULL;
    free(record->error);
    record->error = copy;
    record->facts.state = (uint8_t)state;
}

void hr_record_fail(hr_record *record, const char *cause)
{
    if (record->failed_now)
        return;
    record->failed_now = true;
    hr_record_set_state(record, HR_FAILED, cause);
    if (record->selected)
        hr_log_error("%s: %s", record->name, record->error);
}

bool hr_record_is_finished(const hr_record *record)
{
    return record->facts.state == HR_DONE || record->facts.state == HR_PARTIAL ||
           record->failed_in_export;
}

uint64_t hr_recipe_with_companions(uint64_t recipe, const hr_record *record)
{
    bool has_any = record->companions[HR_DECODING] || record->companions[HR_FINISHING];
    return has_any ? hr_hash(record->companions, sizeof record->companions, recipe) : recipe;
}

char *hr_entry_text(hr_key key, hr_box box)
{
    return hr_format("%016" PRIx64 " %016" PRIx64 " %016" PRIx64 " %a %a %a %a", key.content,
                     key.recipe, key.neighbours, box.low[0], box.low[1], box.high[0], box.high[1]);
}

bool hr_entry_parse(const char *text, hr_key *key, hr_box *box)
{
    uint64_t *hashes[] = {&key->content, &key->recipe, &key->neighbours};
    double *edges[] = {&box->low[0], &box->low[1], &box->high[0], &box->high[1]};
    char *end = NULL;
    for (size_t i = 0; i < HR_COUNT_OF(hashes); i++, text = end)
        *hashes[i] = strtoull(text, &end, 16);
    for (size_t i = 0; i < HR_COUNT_OF(edges); i++, text = end) {
        *edges[i] = strtod(text, &end);
        if (end == text)
            return false;
    }
    return true;
}
