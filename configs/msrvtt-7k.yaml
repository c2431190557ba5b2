# MSR-VTT's 7k training list and its full test of 2,990 videos:
#   reelpack downstream --config configs/msrvtt-7k.yaml --videos DIR
#   reelpack eval --config configs/msrvtt-7k.yaml

# The folder with MSRVTT_train.7k.csv, MSRVTT_test.full.csv and MSRVTT_data.json.
annotations: data/msrvtt
set: [msrvtt-7k, msrvtt-full]
out: data

# For `eval`.
features: data/feat/feat_vtt_s3d
test: msrvtt-full
