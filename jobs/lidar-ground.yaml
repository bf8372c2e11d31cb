# Ground points, heights above the ground and a terrain raster for adjacent LiDAR tiles, with no
# seams between them.
#
#   harrow run lidar-ground --input 'tiles/*.laz' --output out
#
# Change a value with --set, as in --set method=cloth, or copy this file and fill in your own paths.
# `harrow steps ground` lists the options and the fields.

pipelines:
  tiles:                # results go to OUTPUT/tiles/<input>.h5
    lidar:              # from --input: a file, a folder, a pattern or an @list
    steps:
      - ground:
          # method: cloth  # smrf by default; source takes the input's own class 2
          cell: 1       # metres along a cell of /rasters/terrain
    # export: [laz, geotiff]  # ground as class 2; terrain, surface and canopy height
