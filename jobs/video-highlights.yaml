# Clips of a video's highlights: a loud moment, backed by motion and by a person leaving the
# picture, such as a dive.
#
#   harrow run video-highlights --input pool.mov --output out --set model=yolo11n.onnx
#
# /events scores each from 0 to 1, and --set min_score=0.6 keeps only the better ones. Changing an
# option of `events` does not run the model again. docs/models.md shows how to get one.

pipelines:
  highlights:           # results go to OUTPUT/highlights/<input>.h5
    video:              # from --input: a file, a folder, a pattern or an @list
    fps: 5
    steps:
      - detect:
          model:        # from --set model=PATH
          classes: [person]
      - motion
      - loudness
      - events:
          name: highlight
          of: loudness
          above: 10     # dB over the recording's median
          relative: true
          merge_gap: 1  # seconds
          high: [motion]
          falling: [count]
          within: 2     # seconds from the loud moment
          min_score: 0
    export: [clips, csv]    # to OUTPUT/exports/highlights/
