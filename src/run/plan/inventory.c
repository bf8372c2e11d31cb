#include "run/plan/inventory.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "job/inputs.h"
#include "run/folder/layout.h"
#include "run/folder/ownership.h"
#include "run/input_files.h"
#include "run/recordings/storage.h"

enum { RECORDS_PER_BATCH = 256 };

/* A tile that only touches the edge of `only`'s box is not in it. */
static bool overlaps_selection(hr_box selection, const hr_probe *probe)
{
    const double edge = 0.05;
    for (int axis = 0; axis < 2; axis++) {
        double low = probe->box.low[axis], high = probe->box.high[axis];
        double inset = HR_MIN(edge, (high - low) / 2);
        if (!(low + inset <= selection.high[axis] * probe->metres_per_unit &&
              high - inset >= selection.low[axis] * probe->metres_per_unit))
            return false;
    }
    return true;
}

void hr_select_record(const hr_pipeline *pipeline, const hr_section *section, hr_record *record)
{
    const hr_selection *only = &pipeline->only;
    record->selected = record->listed;
    if (record->selected && only->patterns.count > 0) {
        char *path = hr_input_path(section, record);
        record->selected = hr_selection_matches(pipeline, record->name, path);
        free(path);
    }
    /* An unreadable file could be anywhere, so its failure is reported. */
    if (record->selected && only->has_box && record->facts.probed)
        record->selected = overlaps_selection(only->box, &record->facts.probe);
}

static void fail_with_errno(hr_record *record, const char *what)
{
    hr_error cause;
    hr_error_set(&cause, "%s: %s", what, strerror(errno));
    hr_record_fail(record, cause.text);
}

/* Returns whether the input is there to be examined. */
static bool stat_input(const hr_pipeline *pipeline, const char *path, hr_record *record)
{
    hr_facts *facts = &record->facts;
    struct stat info;
    if (hr_stat_input(pipeline->source, path, &info) != 0) {
        if (!record->listed && (errno == ENOENT || errno == ENOTDIR)) {
            hr_record_set_state(record, HR_VANISHED, NULL);
        } else {
            fail_with_errno(record, "cannot open it");
            facts->probed = facts->content = 0;
            facts->broken = true;
        }
        return false;
    }
    if (facts->state == HR_VANISHED)
        hr_record_set_state(record, HR_PENDING, NULL);
    if (hr_stamps_equal(hr_stamp_of(&info), facts->stamp) &&
        hr_nanoseconds(info.st_ctim) == facts->changed_ns)
        return true;
    if (fabs(difftime(time(NULL), info.st_mtime)) < pipeline->settle) {
        record->settling = true;
        hr_record_set_state(record, HR_PENDING, NULL);
        return false;
    }
    facts->stamp = hr_stamp_of(&info);
    facts->changed_ns = hr_nanoseconds(info.st_ctim);
    facts->probed = facts->crashes = 0;
    return true;
}

/* Returns whether there is a file that the ledger cannot vouch for. */
static bool stat_result(const char *path, hr_record *record)
{
    hr_facts *facts = &record->facts;
    struct stat info;
    if (stat(path, &info) == 0)
        return !facts->has_result || !hr_stamps_equal(hr_stamp_of(&info), facts->result);
    if (errno == ENOENT && strlen(strrchr(path, '/') + 1) > NAME_MAX)
        errno = ENAMETOOLONG;
    if ((errno == ENAMETOOLONG || errno == ENOTDIR) && facts->state != HR_VANISHED)
        fail_with_errno(record, "its result cannot be stored");
    facts->has_result = false;
    facts->key = (hr_key){0};
    return false;
}

typedef struct {
    const hr_pipeline *pipeline;
    const char *output;
    hr_section *section;
    uint8_t *needs;
    bool has_companions;
} stat_job;

static uint8_t stat_record(const stat_job *job, hr_record *record)
{
    hr_facts *facts = &record->facts;
    hr_select_record(job->pipeline, job->section, record);
    char *input = hr_input_path(job->section, record);
    char *result = hr_result_path(job->output, job->section->name, record->name);
    bool present = stat_input(job->pipeline, input, record);
    bool is_image = job->pipeline->source->stills;
    facts->shard = is_image ? facts->shard : 0;
    bool unvouched = !is_image && stat_result(result, record);
    /* A kill may have come between publishing it and recording that. */
    if (unvouched && facts->state == HR_VANISHED)
        facts->has_result |= hr_is_own_file(result);
    free(input);
    free(result);
    if (!present)
        return 0;
    if (facts->crashes >= HR_CRASHES_TO_SET_ASIDE) {
        facts->broken = true;
        hr_record_fail(record, record->error ? record->error : "set aside after crashes");
        return 0;
    }
    /* An image is not probed, and is hashed as it is decoded unless it may be unchanged. */
    if (is_image)
        return !facts->probed && facts->has_result ? HR_NEEDS_PROBE | HR_NEEDS_HASH : 0;
    /* Otherwise the hash can wait until the input is read anyway. */
    bool hash = facts->probed ? unvouched && facts->content == 0
                              : unvouched || facts->has_result || facts->content != 0;
    return (uint8_t)((facts->probed ? 0 : HR_NEEDS_PROBE) | (hash ? HR_NEEDS_HASH : 0) |
                     (unvouched ? HR_NEEDS_INSPECTION : 0) |
                     (job->has_companions ? HR_NEEDS_COMPANIONS : 0));
}

static void stat_batch(void *context, size_t batch)
{
    const stat_job *job = context;
    size_t end = HR_MIN((batch + 1) * RECORDS_PER_BATCH, job->section->records.count);
    for (size_t i = batch * RECORDS_PER_BATCH; i < end; i++)
        job->needs[i] = stat_record(job, &job->section->records.items[i]);
}

uint8_t *hr_stat_records(const hr_pipeline *pipeline, const char *output, hr_section *section,
                         hr_pool *pool)
{
    size_t count = section->records.count;
    stat_job job = {pipeline, output, section, HR_NEW(uint8_t, count), hr_has_companions(pipeline)};
    hr_parallel_for(pool, HR_DIVIDE_UP(count, RECORDS_PER_BATCH), stat_batch, &job);
    return job.needs;
}

void hr_forget_vanished(hr_section *section, uint8_t *needs)
{
    size_t kept = 0;
    for (size_t i = 0; i < section->records.count; i++) {
        const hr_record *record = &section->records.items[i];
        if (record->facts.state == HR_VANISHED && !record->facts.has_result)
            continue;
        if (needs)
            needs[kept] = needs[i];
        section->records.items[kept++] = *record;
    }
    section->records.count = kept;
}

static bool is_own_result(const char *path, const hr_facts *facts)
{
    struct stat info;
    return stat(path, &info) == 0 &&
           (hr_stamps_equal(hr_stamp_of(&info), facts->result) || hr_is_own_file(path));
}

hr_status hr_prune_records(const char *output, hr_section *section, size_t *deleted,
                           hr_error *error)
{
    hr_prune_parts(output, section);
    hr_status status = HR_OK;
    for (size_t i = 0; i < section->records.count && status == HR_OK; i++) {
        hr_record *record = &section->records.items[i];
        if (record->facts.state != HR_VANISHED || !record->facts.has_result)
            continue;
        char *path = hr_result_path(output, section->name, record->name);
        if (is_own_result(path, &record->facts)) {
            if (unlink(path) == 0)
                ++*deleted;
            else
                status = hr_output_failed(error, "delete", path);
        }
        record->facts.has_result = status != HR_OK;
        free(path);
    }
    return status;
}
