# English speech, curated, with every threshold at its default. `off` switches a rule off.
#   reelpack build --config configs/curated.yaml --videos DIR --out DIR
curate: true
keep_language: [en]
drop_duplicates: true
mask_contacts: true
# block_list: blocked.txt
# licence: [cc-by]

limits:
  language_confidence: 0.65
  min_duration: 1
  min_side: 112
  max_black_share: 0.5
  max_still_share: 0.95
  max_music_share: 0.8
  min_coverage: 0.1
  min_words: 50
  max_words: 100000
  min_mean_word_length: 3
  max_mean_word_length: 10
  max_hash_share: 0.1
  max_ellipsis_share: 0.1
  min_alphabetic_share: 0.8
  # Switch this off for HowTo100M's caption.json and CSV files, which have had their stop words removed.
  min_stop_words: 2
  max_repeated_cues: 0.3
  max_repeated_cue_characters: 0.2
  max_top_2_gram: 0.2
  max_top_3_gram: 0.18
  max_top_4_gram: 0.16
  max_repeated_5_grams: 0.15
  max_repeated_6_grams: 0.14
  max_repeated_7_grams: 0.13
  max_repeated_8_grams: 0.12
  max_repeated_9_grams: 0.11
  max_repeated_10_grams: 0.1
