# Turns a folder of images into tensors for a model, and measures each channel's mean and deviation.
#
#   harrow run image-preprocess --input photos --output out
#
# Change a value with --set, as in --set preset=imagenet, or copy this file and fill in your own
# paths. `harrow steps preprocess` lists the options and the fields.

pipelines:
  images:               # results go to OUTPUT/images/shard-<id>.h5
    images:             # from --input: a file, a folder, a pattern or an @list
    steps:
      - preprocess:
          preset: auto  # rtdetr, detr, yolo or imagenet; auto is rtdetr, or follows `config`
      - stats           # OUTPUT/index.h5, /images/stats/tensor
