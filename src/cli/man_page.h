/* harrow(1), made from the commands' own help so that the two cannot differ. */
#pragma once

#include <stdio.h>

#include "cli/commands.h"

/* `commands` ends with NULL. */
void hr_write_man_page(FILE *stream, const hr_command *const *commands);
