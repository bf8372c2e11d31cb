/* Preloaded, to show who tunes the allocator. */
#include <malloc.h>
#include <stdio.h>

int mallopt(int param, int val)
{
    printf("mallopt(%d, %d)\n", param, val);
    return 1;
}
