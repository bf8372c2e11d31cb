output: out
pipelines:
  images: {images: pictures, shard: 2, steps: [preprocess: {size: [4, 4]}, stats]}
  clip: {frames: pictures, steps: [motion, events: {of: motion, above: 1}]}
  tracks: {csv: tracks, steps: [distance: {from: a, to: [0, 0]}, normalize: {of: distance}]}
