package main

import (
	"context"
	"math"
	"slices"
)

const program = "img2dataset-go"

type command struct {
	name, summary  string
	usage, example string   // without the program's name
	simpler        []string // examples that come before that one in the short help
	operands       int      // the most that it takes
	flags          []flag
	run            func(context.Context, *call) error
}

func commands() []command {
	plan := own("input", "PLAN", "the plan: a folder, or an s3:// or gs:// URL", "plan").withDefault("plan")
	dataset := own("output_folder", "DATASET", "the dataset; the default is the plan's --output_folder", "output")
	onDataset := configFlags(tunesRun, "url_list", "output_folder", "incremental_mode")
	return []command{
		{
			name: "download", summary: "Turn a list of URLs into a dataset: prepare and launch in one go",
			usage:    "download --url_list LIST --output_folder DATASET [flags]",
			example:  "download --url_list cc3m.tsv --caption_col caption --image_size 384 --output_folder cc3m",
			simpler:  []string{"download urls.txt --output_folder images"},
			operands: 1, run: download,
			flags: slices.Concat([]flag{configFlag(), rangeFlag()}, launchFlags(),
				alias(alias(configFlags(everyOption), "url_list", "input"), "output_folder", "output"), screenFlags()),
		},
		{
			name: "resume", summary: "Finish whatever was stopped on a dataset, with the options that it had",
			usage: "resume DATASET", example: "resume images", operands: 1, run: resume, flags: resumeFlags(),
		},
		{
			name: "estimate", summary: "Fetch a random sample, keep nothing, and tell what a download will come to",
			usage:    "estimate --url_list LIST [flags]",
			example:  "estimate --url_list laion-meta --url_col URL --where 'similarity > 0.3' --image_size 384",
			operands: 1, run: showEstimate, flags: estimateFlags(),
		},
		{
			name: "prepare", summary: "Cut a list into a plan: Arrow shards, and the options for workers",
			usage:    "prepare --input LIST --output PLAN [flags]",
			example:  "prepare --input laion-meta --url_col URL --caption_col TEXT --output plan",
			operands: 1, run: preparePlan,
			flags: slices.Concat([]flag{own("output", "PLAN", "the plan: a folder, or an s3:// or gs:// URL").withDefault("plan"), configFlag(), rangeFlag()},
				alias(configFlags(everyOption), "url_list", "input"), screenFlags()),
		},
		{
			name: "worker", summary: "Download some shards of a plan, on every core of this machine",
			usage:   "worker --input PLAN --range 0-100 --output DATASET [flags]",
			example: "worker --input plan --rank auto --output images",
			run:     runWorker,
			flags: slices.Concat([]flag{
				plan, dataset, rangeFlag(),
				own("rank", "N", "take the shards whose id leaves this when divided by --world_size; auto reads both from a Slurm array, srun or mpirun, and the rank from an indexed Kubernetes Job"),
				count("world_size", "the number of ranks"),
				// A launcher gives these.
				hidden("launch", "ID"), hidden("name", "TEXT"), hidden("workers", "N").withCheck(checkCount), hidden("cluster", ""),
				hidden("pass", "ID"), hidden("expect_version", "TEXT"), hidden("watch_stdin", ""),
			}, configFlags(func(o configOption) bool { return o.Worker || o.Name == "s3_endpoint" }, "url_list", "output_folder", "incremental_mode"), screenFlags()),
		},
		{
			name: "launch", summary: "Run workers on a plan, here or on a cluster, until every shard is done",
			usage:   "launch --input PLAN --output DATASET --distributor local|slurm|ssh|pyspark|ray [flags]",
			example: "launch --input plan --output images --distributor slurm --slurm_jobs 16 --slurm_cpus 32",
			run:     launch,
			flags: slices.Concat([]flag{plan, dataset, rangeFlag()}, launchFlags(),
				configFlags(func(o configOption) bool { return tunesRun(o) || o.Name == "incremental_mode" }, "url_list", "output_folder"), screenFlags()),
		},
		{
			name: "status", summary: "Show the shards done, running and missing, the speed and the causes of failure",
			usage: "status DATASET [--json]", example: "status images", operands: 1, run: showStatus,
			flags: append([]flag{jsonFlag()}, pick("s3_endpoint")...),
		},
		{
			name: "retry", summary: "Fetch again the failed rows that may now work",
			usage: "retry DATASET [flags]", example: "retry images --timeout 30", operands: 1, run: retry,
			flags: slices.Concat([]flag{
				own("causes", "LIST", "take the rows whose message contains one of these, such as 403,timed out; all takes every failed row"), rangeFlag(),
			}, launchFlags(), onDataset, screenFlags()),
		},
		{
			name: "verify", summary: "Check every shard's checksums, and that its files agree",
			usage: "verify DATASET [--repair]", example: "verify images --repair", operands: 1, run: verify,
			flags: slices.Concat([]flag{
				own("repair", "", "keep all that is sound in bad shards, and fetch again what is lost"),
				own("skip_moved", "", "do not count a shard as bad because its data was moved away"), rangeFlag(),
			}, onDataset, screenFlags()),
		},
		{
			name: "remove", summary: "Take samples out for good: by list or condition, placeholders, duplicates",
			usage: "remove DATASET [flags]", example: "remove images --hashes banned.txt --duplicates similar --dry_run",
			operands: 1, run: remove, flags: removeFlags(),
		},
		{
			name: "index", summary: "Write sizes.json for open_clip, and the card for Hugging Face",
			usage: "index DATASET [--json]", example: "index images", operands: 1, run: writeIndex,
			flags: append([]flag{jsonFlag()}, pick("s3_endpoint")...),
		},
		{
			name: "export", summary: "Make a dataset from the pictures in datasets, folders, tars or tables",
			usage:    "export SOURCE... --output_folder NEW [flags]",
			example:  "export cc3m cc12m --where 'original_width >= 256' --shuffle --image_size 128 --output_folder small",
			simpler:  []string{"export photos --image_size 512 --output_folder images"},
			operands: math.MaxInt, run: exportDatasets, flags: exportFlags(),
		},
		{
			name: "report", summary: "Write one HTML page of sample pictures, failures, speed and sizes",
			usage: "report DATASET [--output FILE] [--where CONDITION]", example: "report images --output report.html", operands: 1, run: writeReport,
			flags: append([]flag{
				own("output", "FILE", "where the page goes; - is standard output").withDefault("report.html"),
				count("samples", "pictures on the contact sheet"),
				own("where", "TEXT", "show the pictures that meet a condition on the metadata, as in 'original_width < 200'; of several, all"),
			}, pick("s3_endpoint")...),
		},
		{
			name: "resolver", summary: "Serve the caching DNS resolver to other programs",
			usage: "resolver --listen ADDRESS [flags]", example: "resolver --listen 127.0.0.1:5353 --dns recursive", run: serveDNS,
			flags: append([]flag{
				own("listen", "ADDRESS", "where to answer, over UDP and TCP; a port alone means loopback").withDefault("127.0.0.1:5353"),
			}, pick("dns", "dns_servers", "dns_root_hints")...),
		},
		{
			name: "version", summary: "Name this build and the codecs in use",
			usage: "version", example: "version", run: showVersion,
		},
		{
			name: "completion", summary: "Print a script that completes commands and flags in a shell",
			usage: "completion bash|zsh|fish", example: "completion bash >> ~/.bash_completion", operands: 1, run: writeCompletion,
		},
	}
}
