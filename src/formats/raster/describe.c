/* Where a raster lies, and which files it is made of. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/raster/library.h"

enum { DEEPEST_VRT = 8, LONGEST_PRJ = 1 << 16 };

static const hr_box everywhere = {{-INFINITY, -INFINITY}, {INFINITY, INFINITY}};

/* A file that is being looked into. Only the outermost VRT's rectangles are in our pixels. */
typedef struct {
    const char *path;
    hr_box pixels;
    int depth;
} member;

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);
    return length >= strlen(end) && strcasecmp(text + length - strlen(end), end) == 0;
}

/* Takes the path. A VRT names its sources once for each band. */
static bool add_part(hr_raster_header *header, char *path, hr_box pixels)
{
    for (size_t i = 0; i < header->parts.count; i++) {
        const hr_raster_part *part = &header->parts.items[i];
        if (hr_box_within(pixels, part->pixels) && hr_equal(part->path, path)) {
            free(path);
            return false;
        }
    }
    HR_PUSH(header->parts, (hr_raster_part){path, pixels});
    return true;
}

static void add_sidecars(hr_raster_header *header, member file)
{
    static const char *const suffixes[] = {".aux.xml", ".msk"};
    for (size_t i = 0; i < HR_COUNT_OF(suffixes); i++) {
        char *path = hr_format("%s%s", file.path, suffixes[i]);
        if (access(path, F_OK) == 0)
            add_part(header, path, file.pixels);
        else
            free(path);
    }
}

static void add_listed_files(hr_raster_header *header, GDALDatasetH dataset, member file)
{
    char **paths = hr_gdal.GDALGetFileList(dataset);
    for (char **path = paths; path && *path; path++)
        if (!ends_with(*path, ".ovr"))
            add_part(header, hr_copy(*path), file.pixels);
    hr_gdal.CSLDestroy(paths);
}

static double number_in(const CPLXMLNode *node, const char *name)
{
    return strtod(hr_gdal.CPLGetXMLValue(node, name, "nan"), NULL);
}

static hr_box place_of(const CPLXMLNode *source, member vrt)
{
    double left = number_in(source, "DstRect.xOff"), top = number_in(source, "DstRect.yOff");
    hr_box box = {
        {left, top},
        {left + number_in(source, "DstRect.xSize"), top + number_in(source, "DstRect.ySize")}};
    return vrt.depth > 0 || hr_box_is_empty(box) ? vrt.pixels : box;
}

static hr_status add_sources(hr_raster_header *header, member vrt, hr_error *error);

/* A source that is missing or broken is still a part, and fails only the tiles that need it. */
static hr_status add_source(hr_raster_header *header, const CPLXMLNode *source,
                            const CPLXMLNode *name, member vrt, hr_error *error)
{
    const char *spelled = hr_gdal.CPLGetXMLValue(name, "", "");
    if (hr_gdal_check_local(spelled, error) != HR_OK) {
        hr_error_prefix(error, "its source %.200s", spelled);
        return HR_BAD_INPUT;
    }
    char *folder = number_in(name, "relativeToVRT") > 0 ? hr_path_folder(vrt.path) : hr_copy(".");
    char *joined = *spelled == '/' ? hr_copy(spelled) : hr_format("%s/%s", folder, spelled);
    char *path = hr_path_absolute(NULL, joined);
    free(joined);
    free(folder);
    member file = {path, place_of(source, vrt), vrt.depth + 1};
    if (!add_part(header, path, file.pixels))
        return HR_OK;
    add_sidecars(header, file);
    if (ends_with(path, ".vrt"))
        return access(path, F_OK) == 0 ? add_sources(header, file, error) : HR_OK;
    /* Only a warped VRT goes by its source's own world file. */
    GDALDatasetH dataset;
    if (hr_equal(name->pszValue, "SourceDataset") && hr_gdal_open(path, &dataset, error) == HR_OK) {
        add_listed_files(header, dataset, file);
        hr_gdal.GDALClose(dataset);
    }
    return HR_OK;
}

static hr_status search_element(hr_raster_header *header, const CPLXMLNode *element, member vrt,
                                hr_error *error)
{
    for (const CPLXMLNode *child = element->psChild; child; child = child->psNext) {
        if (child->eType != CXT_Element || hr_equal(child->pszValue, "Overview"))
            continue;
        bool is_name = strcasecmp(child->pszValue, "SourceFilename") == 0 ||
                       strcasecmp(child->pszValue, "SourceDataset") == 0;
        HR_TRY(is_name ? add_source(header, element, child, vrt, error)
                       : search_element(header, child, vrt, error));
    }
    return HR_OK;
}

static hr_status add_sources(hr_raster_header *header, member vrt, hr_error *error)
{
    if (vrt.depth > DEEPEST_VRT)
        return HR_FAIL(error, HR_BAD_INPUT, "its VRTs are nested over %d deep", DEEPEST_VRT);
    CPLXMLNode *document = hr_gdal.CPLParseXMLFile(vrt.path);
    hr_status status = HR_OK;
    for (const CPLXMLNode *node = document; node && status == HR_OK; node = node->psNext)
        status = search_element(header, node, vrt, error);
    hr_gdal.CPLDestroyXMLNode(document);
    return status;
}

/* A world file often comes with a .prj, which GDAL does not look for. */
static char *read_prj(const char *path, hr_raster_header *header)
{
    const char *dot = strrchr(strrchr(path, '/'), '.');
    char *name = hr_format("%.*s.prj", (int)(dot ? (size_t)(dot - path) : strlen(path)), path);
    FILE *file = fopen(name, "re");
    if (!file) {
        free(name);
        return hr_copy("");
    }
    char *text = HR_NEW(char, LONGEST_PRJ + 1);
    (void)!fread(text, 1, LONGEST_PRJ, file);
    fclose(file);
    add_part(header, name, everywhere);
    char *wkt = hr_copy(text + strcspn(text, "BCGLP")); /* past any byte order mark */
    free(text);
    return wkt;
}

static hr_status describe_dataset(const char *path, GDALDatasetH dataset, hr_raster_header *header,
                                  hr_error *error)
{
    const double *to_map = header->geotransform;
    header->width = hr_gdal.GDALGetRasterXSize(dataset);
    header->height = hr_gdal.GDALGetRasterYSize(dataset);
    header->is_placed = hr_gdal.GDALGetGeoTransform(dataset, header->geotransform) == CE_None &&
                        isnormal(to_map[1] * to_map[5] - to_map[2] * to_map[4]) &&
                        isfinite(to_map[0] + to_map[3]);
    header->has_fourth_band = hr_gdal.GDALGetRasterCount(dataset) >= 4 &&
                              hr_gdal.GDALGetRasterColorInterpretation(
                                  hr_gdal.GDALGetRasterBand(dataset, 4)) != GCI_AlphaBand;
    member file = {path, everywhere, 0};
    add_part(header, hr_copy(path), everywhere);
    const char *crs = hr_gdal.GDALGetProjectionRef(dataset);
    header->crs = crs && *crs ? hr_copy(crs) : read_prj(path, header);
    if (hr_equal(hr_gdal.GDALGetDriverShortName(hr_gdal.GDALGetDatasetDriver(dataset)), "VRT"))
        return add_sources(header, file, error);
    add_listed_files(header, dataset, file);
    return HR_OK;
}

hr_status hr_raster_describe(const char *path, hr_raster_header *header, hr_error *error)
{
    GDALDatasetH dataset;
    *header = (hr_raster_header){0};
    HR_TRY(hr_gdal_open(path, &dataset, error));
    hr_status status = describe_dataset(path, dataset, header, error);
    hr_gdal.GDALClose(dataset);
    return status;
}

void hr_raster_header_free(hr_raster_header *header)
{
    for (size_t i = 0; i < header->parts.count; i++)
        free(header->parts.items[i].path);
    free(header->parts.items);
    free(header->crs);
}
