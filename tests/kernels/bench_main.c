/* `harrow bench` for a host that has neither MPI nor HDF5. */
#include <stdio.h>

#include "kernels/bench/bench.h"

int main(int argc, char **argv)
{
    hr_error error;
    hr_status status = hr_bench(argc, argv, &error);
    if (status == HR_OK)
        return 0;
    fprintf(stderr, "%s\n%s", error.text, status == HR_BAD_USAGE ? hr_bench_usage : "");
    return 1;
}
