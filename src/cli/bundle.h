/* A program that scripts/bundle packed uses the MPI and the data that were packed with it. */
#pragma once

/* In a bundle, tells the libraries where it now lies. Call it first thing. */
void hr_enter_bundle(void);

/* The bundle's mpirun, or else that of the MPI we were built with, for the caller to free. */
char *hr_mpirun_path(void);
