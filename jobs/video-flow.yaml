# Dense optical flow from each frame to the next, and its mean magnitude as a signal.
#
#   harrow run video-flow --input 'drives/*.mp4' --output out
#
# The field takes 4 bytes a pixel. --set keep=index,time,flow_magnitude stores the signal alone,
# and --set fps=5 gives the flow between frames a fifth of a second apart.

pipelines:
  flow:                 # results go to OUTPUT/flow/<input>.h5
    video:              # from --input: a file, a folder, a pattern or an @list
    steps:
      - flow:
          quality: medium   # or fast, or fine
    dtype: float16
