/* Images are stored many to a result file, their shard. An image stays in the shard that it was
 * first given. When one changes, its shard is written anew with the other rows copied, and takes
 * the old one's place in one step, so no image is ever in two shards or there twice. */
#pragma once

#include "run/coordinator/coordinator.h"

/* survey.c: reads the shards that the ledger cannot vouch for, and adds records for their images.
 */
void hr_survey_shards(hr_coordinator *self, hr_section *section);

/* Makes the next round drop the rows of vanished images, and returns their number. */
size_t hr_prune_shards(hr_section *section);

/* round.c: brings every shard up to date, and returns whether none is left to do. */
bool hr_run_shards(hr_coordinator *self);
