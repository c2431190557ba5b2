# A starting point, with the default values. Keys are the flags of `reelpack build`, and flags on the
# command line override them. Paths count from the folder in which the command runs.

# videos: [videos/part1, videos/part2]
# captions: raw_caption.json
# out: dataset

model: s3d
precision: auto
method: words
val_fraction: 0.01
shard_size: 4096
tokenizer: google-bert/bert-base-uncased
# exclude: [youcook/val_list.txt]
