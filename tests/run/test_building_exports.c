/* Formats that take a pipeline of tiles whole, beside those that take each tile. */
#include "tests/run/runs.h"

#define RUN                                                                                        \
    "harrow run lidar-buildings --input town/tiles --output out "                                  \
    "--set 'steps=[buildings, {mesh: {method: extrude}}]' "
#define EXPORTS "out/exports/tiles/"
#define WHOLE EXPORTS "buildings.local.obj"
#define SAME_BUILDINGS "test \"$(grep -c '^o ' " WHOLE ")\" = \"$(ls " EXPORTS "*.ply | wc -l)\""

static void run_town(void)
{
    assert_exits(0, "harrow sample town --grid 2x1 --tile-size 45 --density 4");
    assert_exits(0, RUN "--set 'export=[ply, obj_local]'");
}

static void the_whole_follows_the_tiles(void **state)
{
    (void)state;
    run_town();
    assert_exits(0, SAME_BUILDINGS);
    assert_exits(0,
                 "harrow export out --to ply,obj_local --output later && diff -r later " EXPORTS);

    assert_exits(0, "touch -d 2001-01-01 " WHOLE " && " RUN "--set 'export=[ply, obj_local]'");
    assert_exits(0, "test later/buildings.local.obj -nt " WHOLE);
    assert_exits(0, "rm " WHOLE " && " RUN "--set 'export=[ply, obj_local]' --ranks 2");
    assert_exits(0, "diff -r later " EXPORTS);

    assert_exits(0, "rm town/tiles/500000_* && " RUN "--set 'export=[ply, obj_local]'");
    assert_exits(0, "ls " EXPORTS "500000_*.ply && rm " EXPORTS "500000_* && " SAME_BUILDINGS);

    assert_exits(0, RUN "--set 'export=[ply]'");
    assert_exits(0, "test ! -e " WHOLE " && ls " EXPORTS "*.ply");
}

static void a_damaged_result_costs_only_its_buildings(void **state)
{
    (void)state;
    run_town();
    assert_exits(0, "truncate -s 2000 out/tiles/500000_*.h5 && rm " EXPORTS "500000_*");
    assert_exits(1, "harrow export out --to obj_local --output " EXPORTS);
    assert_contains(said, "500000_5400000.laz.h5: cannot export it to obj_local");
    assert_exits(0, SAME_BUILDINGS);
}

static void meshes_are_needed(void **state)
{
    (void)state;
    assert_exits(0, "harrow sample town --grid 1x1 --tile-size 45 --density 4");
    assert_exits(2, RUN "--set 'steps=[buildings]' --set 'export=[obj]'");
    assert_contains(said, "mesh");
    assert_exits(0, RUN "--set 'steps=[buildings]'");
    assert_exits(2, "harrow export out --to ply --output meshes");
    assert_exits(0, "harrow export out --to csv --output tables");
    assert_exits(0, "grep -q POLYGON tables/500000_5400000.buildings.csv");
    assert_exits(1, "test -e tables/500000_5400000.building_points.csv");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_whole_follows_the_tiles),
        scratch_test(a_damaged_result_costs_only_its_buildings),
        scratch_test(meshes_are_needed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
