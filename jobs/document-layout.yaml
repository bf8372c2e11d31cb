# Titles, text, tables and figures on images of pages, as HDF5 tables and as COCO JSON.
#
#   python scripts/export_model.py docling-project/docling-layout-heron models/layout
#   harrow run document-layout --input pages --output out --set model=models/layout
#
# Any layout detector of a family that `detect` knows will do; docs/models.md has the details.

pipelines:
  pages:                # results go to OUTPUT/pages/shard-*.h5
    images:             # from --input: a file, a folder, a pattern or an @list
    steps:
      - detect:
          model:        # from --set model=PATH
          threshold: 0.3
          clip: true    # a region never leaves its page
          batch: 16
    export: [coco]      # to OUTPUT/exports/pages/
