/* CUDA's large libraries are loaded on first use, so that Harrow starts at once and runs where they
 * are not installed. In the simulated build a library's functions are the program's own stand-ins:
 * define them extern "C" under their real names. */
#pragma once

#include "kernels/device/launch.cuh"

#include <initializer_list>

struct hr_symbol {
    const char *name;
    void *pointer; /* the address of a function pointer to fill in */
};

/* For a struct of pointers declared as `decltype(&::function) function;`. */
#define HR_SYMBOL(table, function) (hr_symbol{#function, (void *)&(table).function})

/* Looks for `file`, such as "libnccl.so.2", where the system does and then in the toolkit that
 * Harrow was built with. It stays loaded. Failure is HR_BAD_USAGE. */
hr_status hr_load_library(const char *file, std::initializer_list<hr_symbol> symbols,
                          hr_error *error);
