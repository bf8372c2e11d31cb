/* Harrow's versions. CMake reads them from here. */
#ifndef HARROW_VERSION_H
#define HARROW_VERSION_H

#define HARROW_VERSION "0.1.0"

/* Layout of result files and of index.h5. */
#define HARROW_FORMAT_VERSION 1

/* The binary interface, and the N of libharrow.so.N. New functions and constants leave it alone. */
#define HARROW_ABI_VERSION 1

#endif
