# The camera's pose in each frame, a sparse map, and the trajectory as a TUM file.
#
#   harrow run visual-slam --input 'drives/*/left.mp4' --output out
#
# Each folder holds left.mp4, right.mp4 and calib.txt. For one camera, add --set right=null; its
# poses are then up to scale.
#
# On ROS 2 bags: --set bag=runs --set topic=/left/image_raw --set right_topic=/right/image_raw.

pipelines:
  slam:                 # results go to OUTPUT/slam/<input>.h5
    video:              # from --input: a file, a folder, a pattern or an @list
    right: "{dir}/right.mp4"
    calibration: "{dir}/calib.txt"   # KITTI's, or ROS or OpenCV YAML
    steps:
      - slam:
          loops: true
    export: [tum]
