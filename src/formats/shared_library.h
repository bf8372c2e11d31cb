/* FFmpeg, GDAL and ONNX Runtime are loaded when a job first needs them: linking them would slow
 * every start, and tie the program to machines that have them. A user of this lists the functions
 * that it calls, and gets a struct of correctly typed pointers:
 *
 *     #define FUNCTIONS(X) X(GDALOpenEx) X(GDALClose)
 *     static struct { FUNCTIONS(HR_POINTER_TO) } gdal;
 *     hr_load_library(file, (const char *const[]){FUNCTIONS(HR_NAME_OF) NULL}, &gdal, error);
 */
#pragma once

#include "base/error.h"

#define HR_POINTER_TO(function) __typeof__(function) *(function);
#define HR_NAME_OF(function) #function,

/* Fills `pointers` in the order of `names`. `file` is a path, or a name that is looked for beside
 * the libraries that Harrow was linked to. It is never unloaded. Fails with HR_BAD_USAGE. */
hr_status hr_load_library(const char *file, const char *const *names, void *pointers,
                          hr_error *error);
