#include "run/recordings/outcomes.h"

#include <stdlib.h>
#include <string.h>

#include "formats/hash.h"

static size_t folder_length(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? (size_t)(slash - name) : 0;
}

static int by_folder(const void *a, const void *b, void *records)
{
    const char *first = ((const hr_record *)records)[*(const uint32_t *)a].name;
    const char *second = ((const hr_record *)records)[*(const uint32_t *)b].name;
    size_t length = folder_length(first), other_length = folder_length(second);
    return length == other_length ? memcmp(first, second, length)
                                  : (length > other_length ? 1 : -1);
}

static void number_folders(hr_outcome_book *book, const hr_section *section)
{
    size_t count = section->records.count;
    uint32_t *order = HR_NEW(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, by_folder, section->records.items);
    book->folder_of = HR_NEW(uint32_t, count);
    for (size_t i = 1; i < count; i++) {
        book->folders += by_folder(&order[i - 1], &order[i], section->records.items) != 0;
        book->folder_of[order[i]] = (uint32_t)book->folders - 1;
    }
    free(order);
}

hr_outcome_book hr_outcome_book_open(const hr_pipeline *pipeline, const hr_section *section)
{
    hr_outcome_book book = {pipeline, section->records.items, .folders = 1};
    for (size_t i = 0; i < pipeline->stages.count && !book.folder_of; i++)
        if (pipeline->stages.items[i].by_folder)
            number_folders(&book, section);
    book.totals = HR_NEW(hr_bytes, book.folders * pipeline->stages.count);
    book.hashes = HR_NEW(uint64_t, book.folders * (size_t)(pipeline->levels + 1));
    return book;
}

void hr_outcome_book_close(hr_outcome_book *book)
{
    for (size_t i = 0; book->pipeline && i < book->folders * book->pipeline->stages.count; i++)
        free(book->totals[i].items);
    free(book->totals);
    free(book->hashes);
    free(book->folder_of);
}

static size_t folder_of(const hr_outcome_book *book, const hr_record *record)
{
    return book->folder_of ? book->folder_of[record - book->records] : 0;
}

static hr_bytes *total_of(const hr_outcome_book *book, size_t folder, size_t stage)
{
    const hr_pipeline *pipeline = book->pipeline;
    return &book->totals[(pipeline->stages.items[stage].by_folder ? folder : 0) *
                             pipeline->stages.count +
                         stage];
}

hr_status hr_add_summaries(hr_outcome_book *book, const hr_record *record, hr_cursor *summaries,
                           hr_error *error)
{
    hr_status status = HR_OK;
    for (size_t i = 0; i < book->pipeline->stages.count; i++) {
        hr_bytes summary = hr_take_bytes(summaries);
        if (status == HR_OK && summary.count > 0)
            status = book->pipeline->stages.items[i].step->merge(
                total_of(book, folder_of(book, record), i), &summary, error);
    }
    return status;
}

void hr_settle_level(hr_outcome_book *book, int level)
{
    const hr_pipeline *pipeline = book->pipeline;
    for (size_t folder = 0; folder < book->folders; folder++) {
        uint64_t *hash = &book->hashes[folder * (size_t)(pipeline->levels + 1) + (size_t)level + 1];
        *hash = hash[-1];
        for (size_t i = 0; i < pipeline->stages.count; i++) {
            const hr_bytes *total = total_of(book, folder, i);
            if (hr_applies_outcome(&pipeline->stages.items[i]) &&
                pipeline->stages.items[i].level == level)
                *hash = hr_hash(total->items, total->count, *hash);
        }
    }
}

const uint64_t *hr_outcome_hashes(const hr_outcome_book *book, const hr_record *record)
{
    return &book->hashes[folder_of(book, record) * (size_t)(book->pipeline->levels + 1)];
}

void hr_put_outcomes(hr_bytes *message, const hr_outcome_book *book, const hr_record *record,
                     int level)
{
    for (size_t i = 0; i < book->pipeline->stages.count; i++)
        hr_put_bytes(message, book->pipeline->stages.items[i].level < level
                                  ? total_of(book, folder_of(book, record), i)
                                  : &(hr_bytes){0});
}
