# VideoCLIP's data as MMPT makes it, faults included, for reproducing the paper:
#   reelpack build --config configs/videoclip.yaml --videos DIR --captions raw_caption.json --out DIR
method: mmpt
seed: 0
truncate: true
# The FFmpeg of 2021 scaled this way when no scaler was named.
scaler: bilinear
