output: out
pipelines:
  plain: {lidar: tiles, steps: [features, stats], keep: [xyz, planarity]}
  small: {lidar: tiles/a.las, steps: [features], keep: [normal], dtype: float16, compression: deflate}
