/* Runs seeded schedules of transfers between the ranks that started it, and checks every arrival.
 * Each rank derives the same schedule from the seed, and acts on it after random delays of its own.
 *
 *     schedules [--count N] [--seed N] [--timeout SECONDS] [--late] [--lossy] [--abandon]
 *               [--rows N] [--transport NAME] [--ending NAME] [--cuda] [--mpi]
 *
 * --late: some tables are supplied after the deadline. --lossy: any transfer may be lost.
 * --abandon: the last schedule is closed while under way. --rows: one transfer of so many rows.
 * --transport, --ending: what the exchange must report at the start and at the end.
 * --cuda, --mpi: the settings `device: cuda` and `transport: mpi`. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "kernels/device/resident.h"
#include "run/ranks/exchange.h"
#include "run/ranks/share.h"
#include "tests/ranks/require.h"

enum { MAX_TRANSFERS = 16 };

typedef struct {
    int count;
    uint64_t seed;
    double timeout;
    bool late, lossy, abandon, cuda, mpi;
    size_t rows;
    const char *transport, *ending;
} options;

typedef struct {
    hr_transfer route;
    enum { PROMPT, WITHHELD, LATE } supply;
    int needs; /* a later transfer that must have reached the sender first, or -1 */
    uint64_t content;
    bool supplied, arrived;
} planned;

typedef struct {
    options asked;
    hr_place place;
    hr_device *device;
    hr_exchange *exchange;
    hr_random delays;
    uint64_t next_number;
    uint64_t arrived, lost;
} trial;

/* The rows and the fields, without memory. */
static hr_table layout_of(const trial *test, uint64_t content)
{
    static const size_t row_limits[] = {1, 2, 100, 100, 3000, 3000, 3000, 40000};
    hr_random random = {content};
    hr_table table = {.rows = test->asked.rows};
    if (table.rows > 0) {
        hr_table_declare(&table, "long", HR_F64, 1);
        hr_table_declare(&table, "short", HR_U8, 1);
        return table;
    }
    table.rows = hr_random_below(&random, row_limits[hr_random_below(&random, 8)]);
    for (uint64_t left = hr_random_below(&random, 5); left > 0; left--) {
        char name[HR_MAX_NAME];
        snprintf(name, sizeof name, "field %" PRIu64, hr_random_bits(&random));
        hr_type type = (hr_type)hr_random_below(&random, HR_F64 + 1);
        hr_table_declare(&table, name, type, 1 + (uint32_t)hr_random_below(&random, 3));
    }
    return table;
}

static void fill(unsigned char *data, size_t bytes, hr_random *random)
{
    for (size_t at = 0; at < bytes; at += 8) {
        uint64_t word = hr_random_bits(random);
        memcpy(data + at, &word, HR_MIN(bytes - at, 8));
    }
}

static bool is_filled(const unsigned char *data, size_t bytes, hr_random *random)
{
    for (size_t at = 0; at < bytes; at += 8) {
        uint64_t word = hr_random_bits(random);
        if (memcmp(data + at, &word, HR_MIN(bytes - at, 8)) != 0)
            return false;
    }
    return true;
}

static void move_to_device(trial *test, hr_field *field, size_t rows)
{
    hr_error error;
    hr_stream *stream = hr_stream_acquire(test->device);
    REQUIRE(hr_field_to_device(stream, field, rows, &error) == HR_OK);
    REQUIRE(hr_stream_wait(stream, &error) == HR_OK);
    hr_stream_release(stream);
    free(field->host);
    field->host = NULL;
}

static void supply(trial *test, planned *transfer)
{
    transfer->supplied = true;
    if (transfer->supply == WITHHELD) {
        hr_exchange_supply(test->exchange, transfer->route.number, NULL);
        return;
    }
    hr_table table = layout_of(test, transfer->content);
    hr_random random = {transfer->content};
    for (size_t i = 0; i < table.fields.count; i++) {
        hr_field *field = &table.fields.items[i];
        hr_error error;
        field->host = hr_must(hr_alloc_data(table.rows, hr_field_row_bytes(field), &error));
        fill(field->host, table.rows * hr_field_row_bytes(field), &random);
        if (test->device && hr_random_below(&test->delays, 2))
            move_to_device(test, field, table.rows);
    }
    hr_exchange_supply(test->exchange, transfer->route.number, &table);
}

static void check_table(const trial *test, const hr_table *table, uint64_t content)
{
    hr_table expected = layout_of(test, content);
    hr_random random = {content};
    REQUIRE(table->rows == expected.rows && table->fields.count == expected.fields.count);
    for (size_t i = 0; i < table->fields.count; i++) {
        const hr_field *field = &table->fields.items[i];
        const hr_field *wanted = &expected.fields.items[i];
        REQUIRE(hr_equal(field->name, wanted->name));
        REQUIRE(field->type == wanted->type && field->width == wanted->width);
        REQUIRE(field->host && !field->device);
        REQUIRE(is_filled(field->host, table->rows * hr_field_row_bytes(field), &random));
    }
    hr_table_free(&expected);
}

static void check_arrival(trial *test, planned *plan, int announced, hr_arrival *arrival)
{
    planned *transfer = plan;
    while (transfer < plan + announced && transfer->route.number != arrival->number)
        transfer++;
    REQUIRE(transfer < plan + announced);
    REQUIRE(transfer->route.to == test->place.rank && !transfer->arrived);
    transfer->arrived = true;
    test->arrived++;
    if (arrival->lost) {
        REQUIRE(transfer->supply != PROMPT || test->asked.lossy);
        REQUIRE(arrival->table.rows == 0 && arrival->table.fields.count == 0);
        test->lost += transfer->supply != WITHHELD;
    } else {
        REQUIRE(transfer->supply != WITHHELD);
        check_table(test, &arrival->table, transfer->content);
    }
    hr_table_free(&arrival->table);
}

static int make_plan(trial *test, hr_random *random, planned *plan)
{
    uint64_t ranks = (uint64_t)test->place.size;
    int count = test->asked.rows > 0 ? 1 : 1 + (int)hr_random_below(random, MAX_TRANSFERS);
    for (int i = 0; i < count; i++) {
        uint64_t from = hr_random_below(random, ranks);
        uint64_t to = (from + 1 + hr_random_below(random, ranks - 1)) % ranks;
        uint64_t luck = test->asked.rows > 0 ? 2 : hr_random_below(random, 12);
        plan[i] = (planned){.route = {test->next_number, (int)from, (int)to},
                            .supply = luck == 0 ? WITHHELD : PROMPT,
                            .needs = -1,
                            .content = hr_random_bits(random)};
        if (luck == 1 && test->asked.late)
            plan[i].supply = LATE;
        test->next_number += 1 + hr_random_below(random, 3);
    }
    /* These would deadlock if transfers could only go in the order of their numbers. */
    for (int i = 0; i + 1 < count; i++)
        if (plan[i + 1].route.to == plan[i].route.from && hr_random_below(random, 2))
            plan[i].needs = i + 1;
    return count;
}

static bool is_settled(const trial *test, const planned *transfer)
{
    return (transfer->route.from != test->place.rank || transfer->supplied) &&
           (transfer->route.to != test->place.rank || transfer->arrived);
}

/* A rank goes on to the next schedule as soon as its own part is done, so schedules overlap. */
static void run_schedule(trial *test, hr_random *random, bool to_the_end)
{
    planned plan[MAX_TRANSFERS];
    int count = make_plan(test, random, plan);
    double late_time = hr_now() + test->asked.timeout * hr_random_between(&test->delays, 0.9, 1.3);
    int announced = 0;
    for (int settled = 0, steps = 0; settled < count && (to_the_end || steps < 6); steps++) {
        for (; announced < count && hr_random_below(&test->delays, 6) > 0; announced++)
            if (!is_settled(test, &plan[announced]))
                hr_exchange_announce(test->exchange, plan[announced].route);
        for (planned *transfer = plan; transfer < plan + announced; transfer++)
            if (transfer->route.from == test->place.rank && !transfer->supplied &&
                (transfer->needs < 0 || plan[transfer->needs].arrived) &&
                (transfer->supply != LATE || hr_now() > late_time) &&
                hr_random_below(&test->delays, 2))
                supply(test, transfer);
        hr_arrival arrival;
        while (hr_exchange_poll(test->exchange, &arrival))
            check_arrival(test, plan, announced, &arrival);
        while (settled < announced && is_settled(test, &plan[settled]))
            settled++;
        hr_sleep(hr_random_between(&test->delays, 0, 300e-6));
    }
}

static options parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"count", required_argument, NULL, 'c'},   {"seed", required_argument, NULL, 's'},
        {"timeout", required_argument, NULL, 't'}, {"rows", required_argument, NULL, 'r'},
        {"ending", required_argument, NULL, 'e'},  {"transport", required_argument, NULL, 'p'},
        {"late", no_argument, NULL, 'l'},          {"lossy", no_argument, NULL, 'y'},
        {"abandon", no_argument, NULL, 'a'},       {"cuda", no_argument, NULL, 'u'},
        {"mpi", no_argument, NULL, 'm'},           {0}};
    options asked = {.count = 1, .seed = 1, .timeout = 60};
    for (int key; (key = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        REQUIRE(key != '?');
        asked.count = key == 'c' ? (int)strtol(optarg, NULL, 10) : asked.count;
        asked.seed = key == 's' ? strtoull(optarg, NULL, 10) : asked.seed;
        asked.timeout = key == 't' ? strtod(optarg, NULL) : asked.timeout;
        asked.rows = key == 'r' ? strtoull(optarg, NULL, 10) : asked.rows;
        asked.transport = key == 'p' ? optarg : asked.transport;
        asked.ending = key == 'e' ? optarg : asked.ending;
        asked.late |= key == 'l';
        asked.lossy |= key == 'y';
        asked.abandon |= key == 'a';
        asked.cuda |= key == 'u';
        asked.mpi |= key == 'm';
    }
    return asked;
}

/* Waits, still serving the exchange, until every rank has said that it is through. */
static void meet(trial *test, hr_world *world)
{
    for (int rank = 0; rank < test->place.size; rank++)
        hr_world_post(world, rank, &(hr_bytes){0});
    for (int through = 0; through < test->place.size; hr_sleep(200e-6)) {
        int from;
        for (hr_bytes message; hr_world_receive(world, &from, &message); through++)
            free(message.items);
        hr_arrival arrival;
        REQUIRE(!hr_exchange_poll(test->exchange, &arrival));
    }
}

static void print_totals(const trial *test, hr_world *world)
{
    uint64_t mine[2] = {test->arrived, test->lost};
    uint64_t(*all)[2] = hr_world_gather(world, mine, sizeof mine);
    for (int rank = 1; rank < test->place.size; rank++) {
        all[0][0] += all[rank][0];
        all[0][1] += all[rank][1];
    }
    if (test->place.rank == 0)
        printf("%" PRIu64 " arrivals checked, %" PRIu64 " lost\n", all[0][0], all[0][1]);
    free(all);
}

int main(int argc, char **argv)
{
    trial test = {.asked = parse_options(argc, argv)};
    hr_settings settings = {.exchange_timeout = test.asked.timeout,
                            .memory_fraction = 0.8,
                            .streams = 1,
                            .device = test.asked.cuda ? HR_DEVICE_CUDA : HR_DEVICE_AUTO,
                            .transport = test.asked.mpi ? HR_TRANSPORT_MPI : HR_TRANSPORT_AUTO};
    hr_world *world;
    hr_share share;
    hr_error error;
    REQUIRE(hr_world_open(&world, &error) == HR_OK);
    hr_status status = hr_take_share(world, &settings, &share, &error);
    if (status != HR_OK) {
        REQUIRE(status == HR_BAD_USAGE);
        printf("refused: %s\n", error.text);
        hr_world_close(world);
        return 0;
    }
    test.place = hr_world_place(world);
    REQUIRE(test.place.size > 1 || test.asked.count == 0);
    test.device = share.device;
    test.delays.state = test.asked.seed * 1000 + (uint64_t)test.place.rank;
    test.exchange = hr_exchange_open(world, share.device, &settings);
    REQUIRE(!test.asked.transport ||
            hr_equal(hr_exchange_transport(test.exchange), test.asked.transport));

    if (share.device)
        printf("rank %d has GPU %.16s and %s of it\n", test.place.rank,
               (const char *)hr_device_about(share.device)->uuid,
               hr_size_text((double)hr_device_budget(share.device)).text);

    hr_random random = {test.asked.seed};
    for (int i = 0; i < test.asked.count; i++)
        run_schedule(&test, &random, true);
    meet(&test, world);
    REQUIRE(!test.asked.ending ||
            hr_equal(hr_exchange_transport(test.exchange), test.asked.ending));
    if (test.asked.abandon)
        run_schedule(&test, &random, false);

    hr_exchange_close(test.exchange);
    REQUIRE(!share.device || hr_device_allocated(share.device) == 0);
    print_totals(&test, world);
    hr_device_close(share.device);
    hr_world_close(world);
    return 0;
}
