# Noise, ground, heights and ASPRS classes with a confidence, for adjacent LiDAR tiles, with no
# seams between them.
#
#   harrow run lidar-classify --input 'tiles/*.laz' --output out
#
# Change a value with --set, as in --set 'preserve=[9, 17]', or copy this file and fill in your own
# paths. `harrow steps classify` lists the options and the fields.

pipelines:
  tiles:                          # results go to OUTPUT/tiles/<input>.h5
    lidar:                        # from --input: a file, a folder, a pattern or an @list
    steps:
      - denoise:
          std_ratio: 5            # strays only; 3 also takes sparse walls and twigs
      - ground
      - classify:
          medium_vegetation: 0.5  # metres above the ground where class 4 starts
          high_vegetation: 1.5    # and class 5
    # export: [laz, geotiff]      # classified points; terrain, surface and canopy height
