# YouCook2, with its official training and validation videos:
#   reelpack downstream --config configs/youcook2.yaml --videos DIR
#   reelpack eval --config configs/youcook2.yaml

# The folder with youcookii_annotations_trainval.json.
annotations: data/youcook
set: [youcook2-train, youcook2-val]
out: data

# For `eval`.
features: data/feat/feat_youcook_s3d
test: youcook2-val
