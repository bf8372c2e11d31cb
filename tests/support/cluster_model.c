#include "tests/support/cluster_model.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "run/plan/plan.h"

enum { HELD_BYTES_PER_POINT = 25, WORK_BYTES_PER_POINT = 112, DEPTH = 2, TILE_METRES = 1000 };

typedef struct {
    int loads, holder;
    bool loaded, held, computing, computed, released;
} unit_state;

typedef struct {
    double end;
    uint32_t unit;
    bool is_load;
} task;

typedef struct {
    task tasks[DEPTH];
    int task_count;
    double free_at, used_bytes;
} rank_state;

typedef struct {
    const cluster_model *model;
    hr_random random;
    hr_plan plan;
    hr_schedule *schedule;
    unit_state *units;
    bool *given_up;
    rank_state *ranks;
    double now, busy_seconds;
    cluster_outcome outcome;
} simulation;

static void require(simulation *self, bool holds, const char *rule)
{
    if (!holds && !self->outcome.fault)
        self->outcome.fault = rule;
}

static bool happens(simulation *self, double chance)
{
    return hr_random_between(&self->random, 0, 1) < chance;
}

/* Density varies from region to region, as between towns and fields, and from tile to tile. */
static uint64_t points_at(simulation *self, int column, int row)
{
    double region = sin(column * 0.11) * cos(row * 0.07) / 4;
    double exponent = region + hr_random_between(&self->random, -0.25, 0.25);
    return (uint64_t)(self->model->points * pow(self->model->unevenness, exponent));
}

/* Through the real planner, for its order along the curve and its lists of neighbours. */
static void plan_tiles(simulation *self)
{
    const cluster_model *model = self->model;
    hr_ledger ledger = {0};
    hr_section *section = hr_ledger_section(&ledger, "tiles");
    for (int i = 0; i < model->columns * model->rows; i++) {
        int column = i % model->columns, row = i / model->columns;
        double x = column * TILE_METRES, y = row * TILE_METRES;
        hr_probe probe = {.rows = points_at(self, column, row),
                          .box = {{x, y}, {x + TILE_METRES, y + TILE_METRES}}};
        if (!happens(self, model->missing))
            HR_PUSH(section->records, (hr_record){.name = "",
                                                  .facts.probe = probe,
                                                  .selected = !happens(self, model->lending)});
    }
    hr_pipeline pipeline = {.recipe = "", .reach = 10, .halo = 10};
    hr_error error;
    hr_plan_request request = {.ledger = &ledger, .section = section, .pipeline = &pipeline};
    require(self, hr_plan_add(&self->plan, &request, &error) == HR_OK, "the tiles can be planned");
    hr_ledger_free(&ledger);
    for (size_t i = 0; i < self->plan.items.count; i++) {
        hr_item *item = &self->plan.items.items[i];
        item->parts =
            1 + (uint32_t)hr_random_below(&self->random, (uint64_t)HR_MAX(model->most_parts, 1));
        item->sharers = (uint16_t)hr_random_below(&self->random, 3);
        item->held_bytes = item->rows / item->parts * HELD_BYTES_PER_POINT;
        item->work_bytes = item->rows / item->parts * WORK_BYTES_PER_POINT;
    }
}

static const hr_item *item_of(const simulation *self, uint32_t unit)
{
    return &self->plan.items.items[hr_schedule_item_of(self->schedule, unit)];
}

static void require_rims(simulation *self, uint32_t unit)
{
    const hr_item *item = item_of(self, unit);
    for (uint32_t i = 0; i <= item->neighbour_count; i++) {
        uint32_t other = i == item->neighbour_count
                             ? hr_schedule_item_of(self->schedule, unit)
                             : self->plan.neighbours.items[item->first_neighbour + i];
        const unit_state *parts = &self->units[hr_schedule_first_unit(self->schedule, other)];
        for (uint32_t part = 0; part < self->plan.items.items[other].parts; part++)
            require(self, parts[part].loaded && !parts[part].released,
                    "a compute has all its rims");
    }
}

static void queue_task(simulation *self, int rank, uint32_t unit, bool is_load)
{
    const cluster_model *model = self->model;
    const hr_item *item = item_of(self, unit);
    rank_state *own = &self->ranks[rank];
    own->used_bytes += (double)(is_load ? item->held_bytes : item->work_bytes);
    double alone = (double)(item->held_bytes + (is_load ? 0 : item->work_bytes));
    require(self, own->used_bytes <= HR_MAX(model->memory, alone),
            "a rank stays within its memory");
    require(self, own->task_count < DEPTH, "a rank stays within its depth");
    double seconds = (double)item->rows / item->parts *
                     (is_load ? model->load_seconds : model->compute_seconds) *
                     (1 + hr_random_between(&self->random, -model->jitter, model->jitter));
    own->free_at = HR_MAX(own->free_at, self->now + model->message_seconds) + seconds;
    self->busy_seconds += seconds;
    own->tasks[own->task_count++ % DEPTH] =
        (task){own->free_at + model->message_seconds, unit, is_load};
}

static void let_go(simulation *self, uint32_t unit)
{
    unit_state *state = &self->units[unit];
    const hr_item *item = item_of(self, unit);
    self->ranks[state->holder].used_bytes -=
        (double)(item->held_bytes + state->computing * item->work_bytes);
    state->held = state->computing = false;
}

static void act(void *context, hr_action action, uint32_t unit, int rank)
{
    simulation *self = context;
    unit_state *state = &self->units[unit];
    if (action == HR_DO_LOAD || action == HR_DO_RELOAD) {
        require(self, !state->held && state->loaded == (action == HR_DO_RELOAD),
                "a load is needed");
        state->holder = rank;
        state->loads++;
        queue_task(self, rank, unit, true);
    } else if (action == HR_DO_RELEASE) {
        require(self, state->loaded && !state->released, "a rim is released once");
        state->released = true;
    } else {
        require(self, state->held && state->holder == rank && !state->computing,
                "the rank holds the unit");
        if (action == HR_DO_DROP) {
            let_go(self, unit);
            return;
        }
        require_rims(self, unit);
        require(self, !state->computed, "a unit is computed once");
        state->computing = state->computed = true;
        queue_task(self, rank, unit, false);
    }
}

static bool end_next_task(simulation *self)
{
    rank_state *first = NULL;
    for (rank_state *rank = self->ranks; rank < self->ranks + self->model->ranks; rank++)
        if (rank->task_count > 0 && (!first || rank->tasks[0].end < first->tasks[0].end))
            first = rank;
    if (!first)
        return false;
    task ended = first->tasks[0];
    first->tasks[0] = first->tasks[1];
    first->task_count--;
    self->now = HR_MAX(self->now, ended.end) + self->model->report_seconds;

    self->units[ended.unit].loaded = self->units[ended.unit].held = true;
    if (!ended.is_load)
        require_rims(self, ended.unit);
    if (!ended.is_load || !item_of(self, ended.unit)->wanted)
        let_go(self, ended.unit);
    uint32_t item = hr_schedule_item_of(self->schedule, ended.unit);
    double start = hr_now();
    if (happens(self, self->model->failing)) {
        self->given_up[item] = true;
        hr_schedule_give_up(self->schedule, item);
    }
    hr_schedule_ended(self->schedule, ended.unit);
    hr_schedule_hand_out(self->schedule);
    self->outcome.scheduler_seconds += hr_now() - start;
    return true;
}

static void sum_up(simulation *self)
{
    cluster_outcome *outcome = &self->outcome;
    for (uint32_t unit = 0; unit < hr_schedule_unit_count(self->schedule); unit++) {
        const unit_state *state = &self->units[unit];
        bool wanted = item_of(self, unit)->wanted;
        require(self,
                state->computed == wanted ||
                    self->given_up[hr_schedule_item_of(self->schedule, unit)],
                "every wanted unit is computed");
        require(self, !state->held && state->released == state->loaded,
                "nothing is left in memory");
        outcome->units++;
        outcome->loads += (size_t)state->loads;
        outcome->computes += state->computed;
        outcome->most_loads = HR_MAX(outcome->most_loads, (size_t)state->loads);
    }
    outcome->busy_share = self->busy_seconds / (self->now * self->model->ranks);
}

cluster_outcome simulate_cluster(const cluster_model *model)
{
    simulation self = {.model = model, .random = {model->seed}};
    plan_tiles(&self);
    hr_rank_limits *limits = HR_NEW(hr_rank_limits, (size_t)model->ranks);
    for (int i = 0; i < model->ranks; i++)
        limits[i] = (hr_rank_limits){(uint64_t)model->memory, DEPTH};
    self.schedule = hr_schedule_create(
        &(hr_schedule_spec){self.plan.items.items, self.plan.items.count,
                            self.plan.neighbours.items, limits, model->ranks, act, &self});
    self.units = HR_NEW(unit_state, hr_schedule_unit_count(self.schedule));
    self.given_up = HR_NEW(bool, self.plan.items.count);
    self.ranks = HR_NEW(rank_state, (size_t)model->ranks);
    hr_schedule_hand_out(self.schedule);
    while (!self.outcome.fault && end_next_task(&self)) {
    }
    sum_up(&self);
    hr_schedule_destroy(self.schedule);
    hr_plan_free(&self.plan);
    free(self.units);
    free(self.given_up);
    free(self.ranks);
    free(limits);
    return self.outcome;
}
