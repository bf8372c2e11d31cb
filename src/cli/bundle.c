#include "cli/bundle.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

/* The folder above bin/, or NULL outside a bundle. */
static char *bundle_root(void)
{
    char *program = hr_program_path();
    char *root = hr_path_absolute(program, "../..");
    char *contents = hr_path_absolute(root, "share/harrow/bundled-packages.txt");
    if (access(contents, F_OK) != 0) {
        free(root);
        root = NULL;
    }
    free(contents);
    free(program);
    return root;
}

void hr_enter_bundle(void)
{
    static const char *const folders[][2] = {
        {"OPAL_PREFIX", "."},
        {"PMIX_PREFIX", "."},
        {"PROJ_DATA", "share/proj"},
        {"GDAL_DATA", "share/gdal"},
        {"GDAL_DRIVER_PATH", "lib/gdalplugins"},
    };
    char *root = bundle_root();
    for (size_t i = 0; root && i < HR_COUNT_OF(folders); i++) {
        char *folder = hr_path_absolute(root, folders[i][1]);
        setenv(folders[i][0], folder, 1);
        free(folder);
    }
    if (root)
        setenv("RDMAV_DRIVERS", "mlx5:efa", 0);
    free(root);
}

char *hr_mpirun_path(void)
{
    char *root = bundle_root();
    char *path = root ? hr_path_absolute(root, "bin/mpirun") : hr_copy(HARROW_MPIRUN);
    free(root);
    return path;
}
