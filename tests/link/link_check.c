/* Runs the shipped NCCL link without MPI, with one process on each visible GPU: each to itself,
 * between all pairs, and into a deadline. Exits with 0 if all went right, and with 77 if there is
 * no GPU or no NCCL. With an argument it plants that mistake, for the stand-in to catch. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "kernels/device/link.h"
#include "kernels/device/resident.h"

enum { EXIT_UNAVAILABLE = 77 };

/* The longest takes several rounds. */
static const size_t row_counts[] = {0, 1, 777, 100003};

/* Shared between the processes. */
typedef struct {
    int members;
    hr_link_id id;
    atomic_int arrivals;
} board;

typedef struct {
    board *board;
    const char *mistake;
    int number, meetings;
    hr_stream *stream;
    hr_link *link;
} member;

static void meet(member *self)
{
    int due = ++self->meetings * self->board->members;
    atomic_fetch_add(&self->board->arrivals, 1);
    while (atomic_load(&self->board->arrivals) < due)
        hr_sleep(1e-3);
}

/* A field of every type, with content that depends on both ends. */
static hr_table make_table(size_t rows, int from, int to)
{
    hr_table table = {.rows = rows};
    hr_random random = {rows << 16 | (uint64_t)from << 8 | (uint64_t)to};
    for (hr_type type = HR_U8; type <= HR_F64; type++) {
        hr_error error;
        uint32_t width = 1 + type % 3;
        unsigned char *data =
            hr_must(hr_table_add(&table, hr_type_name(type), type, width, &error));
        for (size_t i = 0; i < rows * width * hr_type_size(type); i++)
            data[i] = (unsigned char)hr_random_bits(&random);
    }
    return table;
}

static hr_status put_some_on_device(member *self, hr_table *table, hr_error *error)
{
    for (size_t i = table->rows % 2; i < table->fields.count; i += 2) {
        hr_field *field = &table->fields.items[i];
        HR_TRY(hr_field_to_device(self->stream, field, table->rows, error));
        free(field->host);
        field->host = NULL;
    }
    return hr_stream_wait(self->stream, error);
}

static void plant_mistake(const char *mistake, hr_table *awaited)
{
    hr_field *fields = awaited->fields.items;
    if (hr_equal(mistake, "size") && awaited->rows > 1) {
        awaited->rows--;
    } else if (hr_equal(mistake, "type")) {
        fields[HR_F32].type = HR_I32;
    } else if (hr_equal(mistake, "order")) {
        hr_field first = fields[0];
        fields[0] = fields[1];
        fields[1] = first;
    }
}

static hr_status finish(member *self, hr_error *error)
{
    hr_link_state state;
    while ((state = hr_link_poll(self->link, error)) == HR_LINK_MOVING)
        hr_sleep(50e-6);
    return state == HR_LINK_IDLE ? HR_OK : HR_DEVICE_FAULT;
}

static hr_status compare(const hr_table *got, int from, int to, hr_error *error)
{
    hr_table sent = make_table(got->rows, from, to);
    hr_status status = HR_OK;
    for (size_t i = 0; i < sent.fields.count && status == HR_OK; i++) {
        const hr_field *field = &sent.fields.items[i];
        size_t bytes = sent.rows * hr_field_row_bytes(field);
        if (memcmp(got->fields.items[i].host, field->host, bytes) != 0)
            status = HR_FAIL(error, HR_DEVICE_FAULT, "%zu rows of %s from GPU %d arrived changed",
                             sent.rows, field->name, from);
    }
    hr_table_free(&sent);
    return status;
}

/* A failure ends the process, so only success cleans up. */
static hr_status move(member *self, size_t rows, int from, int to, hr_error *error)
{
    bool sends = self->number == from;
    bool receives = self->number == to && !hr_equal(self->mistake, "no-receive");
    hr_table outgoing = make_table(sends ? rows : 0, from, to);
    hr_table incoming = make_table(receives ? rows : 0, to + 1, from);
    plant_mistake(self->mistake, &incoming);
    HR_TRY(put_some_on_device(self, &outgoing, error));
    hr_link_start(self->link, (hr_link_end){to, sends ? &outgoing : NULL},
                  (hr_link_end){from, receives ? &incoming : NULL});
    HR_TRY(finish(self, error));
    HR_TRY(compare(&incoming, from, to, error));
    hr_table_leave_device(self->stream, &outgoing);
    hr_table_free(&outgoing);
    hr_table_free(&incoming);
    return HR_OK;
}

static hr_status move_between_all(member *self, hr_error *error)
{
    int members = self->board->members;
    for (int distance = 0; distance < members; distance++) {
        for (int from = 0; from < members; from++) {
            for (size_t i = 0; i < HR_COUNT_OF(row_counts); i++)
                HR_TRY(move(self, row_counts[i], from, (from + distance) % members, error));
            meet(self);
        }
    }
    return HR_OK;
}

/* The first member awaits what the second never sends, and must be able to give up. */
static hr_status wait_in_vain(member *self, hr_error *error)
{
    hr_table awaited = make_table(1, 1, 0);
    hr_link_start(self->link, (hr_link_end){0}, (hr_link_end){1, &awaited});
    hr_status status = finish(self, error);
    hr_table_free(&awaited);
    if (status == HR_OK)
        return HR_FAIL(error, HR_DEVICE_FAULT, "a receive ended although nothing was sent");
    return strstr(error->text, "no answer") ? HR_OK : status;
}

static hr_status run_member(member *self, hr_error *error)
{
    hr_device *device;
    hr_device_settings device_settings = {.memory_fraction = 0.5, .pin_memory = true, .streams = 1};
    HR_TRY(hr_device_open(self->number, &device_settings, &device, error));
    HR_TRY(hr_stream_open(device, &self->stream, error));
    if (self->number == 0)
        HR_TRY(hr_link_new_id(&self->board->id, error));
    meet(self);
    hr_link_settings settings = {.id = self->board->id,
                                 .member = self->number,
                                 .members = self->board->members,
                                 .buffer_bytes = 2 << 20,
                                 .timeout = 4,
                                 .patience = 60};
    HR_TRY(hr_link_open(device, &settings, &self->link, error));
    HR_TRY(move_between_all(self, error));
    if (self->number == 0 && settings.members > 1)
        HR_TRY(wait_in_vain(self, error));
    meet(self);
    hr_link_close(self->link);
    HR_TRY(hr_stream_wait(self->stream, error)); /* the GPU has survived */
    hr_stream_close(self->stream);
    hr_device_close(device);
    return HR_OK;
}

static bool child_succeeded(void)
{
    int status;
    return wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

/* In a child, because a process that has started CUDA cannot fork. */
static bool count_gpus(board *shared)
{
    if (fork() != 0)
        return child_succeeded();
    hr_error why_none;
    shared->members = hr_device_count(&why_none);
    if (shared->members > 0 && hr_link_is_available(&why_none))
        _Exit(0);
    hr_log_error("%s", why_none.text);
    _Exit(1);
}

int main(int argc, char **argv)
{
    board *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return 1;
    if (!count_gpus(shared))
        return EXIT_UNAVAILABLE;
    for (int number = 0; number < shared->members; number++) {
        pid_t child = fork();
        if (child < 0)
            return 1;
        if (child > 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        member self = {.board = shared, .mistake = argc > 1 ? argv[1] : "", .number = number};
        hr_error error;
        if (run_member(&self, &error) == HR_OK)
            return 0;
        hr_log_error("GPU %d: %s", number, error.text);
        _Exit(1);
    }
    for (int number = 0; number < shared->members; number++)
        if (!child_succeeded())
            return 1;
    int pairs = shared->members * (shared->members - 1) / 2;
    printf("NCCL is right on %d GPU%s, each to itself and between %d pair%s\n", shared->members,
           hr_plural((size_t)shared->members), pairs, hr_plural((size_t)pairs));
    return 0;
}
