# CLIP features at the rate that Lighthouse and Moment-DETR take: one frame, and so one row, for each 2 s.
#   reelpack build --config configs/lighthouse.yaml --videos DIR --captions queries.jsonl --out DIR
#   reelpack export DIR --format lighthouse --out DIR
model: clip
fps: 0.5
# Their loaders normalise the rows themselves.
l2_normalize: 0
