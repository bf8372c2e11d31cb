/* Where running code came from. */
#pragma once

/* The program or shared library that holds a function, with links resolved, for the caller to free.
 * NULL if there is no such file. */
char *hr_code_file(void (*function)(void));
