# Disparity from two folders of images, which may hold a single pair.
#
#   harrow run stereo-frames --input scene/left --output scene-out
#   harrow run stereo-frames --input 'sequences/*/image_0' --set 'right={dir}/image_1' \
#       --set 'calibration={dir}/calib.txt' --set frame_rate=10 --output out
#
# Without a calibration the pairs must be rectified already, and there is no depth.

pipelines:
  stereo:               # results go to OUTPUT/stereo/<folder>.h5
    frames:             # from --input: a folder, or a pattern of folders
    right: "{dir}/right"
    steps:
      - stereo:
          max_disparity: 128   # at most 256
          fill: false          # true gives hidden and doubtful pixels their background's value
