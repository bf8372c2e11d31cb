/* Every pass over cells or points, for the CPU's loops and the device's kernels alike. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/ground/facets.h"
#include "kernels/ground/fill.h"
#include "kernels/ground/opening.h"
#include "kernels/ground/outliers.h"

/* Each pass with what it does for the cell `at`, which is (x, y) of `sheet`. */
#define HR_SHEET_PASSES(PASS)                                                                      \
    PASS(HR_PASS_UNPACK, hr_unpack_cell(sheet, x, y, at))                                          \
    PASS(HR_PASS_CHOOSE_LOWS, hr_choose_low(sheet, at))                                            \
    PASS(HR_PASS_DROP_STRAYS, hr_drop_stray(sheet, at))                                            \
    PASS(HR_PASS_REDUCE_SQUARES, hr_reduce_square(sheet, x, y, at))                                \
    PASS(HR_PASS_BRIDGE, hr_bridge_square(sheet, x, y))                                            \
    PASS(HR_PASS_SURFACE, hr_make_surface(sheet, x, y, at))                                        \
    PASS(HR_PASS_COPY, sheet->to[at] = sheet->from[at])                                            \
    PASS(HR_PASS_ERODE_SQUARE,                                                                     \
         sheet->to[at] = hr_least_around(sheet->from + at, sheet->width, true))                    \
    PASS(HR_PASS_ERODE_CROSS,                                                                      \
         sheet->to[at] = hr_least_around(sheet->from + at, sheet->width, false))                   \
    PASS(HR_PASS_NEGATE, hr_negate_eroded(sheet, at))                                              \
    PASS(HR_PASS_MARK_OBJECTS, hr_mark_object(sheet, at))                                          \
    PASS(HR_PASS_FIT, hr_fit_cell(sheet, at))                                                      \
    PASS(HR_PASS_PRUNE, hr_prune_cell(sheet, at))                                                  \
    PASS(HR_PASS_GROW, hr_grow_cell(sheet, at))                                                    \
    PASS(HR_PASS_FILL_LEVELS, sheet->levels[at] = hr_fill_level(sheet, x, y, at))                  \
    PASS(HR_PASS_FILL_FACETS, hr_fill_facet(sheet, at))

#define HR_NAME_PASS(name, work) name,
typedef enum { HR_SHEET_PASSES(HR_NAME_PASS) } hr_sheet_pass;

/* Part of a sheet, from its south-west corner: every `stride`-th cell each way. */
typedef struct {
    int x, y, columns, rows, stride;
} hr_sheet_region;

/* Keeps the lowest of the sheet's points in its keys. */
hr_status hr_sheet_bin(const hr_exec *exec, const hr_sheet *sheet, size_t points, hr_error *error);
hr_status hr_sheet_run(const hr_exec *exec, const hr_sheet *sheet, hr_sheet_pass pass,
                       hr_sheet_region region, hr_error *error);

HR_CUDA_ENTRY hr_status hr_sheet_bin_cuda(hr_stream *stream, const hr_sheet *sheet, size_t points,
                                          hr_error *error);
HR_CUDA_ENTRY hr_status hr_sheet_run_cuda(hr_stream *stream, const hr_sheet *sheet,
                                          hr_sheet_pass pass, hr_sheet_region region,
                                          hr_error *error);
