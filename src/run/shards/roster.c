#include "run/shards/roster.h"

#include "formats/result_file.h"

void hr_roster_put(hr_bytes *roster, hr_roster_entry entry)
{
    hr_put_text(roster, entry.name);
    HR_PUT(roster, entry.content);
    hr_put_bytes(roster, &entry.summaries);
}

hr_status hr_roster_read(const char *path, hr_bytes *bytes, hr_roster *roster, hr_error *error)
{
    HR_TRY(hr_result_read_summary(path, HR_ROSTER_NAME, bytes, error));
    hr_cursor cursor = hr_cursor_over(bytes);
    while (cursor.left > 0 && !cursor.overrun) {
        hr_roster_entry entry = {.name = hr_take_text(&cursor)};
        HR_TAKE(&cursor, entry.content);
        entry.summaries = hr_take_bytes(&cursor);
        HR_PUSH(*roster, entry);
    }
    return cursor.overrun ? HR_FAIL(error, HR_BAD_INPUT, "its list of images is damaged") : HR_OK;
}
