# The objects in every image of a folder, as HDF5 tables and as COCO JSON.
#
#   harrow run object-detection --input photos --output out --set model=yolo11n.onnx
#
# The model is a YOLO, an RT-DETR or a DETR: an .onnx file, or a Hugging Face folder that has one.
# docs/models.md shows how to get one, and `harrow steps detect` lists the options.

pipelines:
  objects:              # results go to OUTPUT/objects/shard-*.h5
    images:             # from --input: a file, a folder, a pattern or an @list
    steps:
      - detect:
          model:        # from --set model=PATH
          batch: 16     # --set threshold=0.5 and --set classes=person,car narrow what is kept
    export: [coco]      # to OUTPUT/exports/objects/
