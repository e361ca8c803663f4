package hint

// AVIF is for a dataset with .avif files, the only extension of ours that the datasets
// library does not know.
const AVIF = "`datasets.load_dataset` skips `.avif` files in folders without a word, and opens those in tars only if Pillow reads AVIF; " +
	"`export` with `--encode_format jpg --skip_reencode` makes a copy that it loads whole"
