/* Loading GDAL, and taking from it every way to a network. A VRT can name any source, so checking
 * the paths that we are given would not be enough. */
#include "formats/raster/library.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

enum { LEAST_CACHE_BYTES = 16 << 20 };

hr_gdal_functions hr_gdal;

static struct {
    hr_status status;
    hr_error error;
    char **prefixes; /* GDAL goes on pointing at them */
    GDALDriverH geopackage;
    pthread_mutex_t lock;
    int64_t cache_bytes;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .cache_bytes = LEAST_CACHE_BYTES};

static void ignore_message(CPLErr level, CPLErrorNum number, const char *message)
{
    (void)level, (void)number, (void)message;
}

static bool reads_local_images(const char *driver)
{
    static const char *const drivers[] = {
        "GTiff",    "VRT", "JPEG", "JP2OpenJPEG", "JP2KAK", "JP2ECW", "ECW",  "MrSID",
        "JP2MrSID", "PNG", "WEBP", "BMP",         "GIF",    "HFA",    "ENVI", "EHdr"};
    for (size_t i = 0; i < HR_COUNT_OF(drivers); i++)
        if (hr_equal(driver, drivers[i]))
            return true;
    return false;
}

static void register_drivers(void)
{
    hr_gdal.GDALAllRegister();
    for (int i = hr_gdal.GDALGetDriverCount() - 1; i >= 0; i--) {
        GDALDriverH driver = hr_gdal.GDALGetDriver(i);
        if (reads_local_images(hr_gdal.GDALGetDriverShortName(driver)))
            continue;
        hr_gdal.GDALDeregisterDriver(driver);
        if (hr_equal(hr_gdal.GDALGetDriverShortName(driver), "GPKG"))
            shared.geopackage = driver;
        else
            hr_gdal.GDALDestroyDriver(driver);
    }
}

GDALDriverH hr_gdal_geopackage_driver(void)
{
    return shared.geopackage;
}

static void *open_nothing(void *context, const char *path, const char *access)
{
    (void)context, (void)path, (void)access;
    errno = EACCES;
    return NULL;
}

static CPLHTTPResult *fetch_nothing(const char *url, CSLConstList options,
                                    GDALProgressFunc progress, void *progress_context,
                                    CPLHTTPFetchWriteFunc write, void *write_context, void *context)
{
    (void)url, (void)options, (void)progress, (void)progress_context;
    (void)write, (void)write_context, (void)context;
    CPLHTTPResult *result = hr_gdal.CPLCalloc(1, sizeof *result);
    result->nStatus = 1;
    return result;
}

static void close_network(void)
{
    VSIFilesystemPluginCallbacksStruct *nothing = hr_gdal.VSIAllocFilesystemPluginCallbacksStruct();
    nothing->open = open_nothing;
    shared.prefixes = hr_gdal.VSIGetFileSystemsPrefixes();
    for (char **prefix = shared.prefixes; *prefix; prefix++)
        if (!hr_equal(*prefix, "/vsimem/") && !hr_equal(*prefix, "/vsisubfile/"))
            hr_gdal.VSIInstallPluginHandler(*prefix, nothing);
    hr_gdal.VSIInstallPluginHandler("/vsicurl?", nothing); /* which the list leaves out */
    hr_gdal.VSIFreeFilesystemPluginCallbacksStruct(nothing);
    hr_gdal.CPLHTTPSetFetchCallback(fetch_nothing, NULL);
    hr_gdal.OSRSetPROJEnableNetwork(false);
}

static void load(void)
{
    shared.status =
        hr_load_library(HARROW_GDAL_LIBRARY, (const char *const[]){HR_GDAL(HR_NAME_OF) NULL},
                        &hr_gdal, &shared.error);
    if (shared.status != HR_OK) {
        hr_error_prefix(&shared.error,
                        "GeoPackages and rasters need GDAL's library; install it, or "
                        "add its folder to LD_LIBRARY_PATH");
        return;
    }
    hr_gdal.CPLSetErrorHandler(ignore_message);
    hr_gdal.CPLSetConfigOption("GDAL_VRT_ENABLE_PYTHON", "NO");
    hr_gdal.CPLSetConfigOption("GDAL_NUM_THREADS", "1");
    /* Else each of thousands of tiles would list their folder. */
    hr_gdal.CPLSetConfigOption("GDAL_DISABLE_READDIR_ON_OPEN", "TRUE");
    register_drivers();
    close_network();
    hr_gdal_reserve_cache(0);
}

hr_status hr_raster_load(hr_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (shared.status != HR_OK)
        *error = shared.error;
    return shared.status;
}

void hr_gdal_reserve_cache(int64_t bytes)
{
    pthread_mutex_lock(&shared.lock);
    shared.cache_bytes += bytes;
    if (!hr_gdal.CPLGetConfigOption("GDAL_CACHEMAX", NULL))
        hr_gdal.GDALSetCacheMax64(shared.cache_bytes);
    pthread_mutex_unlock(&shared.lock);
}

bool hr_gdal_has_failed(void)
{
    return hr_gdal.CPLGetLastErrorType() >= CE_Failure;
}

hr_status hr_gdal_failed(hr_status status, const char *action, hr_error *error)
{
    const char *cause = hr_gdal.CPLGetLastErrorMsg();
    return HR_FAIL(error, status, "cannot %s: %.*s", action,
                   *cause ? (int)strcspn(cause, "\n") : 99, *cause ? cause : "GDAL gives no cause");
}

hr_status hr_gdal_check_local(const char *path, hr_error *error)
{
    if (strncmp(path, "/vsi", strlen("/vsi")) == 0 || strstr(path, ":/"))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "only local files are read, and no URL or archive; download or unpack it");
    return HR_OK;
}

hr_status hr_gdal_open(const char *path, GDALDatasetH *dataset, hr_error *error)
{
    struct stat info;
    *dataset = NULL;
    if (stat(path, &info) != 0) {
        hr_error_set(error, "cannot open it: %s", strerror(errno));
        HR_TRY(hr_gdal_check_local(path, error));
        return HR_BAD_INPUT;
    }
    if (!S_ISREG(info.st_mode))
        return HR_FAIL(error, HR_BAD_INPUT, "it is not a regular file");
    hr_gdal.CPLErrorReset();
    *dataset = hr_gdal.GDALOpenEx(path, GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR, NULL, NULL, NULL);
    if (!*dataset)
        return hr_gdal_failed(HR_BAD_INPUT, "read it as an image", error);
    if (hr_gdal.GDALGetRasterCount(*dataset) > 0)
        return HR_OK;
    hr_gdal.GDALClose(*dataset);
    *dataset = NULL;
    return HR_FAIL(error, HR_BAD_INPUT, "it has no bands");
}
