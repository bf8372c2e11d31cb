/* Stands in for libFuzzer: runs a target once on each file named. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"
#include "tests/support/testing.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        size_t size;
        fprintf(stderr, "%s\n", argv[i]);
        char *data = read_file(argv[i], &size);
        LLVMFuzzerTestOneInput((const uint8_t *)data, size);
        free(data);
    }
    return 0;
}
