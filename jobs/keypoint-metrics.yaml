# Movement metrics from tracked body parts: a distance and an angle, the distance as a percentage of
# each animal's range and weighted by the angle, its sudden changes, and its rolling RMS.
#
#   harrow run keypoint-metrics --input tracks --output out \
#       --set distance.from=nose --set distance.to=tail_base \
#       --set angle.at=center --set angle.from=nose --set angle.to=tail_base
#
# Add --set frame_rate=30 for times, and --set export=csv for spreadsheets. docs/keypoints.md has
# the rest.

pipelines:
  keypoints:            # results go to OUTPUT/keypoints/<input>.h5
    csv:                # from --input: a file, a folder, a pattern or an @list
    min_likelihood: 0.6 # less certain points count as missing
    steps:
      - distance: {from: nose, to: tail_base}
      - angle: {at: center, from: nose, to: tail_base}
      - normalize: {of: distance, group: folder}    # a folder holds one animal's recordings
      - multiplier: {of: angle, center: 90}
      - product: {of: [normalize, multiplier]}
      - acceleration: {of: product, threshold: 20}
      - rms: {of: product, window: 31}
