#include "run/export/folder.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "formats/hash.h"
#include "run/export/choice.h"
#include "run/export/draft.h"
#include "run/ranks/share.h"
#include "run/stop_signals.h"

typedef struct {
    const hr_export_choice *choice;
    uint32_t record; /* or HR_WHOLE_PIPELINE */
    uint64_t weight;
} piece;
typedef HR_LIST(piece) piece_list;

typedef struct {
    const hr_export_request *request;
    piece_list pieces; /* this rank's */
    hr_pool *pool;
    atomic_uint_fast64_t files, failures, skipped;
    atomic_bool disk_failed;
} exporting;

/* `path` has its links resolved. */
static bool is_listed_input(const hr_section *section, const char *path)
{
    char *root = realpath(section->root, NULL);
    const char *name = root ? hr_path_below(root, path) : NULL;
    bool listed = name && hr_section_find(section, name);
    free(root);
    return listed;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_beside(const char *path, const char *input)
{
    char *folder = hr_path_folder(path), *own = hr_path_folder(input);
    bool beside = is_same_file(folder, own);
    free(own);
    free(folder);
    return beside;
}

static bool have_same_content(const char *a, const char *b)
{
    uint64_t first, second;
    hr_error ignored;
    return hr_hash_file(a, &first, &ignored) == HR_OK &&
           hr_hash_file(b, &second, &ignored) == HR_OK && first == second;
}

/* What lies beside an input may be its companion, or an input of some other job. */
static hr_status guard_file(const hr_ledger *ledger, const hr_export_subject *subject,
                            const char *path, const char *temporary, hr_error *error)
{
    char *real = realpath(path, NULL);
    if (!real)
        return HR_OK;
    char *input = hr_path_absolute(subject->root, *subject->name ? subject->name : "image");
    bool is_input = is_same_file(real, input);
    for (size_t i = 0; i < ledger->sections.count; i++)
        is_input |= is_listed_input(ledger->sections.items[i], real);
    bool is_guarded = is_input || (is_beside(path, input) && !have_same_content(path, temporary));
    free(input);
    free(real);
    if (!is_guarded)
        return HR_OK;
    return HR_FAIL(error, HR_BAD_INPUT,
                   "that would replace %s, which is %s; choose another --output", path,
                   is_input ? "an input" : "beside the input");
}

/* A bag is exported as a folder of its own name. */
static hr_status guard_folder(const hr_ledger *ledger, const char *path, hr_error *error)
{
    char *folder = hr_path_folder(path), *real = realpath(folder, NULL);
    bool is_input = false;
    for (size_t i = 0; real && i < ledger->sections.count; i++)
        is_input |= is_listed_input(ledger->sections.items[i], real);
    if (is_input)
        hr_error_set(error, "that would write into %s, which is an input; choose another --output",
                     folder);
    free(real);
    free(folder);
    return is_input ? HR_BAD_INPUT : HR_OK;
}

static hr_status write_and_publish(exporting *self, hr_draft *draft, hr_error *error)
{
    hr_status status = hr_draft_write(draft, error);
    for (size_t i = 0; i < draft->files.count && status == HR_OK; i++) {
        const hr_draft_file *file = &draft->files.items[i];
        char *path = hr_format("%s/%s", draft->scratch, file->name);
        status = guard_file(self->request->ledger, draft->subject, path, file->temporary, error);
        if (status == HR_OK && file->name[strlen(draft->subject->stem)] == '/')
            status = guard_folder(self->request->ledger, path, error);
        free(path);
    }
    HR_TRY(status);
    HR_TRY(hr_draft_publish(draft, draft->scratch, error));
    self->files += draft->files.count;
    self->failures += draft->lost_inputs;
    return HR_OK;
}

static void export_piece(void *context, size_t index)
{
    exporting *self = context;
    if (self->disk_failed || hr_stop_was_signalled()) {
        self->skipped++;
        return;
    }
    const hr_export_choice *choice = self->pieces.items[index].choice;
    hr_bytes bytes = {0};
    hr_put_export_subject(&bytes, choice->source, choice->section,
                          self->pieces.items[index].record);
    hr_cursor cursor = hr_cursor_over(&bytes);
    hr_export_subject subject = hr_take_export_subject(&cursor);
    hr_draft draft = {.exporter = choice->exporter,
                      .source = choice->source,
                      .subject = &subject,
                      .output = self->request->folder,
                      .scratch = choice->folder,
                      .pool = self->pool};
    hr_error error;
    hr_status status = write_and_publish(self, &draft, &error);
    if (status != HR_OK) {
        hr_log_error("%s: " HR_EXPORT_FAILURE "%s: %s",
                     *subject.name ? subject.name : subject.pipeline, choice->exporter->name,
                     error.text);
        self->failures++;
    }
    if (status == HR_OUTPUT_FAILED)
        self->disk_failed = true;
    hr_draft_free(&draft);
    hr_export_subject_free(&subject);
    free(bytes.items);
}

static int heaviest_first(const void *first, const void *second)
{
    const piece *a = first, *b = second;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    if (a->choice != b->choice)
        return a->choice < b->choice ? -1 : 1;
    return (a->record > b->record) - (a->record < b->record);
}

static void list_pieces(const hr_export_choice *choice, bool speaks, piece_list *pieces)
{
    const hr_section *section = choice->section;
    size_t without = 0;
    uint64_t rows = 0;
    bool is_whole = hr_exports_whole(choice->exporter, choice->source);
    for (uint32_t i = 0; i < section->records.count; i++) {
        const hr_facts *facts = &section->records.items[i].facts;
        uint64_t weight = choice->exporter->reads_input ? facts->stamp.size : facts->result.size;
        if (!hr_is_exportable(&section->records.items[i]))
            without++;
        else if (is_whole)
            rows++;
        else
            HR_PUSH(*pieces, (piece){choice, i, weight + 1});
    }
    const uint64_t typical_image_bytes = 1000;
    if (is_whole)
        HR_PUSH(*pieces, (piece){choice, HR_WHOLE_PIPELINE, rows * typical_image_bytes + 1});
    if (without > 0 && speaks)
        hr_log_warning("%s: leaving out %zu failed or pending input%s of '%s'",
                       choice->exporter->name, without, hr_plural(without), section->name);
}

/* Each piece goes to the rank that has least so far. Returns a hash of all ranks' pieces. */
static uint64_t take_own_pieces(const hr_export_choices *choices, hr_place place, piece_list *own)
{
    piece_list all = {0};
    for (size_t i = 0; i < choices->count; i++)
        list_pieces(&choices->items[i], place.rank == 0, &all);
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, heaviest_first);
    uint64_t *loads = HR_NEW(uint64_t, (size_t)place.size), hash = 0;
    for (size_t i = 0; i < all.count; i++) {
        int least = 0;
        for (int rank = 1; rank < place.size; rank++)
            least = loads[rank] < loads[least] ? rank : least;
        loads[least] += all.items[i].weight;
        hash = hr_hash(&all.items[i].record, sizeof(uint32_t), hash + all.items[i].weight);
        if (least == place.rank)
            HR_PUSH(*own, all.items[i]);
    }
    free(loads);
    free(all.items);
    return hash;
}

static hr_status check_ranks_agree(hr_world *world, uint64_t hash, hr_error *error)
{
    uint64_t *hashes = hr_world_gather(world, &hash, sizeof hash);
    bool agree = true;
    for (int rank = 0; rank < hr_world_place(world).size; rank++)
        agree &= hashes[rank] == hash;
    free(hashes);
    if (!agree)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "the ranks see different results; wait until the run has ended");
    return HR_OK;
}

static hr_status make_folders(const hr_export_choices *choices, hr_error *error)
{
    for (size_t i = 0; i < choices->count; i++) {
        char *inside = hr_format("%s/.", choices->items[i].folder);
        hr_status status = hr_make_folders(choices->items[i].folder, error);
        if (status == HR_OK && access(inside, W_OK) != 0)
            status = hr_output_failed(error, "write in", choices->items[i].folder);
        free(inside);
        if (status != HR_OK)
            return HR_BAD_USAGE;
    }
    return HR_OK;
}

static hr_export_tally sum_tallies(const exporting *self, hr_world *world)
{
    hr_export_tally own = {self->files, self->failures, self->skipped}, sum = {0};
    hr_export_tally *all = hr_world_gather(world, &own, sizeof own);
    for (int rank = 0; rank < hr_world_place(world).size; rank++) {
        sum.files += all[rank].files;
        sum.failures += all[rank].failures;
        sum.skipped += all[rank].skipped;
    }
    free(all);
    return sum;
}

hr_status hr_export_folder(const hr_export_request *request, hr_world *world,
                           hr_export_tally *tally, hr_error *error)
{
    hr_place place = hr_world_place(world);
    hr_export_choices choices = {0};
    exporting self = {.request = request};
    hr_share share;
    hr_status status = hr_choose_exports(request, place.rank == 0, &choices, error);
    if (status == HR_OK)
        status = make_folders(&choices, error);
    status = hr_world_agree(world, status, error);
    if (status == HR_OK)
        status = check_ranks_agree(world, take_own_pieces(&choices, place, &self.pieces), error);
    if (status == HR_OK)
        status = hr_take_share(world,
                               &(hr_settings){.device = HR_DEVICE_CPU, .threads = request->threads},
                               &share, error);
    if (status == HR_OK) {
        self.pool = share.threads > 1 ? hr_pool_create(share.threads - 1) : NULL;
        hr_parallel_for(self.pool, self.pieces.count, export_piece, &self);
        hr_pool_destroy(self.pool);
        *tally = sum_tallies(&self, world);
    }
    free(self.pieces.items);
    hr_export_choices_free(&choices);
    return status;
}
