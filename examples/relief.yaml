# A job with the example's step. Paths are relative to this file, so it belongs beside the library.
plugins: [./librelief.so]
pipelines:
  tiles:
    lidar:
    steps:
      - relief: {radius: 3}
