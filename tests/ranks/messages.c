/* Checks the world's messages and collectives between the ranks that started it. Its argument, if
 * any, is the length in MiB of the longest message. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "run/ranks/world.h"
#include "tests/ranks/require.h"

enum { MESSAGES = 600 }; /* from each rank to each */

/* Short ones follow long ones, which they must not overtake. */
static size_t length_of(int index, int from, int to, size_t longest)
{
    if (index == 3 && from == 1 && to == 0)
        return longest;
    return index % 100 == 7 ? 300000 : (size_t)index % 50;
}

static unsigned char byte_of(int index, int from, size_t at)
{
    return (unsigned char)((size_t)(index + 31 * from) + at % 251);
}

static void post(hr_world *world, int to, int index, size_t length)
{
    int rank = hr_world_place(world).rank;
    hr_bytes message = {hr_alloc(length, 1), length, length};
    for (size_t at = 0; at < length; at++)
        message.items[at] = byte_of(index, rank, at);
    hr_world_post(world, to, &message);
    REQUIRE(!message.items && message.count == 0);
}

static void check_order(hr_world *world, size_t longest)
{
    hr_place place = hr_world_place(world);
    for (int index = 0; index < MESSAGES; index++)
        for (int to = 0; to < place.size; to++)
            post(world, to, index, length_of(index, place.rank, to, longest));
    int *next = HR_NEW(int, (size_t)place.size);
    for (int left = MESSAGES * place.size; left > 0; hr_sleep(100e-6)) {
        int from;
        for (hr_bytes message; hr_world_receive(world, &from, &message); left--) {
            int index = next[from]++;
            REQUIRE(message.count == length_of(index, from, place.rank, longest));
            for (size_t at = 0; at < message.count; at++)
                REQUIRE(message.items[at] == byte_of(index, from, at));
            free(message.items);
        }
    }
    free(next);
}

static void check_collectives(hr_world *world)
{
    hr_place place = hr_world_place(world);
    hr_error error;
    REQUIRE(hr_world_agree(world, HR_OK, &error) == HR_OK);
    hr_error_set(&error, "from rank %d", place.rank);
    hr_status mine = place.rank == 1 ? HR_OUTPUT_FAILED : HR_BAD_USAGE;
    REQUIRE(hr_world_agree(world, place.rank == 0 ? HR_OK : mine, &error) == HR_OUTPUT_FAILED);
    REQUIRE(hr_equal(error.text, "from rank 1"));

    hr_place *all = hr_world_gather(world, &place, sizeof place);
    int hosts = 0;
    int earlier_here = 0;
    for (int rank = 0; rank < place.size; rank++) {
        REQUIRE(all[rank].rank == rank);
        hosts += all[rank].host == rank;
        earlier_here += rank < place.rank && all[rank].host == place.host;
    }
    REQUIRE(earlier_here == place.local_rank);
    free(all);
    const char *transports = getenv("OMPI_MCA_btl");
    if (place.rank == 0)
        printf("%d ranks on %d host%s, btl=%s\n", place.size, hosts, hr_plural((size_t)hosts),
               transports ? transports : "");
}

int main(int argc, char **argv)
{
    REQUIRE(getenv("PATH"));
    hr_world *world;
    hr_error error;
    REQUIRE(hr_world_was_launched() && hr_world_open(&world, &error) == HR_OK);
    check_order(world, (argc > 1 ? strtoull(argv[1], NULL, 10) : 3) << 20);
    check_collectives(world);
    /* Nobody receives these. */
    for (int to = 0; to < hr_world_place(world).size; to++)
        post(world, to, 0, 1 << 20);
    hr_world_close(world);
    return 0;
}
