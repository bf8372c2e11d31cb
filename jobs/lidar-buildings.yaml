# Each building's footprint, heights, volume and closed mesh, from adjacent LiDAR tiles. A building
# that crosses tiles is whole, with one id and one row in OUTPUT/index.h5.
#
#   harrow run lidar-buildings --input 'tiles/*.laz' --output out
#   harrow export out --to gpkg --output gis       # or ply, or obj
#
# Change a value with --set, as in --set method=extrude, or copy this file and fill in your own
# paths. `harrow steps buildings` and `harrow steps mesh` list the options and the fields.

pipelines:
  tiles:                          # results go to OUTPUT/tiles/<input>.h5
    lidar:                        # from --input: a file, a folder, a pattern or an @list
    steps:
      - denoise:                  # for tiles that are classified already, drop these three steps
          std_ratio: 5
      - ground
      - classify
      - buildings:
          min_points: 100
          min_height: 2           # metres above the ground
      - mesh:
          method: poisson         # or extrude, for light blocks
          walls: scanned          # or plain, without balconies and skylights
    # export: [gpkg, ply]
