/* What the ranks' own machinery costs: mpirun -n 2 build/bench/bench_ranks */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "run/ranks/exchange.h"

typedef struct {
    hr_world *world;
    hr_exchange *exchange;
    hr_place place;
    uint64_t next_number;
} bench;

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static void line_up(bench *run)
{
    hr_error error;
    hr_world_agree(run->world, HR_OK, &error);
}

static void show(const bench *run, const char *what, double value, const char *unit)
{
    if (run->place.rank == 0)
        printf("%-44s %8.2f %s\n", what, value, unit);
}

static void measure_idling(bench *run, double pause, bool polls, const char *what)
{
    double start = hr_now();
    double cpu = cpu_seconds();
    for (; hr_now() - start < 2; hr_sleep(pause)) {
        int from;
        hr_bytes message;
        hr_arrival arrival;
        if (polls && (hr_world_receive(run->world, &from, &message) ||
                      hr_exchange_poll(run->exchange, &arrival)))
            abort();
    }
    show(run, what, 100 * (cpu_seconds() - cpu) / (hr_now() - start), "% of a core");
}

static void measure_waiting(bench *run)
{
    double cpu = cpu_seconds();
    if (run->place.rank == 1)
        hr_sleep(2);
    line_up(run);
    show(run, "waiting in a collective", 100 * (cpu_seconds() - cpu) / 2, "% of a core");
}

/* In bursts, to ranks that poll every millisecond. */
static void measure_posting(bench *run)
{
    enum { EACH = 100000, BURST = 100 };
    double cpu = cpu_seconds();
    for (int done = 0; done < EACH; hr_sleep(1e-3)) {
        for (int i = 0; run->place.rank == 0 && i < BURST; i++, done++)
            for (int to = 1; to < run->place.size; to++)
                hr_world_post(run->world, to, &(hr_bytes){hr_alloc(64, 1), 64, 64});
        int from;
        for (hr_bytes message; hr_world_receive(run->world, &from, &message); done++)
            free(message.items);
    }
    line_up(run);
    show(run, "posting 64 bytes", 1e6 * (cpu_seconds() - cpu) / EACH / (run->place.size - 1),
         "us of CPU");
}

static void pass_table(bench *run, int from, int to, hr_table *table)
{
    hr_transfer transfer = {run->next_number++, from, to};
    hr_exchange_announce(run->exchange, transfer);
    if (run->place.rank == from) {
        hr_exchange_supply(run->exchange, transfer.number, table);
        return;
    }
    hr_arrival arrival;
    while (!hr_exchange_poll(run->exchange, &arrival))
        hr_sleep(100e-6);
    if (arrival.lost)
        abort();
    *table = arrival.table;
}

/* To and fro between the first two ranks, which poll every 0.1 ms. */
static void measure_transfer(bench *run, size_t bytes, int trips, const char *what)
{
    hr_error error;
    hr_table table = {.rows = bytes};
    if (run->place.rank == 0)
        memset(hr_must(hr_table_add(&table, "data", HR_U8, 1, &error)), 1, bytes);
    double start = hr_now();
    for (int i = 0; i < 2 * trips && run->place.rank < 2; i++)
        pass_table(run, i % 2, 1 - i % 2, &table);
    show(run, what, 1e3 * (hr_now() - start) / (2 * trips), "ms");
    hr_table_free(&table);
}

int main(void)
{
    bench run = {0};
    hr_error error;
    double start = hr_now();
    if (hr_world_open(&run.world, &error) != HR_OK || hr_world_place(run.world).size < 2) {
        hr_log_error("start this with mpirun -n 2");
        return 2;
    }
    run.place = hr_world_place(run.world);
    run.exchange = hr_exchange_open(run.world, NULL, &(hr_settings){.exchange_timeout = 60});
    show(&run, "opening", 1e3 * (hr_now() - start), "ms");
    measure_idling(&run, 4e-3, true, "idle, polling every 4 ms");
    measure_idling(&run, 4e-3, false, "the same sleeps without polling");
    measure_idling(&run, 1e-4, true, "idle, polling every 0.1 ms");
    measure_idling(&run, 1e-4, false, "the same sleeps without polling");
    line_up(&run);
    measure_waiting(&run);
    measure_posting(&run);
    measure_transfer(&run, 1 << 10, 500, "a table of 1 KiB");
    measure_transfer(&run, 1 << 20, 200, "a table of 1 MiB");
    measure_transfer(&run, 128 << 20, 4, "a table of 128 MiB");
    start = hr_now();
    hr_exchange_close(run.exchange);
    hr_world_close(run.world);
    show(&run, "closing", 1e3 * (hr_now() - start), "ms");
    return 0;
}
