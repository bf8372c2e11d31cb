# Disparity from a stereo camera's two videos, and depth in metres from its calibration.
#
#   harrow run stereo-depth --input 'drives/*/left.mp4' --set 'calibration={dir}/calib.txt' --output out
#
# Each left.mp4 has right.mp4 beside it; for other names use, say, --set 'right={dir}/right/{name}'.
# Without a calibration the pairs must be rectified already, and there is no depth. The job
# stereo-frames does the same for folders of images.
#
# The fields take 9 bytes a pixel. --set keep=index,time,depth --set dtype=float16 stores 2.
#
# On ROS 2 bags: --set bag=runs --set topic=/left/image_raw --set right_topic=/right/image_raw.

pipelines:
  stereo:               # results go to OUTPUT/stereo/<input>.h5
    video:              # from --input: a file, a folder, a pattern or an @list
    right: "{dir}/right.mp4"
    steps:
      - stereo:
          max_disparity: 128   # at most 256; the nearest depth is focal length × baseline ÷ this
          fill: false          # true gives hidden and doubtful pixels their background's value
