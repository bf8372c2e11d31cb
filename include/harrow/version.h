/* The versions that a result file records. */
#ifndef HARROW_VERSION_H
#define HARROW_VERSION_H

#define HARROW_VERSION "0.1.0"

/* Layout of result files and of index.h5. */
#define HARROW_FORMAT_VERSION 1

#endif
