/* Spares ranks that are all on one host from setting up for networks they will not use. */
#pragma once

/* Call before MPI_Init. Keeps Open MPI to shared memory, unless the user or the site has chosen its
 * transports. */
void hr_prefer_shared_memory(void);
