/* A shared library can have no .preinit_array, so libharrow must need nothing from this file. */
#include "run/ranks/startup.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "run/ranks/launcher.h"
#include "run/ranks/world.h"

#ifdef OPEN_MPI

/* MPI's tool interface sees the variables and all of Open MPI's parameter files. */
static bool is_unset(const char *parameter)
{
    int index;
    int capacity;
    MPI_T_cvar_handle handle;
    if (MPI_T_cvar_get_index(parameter, &index) != MPI_SUCCESS ||
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &capacity) != MPI_SUCCESS)
        return false;
    char *value = HR_NEW(char, (size_t)capacity + 1);
    bool unset = MPI_T_cvar_read(handle, value) == MPI_SUCCESS && value[0] == '\0';
    MPI_T_cvar_handle_free(&handle);
    free(value);
    return unset;
}

/* Asks in a child, because Open MPI 5's UCX layer crashes in an MPI_Init that follows the use of
 * the tool interface. */
static bool transports_are_unchosen(void)
{
    if (getenv("OMPI_MCA_pml") || getenv("OMPI_MCA_btl"))
        return false;
    pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO); /* MPI_Init repeats any complaint */
        int threading;
        bool unchosen = MPI_T_init_thread(MPI_THREAD_SINGLE, &threading) == MPI_SUCCESS &&
                        is_unset("pml") && is_unset("btl") && is_unset("mtl");
        _exit(unchosen ? 0 : 1);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void hr_prefer_shared_memory(void)
{
    if (transports_are_unchosen()) {
        setenv("OMPI_MCA_pml", "ob1", 0);
        setenv("OMPI_MCA_btl", OMPI_MAJOR_VERSION >= 5 ? "self,sm" : "self,vader", 0);
    }
}

#else

void hr_prefer_shared_memory(void)
{
}

#endif

hr_status hr_world_open(hr_world **world, hr_error *error)
{
    hr_launcher launcher = hr_find_launcher();
    pid_t mpirun = launcher.kind == HR_MPIRUN ? getppid() : 0;
    if (launcher.copies != 1) {
        if (launcher.one_host)
            hr_prefer_shared_memory();
        HR_TRY(hr_start_mpi(error));
    }
    *world = hr_world_create(launcher.copies != 1 ? HR_OWNING_MPI : HR_WITHOUT_MPI, mpirun);
    return HR_OK;
}

/* Where MPI is linked to UCX, merely loading it spins for a long time while UCX patches the C
 * library's memory functions, which only transfers between hosts need. A variable turns that off,
 * but it must be in place before main, and what setenv does so early is undone when the C library
 * starts. So it stands in PATH's place for as long as the libraries are initialising. */
static char no_memory_hooks[] = "UCX_MEM_EVENTS=no";
static char *displaced;

static void hide_path(int argc, char **argv, char **variables)
{
    (void)argc, (void)argv;
    environ = variables;
    hr_launcher launcher = hr_find_launcher();
    const char *pml = getenv("OMPI_MCA_pml");
    if (!launcher.one_host || getenv("UCX_MEM_EVENTS") || (pml && strstr(pml, "ucx")))
        return;
    for (; *variables && !displaced; variables++) {
        if (strncmp(*variables, "PATH=", 5) == 0) {
            displaced = *variables;
            *variables = no_memory_hooks;
        }
    }
}

__attribute__((section(".preinit_array"),
               used)) static void (*const before_libraries)(int, char **, char **) = hide_path;

__attribute__((constructor)) static void restore_path(void)
{
    for (char **variable = environ; *variable; variable++)
        if (*variable == no_memory_hooks)
            *variable = displaced;
}
