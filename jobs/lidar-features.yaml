# Normals and shape features for every point of adjacent LiDAR tiles, with no seams between them.
#
#   harrow run lidar-features --input 'tiles/*.laz' --output out
#
# Change a value with --set, as in --set k=30, or copy this file and fill in your own paths.
# `harrow steps features` lists the options and the fields.

pipelines:
  tiles:                # results go to OUTPUT/tiles/<input>.h5
    lidar:              # from --input: a file, a folder, a pattern or an @list
    steps:
      - features:
          k: 20         # neighbours, the point itself among them
          radius: 10    # metres; none is taken from further away
    # export: [laz]     # the points again, with the features as extra bytes
