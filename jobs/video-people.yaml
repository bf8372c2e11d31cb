# Who is in a video, and when: a track for each person, and the spans in which anyone is there.
#
#   harrow run video-people --input 'cameras/*.mp4' --output out --set model=yolo11n.onnx
#
# /tracks has each person's start and end, /detections their boxes, and /events the spans.
# docs/models.md shows how to get a model.

pipelines:
  people:               # results go to OUTPUT/people/<input>.h5
    video:              # from --input: a file, a folder, a pattern or an @list
    fps: 10             # at most; --set fps=all looks at every frame
    steps:
      - detect:
          model:        # from --set model=PATH
          classes: [person]
      - track
      - events: {of: count, above: 0.5, smooth: 0.5, merge_gap: 1, name: people}
    export: [mot, csv]  # to OUTPUT/exports/people/; mot_smooth has steadier boxes
