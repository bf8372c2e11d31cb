#include "run/objects/drafts.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/order.h"
#include "formats/hash.h"

hr_key hr_key_with_outcome(hr_key key, uint32_t outcome)
{
    key.neighbours = (uint64_t)outcome << 32 | (uint32_t)key.neighbours;
    return key;
}

bool hr_result_is_from(const hr_record *record, hr_key draft)
{
    hr_key own = hr_draft_key(record->facts.key), expected = hr_draft_key(draft);
    return own.content != 0 && memcmp(&own, &expected, sizeof own) == 0;
}

char *hr_drafts_folder(const char *output, const char *pipeline)
{
    return hr_format("%s/.harrow/drafts/%s", output, pipeline);
}

char *hr_draft_path(const char *output, const char *pipeline, const char *input, hr_key key)
{
    key = hr_draft_key(key);
    char *folder = hr_drafts_folder(output, pipeline);
    char *path = hr_format("%s/%016" PRIx64 ".draft", folder,
                           hr_hash(&key, sizeof key, hr_hash_text(input)));
    free(folder);
    return path;
}

bool hr_has_draft(const char *output, const char *pipeline, const char *input, hr_key key)
{
    char *path = hr_draft_path(output, pipeline, input, key);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

void hr_delete_draft(const char *output, const char *pipeline, const char *input, hr_key key)
{
    char *path = hr_draft_path(output, pipeline, input, key);
    unlink(path);
    free(path);
}

void hr_delete_other_drafts(const char *output, const char *pipeline, hr_strings *kept)
{
    size_t count = kept ? kept->count : 0;
    if (count > 0)
        qsort(kept->items, count, sizeof *kept->items, hr_order_texts);
    char *folder = hr_drafts_folder(output, pipeline);
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        char *path = hr_format("%s/%s", folder, entry->d_name);
        if (count == 0 || !bsearch(&path, kept->items, count, sizeof *kept->items, hr_order_texts))
            unlink(path);
        free(path);
    }
    if (listing)
        closedir(listing);
    free(folder);
}
