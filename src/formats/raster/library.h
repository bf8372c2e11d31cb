/* GDAL's functions, which may be called once hr_raster_load has succeeded. For this folder only. */
#pragma once

#include <cpl_conv.h>
#include <cpl_http.h>
#include <cpl_minixml.h>
#include <gdal.h>
#include <ogr_api.h>
#include <ogr_srs_api.h>

#include "formats/raster/raster.h"
#include "formats/shared_library.h"

/* clang-format off */
#define HR_GDAL(X) \
    X(CPLCalloc) X(CPLDestroyXMLNode) X(CPLErrorReset) X(CPLGetConfigOption) X(CPLGetLastErrorMsg) \
    X(CPLGetLastErrorType) X(CPLGetXMLValue) X(CPLHTTPSetFetchCallback) \
    X(CPLParseXMLFile) X(CPLSetConfigOption) X(CPLSetErrorHandler) \
    X(CPLSetThreadLocalConfigOption) X(CSLDestroy) X(GDALAllRegister) X(GDALClose) X(GDALCreate) \
    X(GDALDatasetRasterIO) X(GDALDeregisterDriver) X(GDALDestroyDriver) X(GDALFlushRasterCache) \
    X(GDALGetBlockSize) X(GDALGetColorEntryAsRGB) X(GDALGetColorEntryCount) \
    X(GDALGetDataTypeName) X(GDALGetDatasetDriver) X(GDALGetDriver) X(GDALGetDriverByName) \
    X(GDALGetDriverCount) X(GDALGetDriverShortName) X(GDALGetFileList) X(GDALGetGeoTransform) \
    X(GDALGetMaskBand) X(GDALGetMaskFlags) X(GDALGetMetadataItem) X(GDALGetProjectionRef) \
    X(GDALGetRasterBand) X(GDALGetRasterColorInterpretation) X(GDALGetRasterColorTable) \
    X(GDALGetRasterCount) X(GDALGetRasterDataType) X(GDALGetRasterNoDataValue) \
    X(GDALGetRasterXSize) X(GDALGetRasterYSize) X(GDALOpenEx) X(GDALRasterIO) \
    X(GDALSetCacheMax64) X(GDALSetDescription) X(GDALSetGeoTransform) \
    X(GDALSetRasterNoDataValue) X(GDALSetRasterUnitType) X(GDALSetSpatialRef) X(OSRDemoteTo2D) \
    X(OSRDestroySpatialReference) X(OSRImportFromWkt) X(OSRNewSpatialReference) \
    X(OSRSetAxisMappingStrategy) X(OSRSetPROJEnableNetwork) \
    X(VSIAllocFilesystemPluginCallbacksStruct) X(VSIFreeFilesystemPluginCallbacksStruct) \
    X(VSIGetFileSystemsPrefixes) X(VSIInstallPluginHandler) \
    X(GDALDatasetCommitTransaction) X(GDALDatasetCreateLayer) X(GDALDatasetStartTransaction) \
    X(OGR_F_Create) X(OGR_F_Destroy) X(OGR_F_SetFieldDouble) X(OGR_F_SetFieldInteger64) \
    X(OGR_F_SetFieldString) X(OGR_F_SetGeometryDirectly) X(OGR_Fld_Create) X(OGR_Fld_Destroy) \
    X(OGR_G_CreateFromWkbEx) X(OGR_G_CreateFromWkt) X(OGR_L_CreateFeature) X(OGR_L_CreateField) \
    X(OGR_L_GetLayerDefn) X(OSRIsSame) X(OSRRelease)
/* clang-format on */

typedef struct {
    HR_GDAL(HR_POINTER_TO)
} hr_gdal_functions;

extern hr_gdal_functions hr_gdal;

/* It is not registered, so it writes files but no file is ever opened with it. May be NULL. */
GDALDriverH hr_gdal_geopackage_driver(void);

/* Whether GDAL has met an error on this thread since CPLErrorReset. */
bool hr_gdal_has_failed(void);

/* "cannot <action>: <GDAL's last message>". */
hr_status hr_gdal_failed(hr_status status, const char *action, hr_error *error);

/* Refuses URLs and GDAL's virtual file systems. */
hr_status hr_gdal_check_local(const char *path, hr_error *error);

/* The dataset has at least one band. It is NULL after a failure. */
hr_status hr_gdal_open(const char *path, GDALDatasetH *dataset, hr_error *error);

/* Grows GDAL's cache of blocks, or with a negative size shrinks it again. */
void hr_gdal_reserve_cache(int64_t bytes);
