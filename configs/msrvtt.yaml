# MSR-VTT's 9k training list and JSFusion's test of 1,000 videos:
#   reelpack downstream --config configs/msrvtt.yaml --videos DIR
#   reelpack eval --config configs/msrvtt.yaml

# The folder with MSRVTT_train.9k.csv, MSRVTT_JSFUSION_test.csv and MSRVTT_data.json.
annotations: data/msrvtt
set: [msrvtt-9k, msrvtt-jsfusion]
out: data

# For `eval`.
features: data/feat/feat_vtt_s3d
test: msrvtt-jsfusion
