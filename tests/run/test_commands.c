/* What all commands have in common. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/run/runs.h"

static void a_command_is_explained_or_suggested(void **state)
{
    (void)state;
    assert_exits(0, "harrow help status");
    assert_contains(said, "usage: harrow status");
    assert_exits(2, "harrow stauts");
    assert_contains(said, "did you mean 'status'?");
}

static void output_that_is_lost_is_a_failure(void **state)
{
    (void)state;
    assert_exits(1, "harrow steps --markdown >/dev/full");
    assert_contains(said, "cannot write to standard output");
    assert_exits(1, "harrow --version >/dev/full");
}

static void commands_agree_on_a_path_through_a_link(void **state)
{
    (void)state;
    assert_exits(0, "mkdir -p far/inner && ln -s far/inner link && "
                    "harrow sample link/../town --grid 1x1 --tile-size 10 && "
                    "harrow run link/../town/job.yaml --output link/../out && "
                    "harrow status link/../out && harrow verify link/../out && "
                    "test -f far/out/index.h5 && test ! -e out && test ! -e town");
}

/* Signal 0 does nothing, so the trap only slows each opening of a tile. */
static void a_terminal_gets_a_bar_that_never_wraps(void **state)
{
    (void)state;
    write_grid(4, 1);
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    assert_exits(0,
                 TRAPPED "TRAP_FILE='*.las' TRAP_DOES=0 " FEATURES
                         "out --threads 1 --set halo=false 2>%s",
                 ptsname(terminal));
    char shown[1 << 16] = "";
    size_t size = 0;
    for (ssize_t got; (got = read(terminal, shown + size, sizeof shown - 1 - size)) > 0;)
        size += (size_t)got;
    close(terminal);
    assert_contains(shown, "\r\033[K\033[?7l[#####");
    assert_contains(shown, " points/s, ");
    assert_contains(shown, " left\033[?7h\r\033[K");
    assert_contains(shown, "\033[Kharrow: 4 done");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_command_is_explained_or_suggested),
        scratch_test(output_that_is_lost_is_a_failure),
        scratch_test(commands_agree_on_a_path_through_a_link),
        scratch_test(a_terminal_gets_a_bar_that_never_wraps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
