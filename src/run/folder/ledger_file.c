/* The ledger's bytes: a line naming the version, then entries of
 * [payload size: u32][checksum: u32][kind: u8, the rest of the payload]. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/hash.h"
#include "run/folder/layout.h"
#include "run/folder/ledger.h"

#define MAGIC "harrow ledger "
#define FIRST_LINE MAGIC "2\n"
#define FIRST_LINE_OF_VERSION_1 MAGIC "1\n"

_Static_assert(sizeof(hr_facts) == 176, "a change to hr_facts needs a new ledger version");

typedef enum { ENTRY_SECTION = 1, ENTRY_RECORD, ENTRY_CHANGE, ENTRY_RUN } entry_kind;

typedef struct {
    uint32_t size, checksum;
} entry_head;

static uint32_t checksum_of(const void *payload, size_t size)
{
    return (uint32_t)hr_hash(payload, size, 0);
}

/* Reading. Each function returns false for an entry that no writer makes. */

static bool take_section(hr_ledger *ledger, hr_cursor *cursor)
{
    const char *name = hr_take_text(cursor);
    const char *root = hr_take_text(cursor);
    const char *relative_root = hr_take_text(cursor);
    if (cursor->overrun || root[0] != '/')
        return false;
    hr_section *section = hr_ledger_section(ledger, name);
    if (section->root)
        return false;
    section->root = hr_copy(root);
    section->relative_root = hr_copy(relative_root);
    HR_TAKE(cursor, section->source_recipe);
    return !cursor->overrun;
}

/* Version 1 has no picture size in the probe, and no shard or row. */
static void take_facts_of_version_1(hr_cursor *cursor, hr_facts *facts)
{
    hr_take(cursor, facts, offsetof(hr_facts, probe) + offsetof(hr_probe, height));
    hr_take(cursor, (char *)facts + offsetof(hr_facts, key),
            offsetof(hr_facts, shard) - offsetof(hr_facts, key));
}

static bool take_facts(const hr_ledger *ledger, hr_cursor *cursor, hr_record *record)
{
    hr_facts facts = {0};
    if (ledger->version_read == 1)
        take_facts_of_version_1(cursor, &facts);
    else
        HR_TAKE(cursor, facts);
    const char *error = hr_take_text(cursor);
    if (cursor->overrun || facts.state >= HR_STATE_COUNT)
        return false;
    record->facts = facts;
    hr_record_set_state(record, facts.state, error);
    return true;
}

static bool take_record(hr_ledger *ledger, hr_cursor *cursor)
{
    if (ledger->sections.count == 0)
        return false;
    hr_section *section = ledger->sections.items[ledger->sections.count - 1];
    size_t count = section->records.count;
    const char *name = hr_take_text(cursor);
    hr_record record = {0};
    if (strcmp(count ? section->records.items[count - 1].name : "", name) >= 0 ||
        !take_facts(ledger, cursor, &record))
        return false;
    record.name = hr_section_keep_name(section, name);
    HR_PUSH(section->records, record);
    return true;
}

static bool take_change(hr_ledger *ledger, hr_cursor *cursor)
{
    uint32_t section, record;
    HR_TAKE(cursor, section);
    HR_TAKE(cursor, record);
    return section < ledger->sections.count &&
           record < ledger->sections.items[section]->records.count &&
           take_facts(ledger, cursor, &ledger->sections.items[section]->records.items[record]);
}

/* The first of these ends the snapshot. */
static bool take_run(hr_ledger *ledger, hr_cursor *cursor)
{
    ledger->whole = true;
    hr_run_figures *run = &ledger->last_run;
    HR_TAKE(cursor, *run);
    run->device[sizeof run->device - 1] = run->transport[sizeof run->transport - 1] = '\0';
    ledger->step_times.count = 0;
    while (cursor->left > 0) {
        const char *step = hr_take_text(cursor);
        double seconds;
        HR_TAKE(cursor, seconds);
        hr_ledger_add_time(ledger, step, seconds);
    }
    return !cursor->overrun;
}

static bool take_entry(hr_ledger *ledger, hr_cursor *file)
{
    entry_head head;
    HR_TAKE(file, head);
    if (file->overrun || head.size > file->left ||
        head.checksum != checksum_of(file->next, head.size))
        return false;
    hr_cursor payload = {.next = file->next, .left = head.size};
    file->next += head.size;
    file->left -= head.size;
    uint8_t kind;
    HR_TAKE(&payload, kind);
    switch (kind) {
    case ENTRY_SECTION:
        return take_section(ledger, &payload);
    case ENTRY_RECORD:
        return take_record(ledger, &payload);
    case ENTRY_CHANGE:
        return take_change(ledger, &payload);
    case ENTRY_RUN:
        return take_run(ledger, &payload);
    default:
        return false;
    }
}

static bool starts_with(const void *data, size_t size, const char *text)
{
    return size >= strlen(text) && memcmp(data, text, strlen(text)) == 0;
}

hr_status hr_ledger_parse(const void *data, size_t size, hr_ledger *ledger, hr_error *error)
{
    *ledger = (hr_ledger){.existed = true};
    size_t start = strlen(FIRST_LINE);
    ledger->version_read = starts_with(data, size, FIRST_LINE_OF_VERSION_1) ? 1 : 2;
    if (ledger->version_read == 2 && !starts_with(data, size, FIRST_LINE)) {
        if (size >= start && starts_with(data, size, MAGIC))
            return HR_FAIL(error, HR_BAD_USAGE, "it was written by a later version of Harrow");
        return HR_OK;
    }
    hr_cursor file = {.next = (const unsigned char *)data + start, .left = size - start};
    while (take_entry(ledger, &file)) {
    }
    return HR_OK;
}

static hr_status read_open_file(int file, hr_ledger *ledger, hr_error *error)
{
    struct stat info;
    if (file < 0 || fstat(file, &info) != 0)
        return HR_FAIL(error, HR_BAD_USAGE, "%s", strerror(errno));
    size_t size = (size_t)info.st_size;
    if (size == 0)
        return hr_ledger_parse("", 0, ledger, error);
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED)
        return HR_FAIL(error, HR_BAD_USAGE, "%s", strerror(errno));
    hr_status status = hr_ledger_parse(data, size, ledger, error);
    munmap(data, size);
    return status;
}

hr_status hr_ledger_read(const char *output, hr_ledger *ledger, hr_error *error)
{
    *ledger = (hr_ledger){0};
    char *path = hr_private_path(output, "ledger");
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno == ENOTDIR) {
        free(path);
        return HR_FAIL(error, HR_BAD_USAGE, "%s is not a folder, so it cannot hold results",
                       output);
    }
    hr_status status = file < 0 && errno == ENOENT ? HR_OK : read_open_file(file, ledger, error);
    if (status != HR_OK)
        hr_error_prefix(error, "cannot read %s", path);
    if (file >= 0)
        close(file);
    free(path);
    return status;
}

/* Writing. The stream remembers an error until it is flushed. */

static hr_bytes begin_entry(entry_kind kind)
{
    hr_bytes payload = {0};
    payload.items = hr_grow(NULL, &payload.capacity, 256, 1);
    payload.items[payload.count++] = (unsigned char)kind;
    return payload;
}

static void end_entry(hr_ledger *ledger, hr_bytes *payload)
{
    entry_head head = {(uint32_t)payload->count, checksum_of(payload->items, payload->count)};
    (void)fwrite(&head, sizeof head, 1, ledger->file);
    (void)fwrite(payload->items, payload->count, 1, ledger->file);
    ledger->change_bytes += sizeof head + payload->count;
    free(payload->items);
}

static void put_facts(hr_bytes *payload, const hr_record *record)
{
    HR_PUT(payload, record->facts);
    hr_put_text(payload, record->error ? record->error : "");
}

static void write_section(hr_ledger *ledger, const hr_section *section)
{
    hr_bytes payload = begin_entry(ENTRY_SECTION);
    hr_put_text(&payload, section->name);
    hr_put_text(&payload, section->root);
    hr_put_text(&payload, section->relative_root);
    HR_PUT(&payload, section->source_recipe);
    end_entry(ledger, &payload);
    for (size_t i = 0; i < section->records.count; i++) {
        payload = begin_entry(ENTRY_RECORD);
        hr_put_text(&payload, section->records.items[i].name);
        put_facts(&payload, &section->records.items[i]);
        end_entry(ledger, &payload);
    }
}

void hr_ledger_note(hr_ledger *ledger, const hr_section *section, const hr_record *record)
{
    if (!ledger->file)
        return;
    uint32_t index = (uint32_t)(record - section->records.items);
    hr_bytes payload = begin_entry(ENTRY_CHANGE);
    HR_PUT(&payload, section->number);
    HR_PUT(&payload, index);
    put_facts(&payload, record);
    end_entry(ledger, &payload);
}

void hr_ledger_note_run(hr_ledger *ledger)
{
    if (!ledger->file)
        return;
    hr_bytes payload = begin_entry(ENTRY_RUN);
    HR_PUT(&payload, ledger->last_run);
    for (size_t i = 0; i < ledger->step_times.count; i++) {
        hr_put_text(&payload, ledger->step_times.items[i].name);
        HR_PUT(&payload, ledger->step_times.items[i].seconds);
    }
    end_entry(ledger, &payload);
}

static hr_status flush_stream(hr_ledger *ledger, const char *output, hr_error *error)
{
    if (fflush(ledger->file) != 0 || ferror(ledger->file))
        return hr_output_failed(error, "write the ledger in", output);
    return HR_OK;
}

static hr_status write_all(hr_ledger *ledger, const char *output, const char *temporary,
                           hr_error *error)
{
    ledger->file = fopen(temporary, "wbe");
    if (!ledger->file)
        return hr_output_failed(error, "write", temporary);
    ledger->change_bytes = 0;
    fputs(FIRST_LINE, ledger->file);
    for (size_t i = 0; i < ledger->sections.count; i++)
        write_section(ledger, ledger->sections.items[i]);
    hr_ledger_note_run(ledger);
    ledger->snapshot_bytes = ledger->change_bytes;
    ledger->change_bytes = 0;
    return flush_stream(ledger, output, error);
}

hr_status hr_ledger_write_snapshot(hr_ledger *ledger, const char *output, hr_error *error)
{
    if (ledger->file)
        fclose(ledger->file);
    char *temporary = hr_private_path(output, "parts/ledger");
    char *path = hr_private_path(output, "ledger");
    hr_status status = write_all(ledger, output, temporary, error);
    if (status == HR_OK)
        status = hr_publish_file(temporary, path, error);
    if (status != HR_OK && ledger->file) {
        fclose(ledger->file);
        ledger->file = NULL;
    }
    free(path);
    free(temporary);
    return status;
}

hr_status hr_ledger_flush(hr_ledger *ledger, const char *output, hr_error *error)
{
    enum { SMALL_LEDGER_BYTES = 4 << 20 };
    if (!ledger->file)
        return HR_OK;
    if (ledger->change_bytes > HR_MAX(ledger->snapshot_bytes, SMALL_LEDGER_BYTES))
        return hr_ledger_write_snapshot(ledger, output, error);
    return flush_stream(ledger, output, error);
}
