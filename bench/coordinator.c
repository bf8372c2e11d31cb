/* What the coordinator holds for a national survey, without the files: records for a square grid of
 * tiles, their ledger, the plan and the schedule. The ledger is left in FOLDER for `harrow status`.
 * usage: bench_coordinator INPUTS FOLDER */
#include <stdlib.h>

#include "base/files.h"
#include "base/log.h"
#include "run/folder/lock.h"
#include "run/plan/plan.h"

static void add_grid(hr_section *section, size_t inputs)
{
    size_t side = (size_t)ceil(sqrt((double)inputs));
    section->root = hr_copy("/survey");
    section->relative_root = hr_copy("..");
    for (size_t i = 0; i < inputs; i++) {
        size_t column = i / side, row = i % side;
        double x = 1000 * (double)column, y = 1000 * (double)row;
        char name[96];
        snprintf(name, sizeof name, "LHD_FXX_%04zu_%04zu_PTS_LAMB93.copc.laz", column, row);
        HR_PUSH(section->records,
                (hr_record){.name = hr_section_keep_name(section, name),
                            .facts.probe = {.rows = 1000000, .box = {{x, y}, {x + 1000, y + 1000}}},
                            .selected = true});
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: bench_coordinator INPUTS FOLDER\n", stderr);
        return 2;
    }
    char *output = hr_path_absolute(NULL, argv[2]);
    hr_ledger ledger = {0};
    hr_section *section = hr_ledger_section(&ledger, "tiles");
    add_grid(section, strtoul(argv[1], NULL, 10));

    hr_error error;
    hr_lock *lock = NULL;
    hr_plan plan = {0};
    hr_pipeline pipeline = {.recipe = "", .reach = 10, .halo = 10};
    hr_plan_request request = {.ledger = &ledger, .section = section, .pipeline = &pipeline};
    bool planned = hr_lock_take(output, &lock, &error) == HR_OK &&
                   hr_ledger_write_snapshot(&ledger, output, &error) == HR_OK &&
                   hr_plan_add(&plan, &request, &error) == HR_OK;
    if (planned)
        hr_schedule_destroy(
            hr_schedule_create(&(hr_schedule_spec){.items = plan.items.items,
                                                   .item_count = plan.items.count,
                                                   .neighbours = plan.neighbours.items,
                                                   .ranks = &(hr_rank_limits){0},
                                                   .rank_count = 1}));
    else
        hr_log_error("%s", error.text);
    hr_plan_free(&plan);
    hr_ledger_free(&ledger);
    hr_lock_release(lock);
    free(output);
    return !planned;
}
