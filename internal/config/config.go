// Package config declares every option of a job. Package prepare exports its types.
package config

import "time"

// Config holds every option of a job. Start from the defaults.
//
// An option is declared here and nowhere else: its tags give the flag, the
// default, the help, the checks, the saved form and the reference page.
type Config struct {
	ListOptions     `group:"List"`
	ChoiceOptions   `group:"Choosing rows"`
	OutputOptions   `group:"Output"`
	PictureOptions  `group:"Pictures"`
	MetadataOptions `group:"Metadata"`
	HTTPOptions     `group:"HTTP"`
	DNSOptions      `group:"DNS"`
	RunOptions      `group:"Running"`
	SlurmOptions    `group:"Slurm"`
	SSHOptions      `group:"SSH"`
	SparkOptions    `group:"Spark"`
	RayOptions      `group:"Ray"`
}

// ListOptions says where the rows are and which columns to keep.
type ListOptions struct {
	URLList               []string `opt:"url_list,repeat,path" help:"the list: a file, a folder, a glob, an hf://, s3://, gs:// or https:// URL, or - for standard input"`
	InputFormat           string   `opt:"input_format" default:"auto" choices:"auto,txt,csv,tsv,json,jsonl,parquet,arrow,txt.gz,csv.gz,tsv.gz,json.gz,jsonl.gz" help:"the format of the list; gzip and zstd are always detected"`
	URLCol                string   `opt:"url_col,data" default:"url" help:"the column of URLs, or of lists of them, or several such as left,right; a.b leads into structs"`
	FallbackURLCol        string   `opt:"fallback_url_col,data" help:"the column of URLs to try where the first is empty or dead"`
	GroupRows             bool     `opt:"group_rows,data" help:"keep the pictures of a list's row in one sample, as KEY.0.jpg, KEY.1.jpg and so on"`
	ImageCol              string   `opt:"image_col,data" help:"for export: the column that holds a table's pictures, as bytes, Hugging Face's {bytes, path} or base64"`
	URLTemplate           string   `opt:"url_template,data,url" help:"make each URL from columns, as in 'https://host/{hash[:2]}/{id:012d}.{extension}'"`
	SplitURLs             string   `opt:"split_urls,data" default:"auto" choices:"auto,always,never" help:"whether a cell may hold several URLs, each of which becomes a row; auto goes by the first 1,000 rows of text or JSON"`
	CaptionCol            string   `opt:"caption_col,data" help:"the column of captions"`
	SaveAdditionalColumns []string `opt:"save_additional_columns,data" help:"more columns to keep in the metadata, or '*' for all; 'a as b' renames one; for a text list, name:string, :int64, :float64 or :bool sets the type"`
	ScanList              bool     `opt:"scan_list,data" help:"read the whole list for its columns and their types before any work starts; download does so unasked for up to 1 GiB on a disk"`
	BBoxCol               string   `opt:"bbox_col,data" help:"the column of boxes to blur, each [x_min, y_min, x_max, y_max] in fractions"`
	KeyCol                string   `opt:"key_col,data" help:"name samples after this column instead of their place in the list"`
	ColumnNames           []string `opt:"column_names,data" help:"the names of the columns of a csv or tsv list that has no header"`
	Delimiter             string   `opt:"delimiter,data" help:"the character between the cells of a csv list, if detection picks the wrong one"`
	Quoting               string   `opt:"quoting,data" default:"auto" choices:"auto,standard,none" help:"whether double quotes in a csv or tsv list enclose cells (standard) or are plain text (none)"`
	Decimal               string   `opt:"decimal,data" default:"auto" choices:"auto,point,comma" help:"the decimal mark in a csv or tsv list; with comma, points group thousands"`
	InputEncoding         string   `opt:"input_encoding,data" default:"auto" help:"the character set of a text list, such as utf-8, utf-16le or windows-1252"`
	MaxRows               int64    `opt:"max_rows,data" min:"0" help:"take only the first so many rows, of those that are chosen; 0 takes all"`
}

// ChoiceOptions says which rows of the list are kept, and in what order. They apply in
// the order of the fields.
type ChoiceOptions struct {
	Join        string   `opt:"join,data,path,several" help:"keep the rows that this table has, and make its columns usable; any list format, ids one a line, or .npy; repeat it for more tables"`
	JoinOn      string   `opt:"join_on,data,several" help:"the column that --join matches rows by, or LIST_COLUMN=TABLE_COLUMN; one for all tables, or one for each"`
	JoinKeepAll bool     `opt:"join_keep_all,data" help:"keep the rows that the table lacks too, with their own values"`
	JoinCollect bool     `opt:"join_collect,data" help:"keep all the table's rows of a key, as lists, and not just the first"`
	Where       string   `opt:"where,data,several" help:"keep the rows that meet a condition, as in 'similarity > 0.3 and len(TEXT) > 5'; of several, all"`
	Unique      []string `opt:"unique,data" help:"keep only the first of the rows that are equal in these columns"`
	Top         string   `opt:"top,data" help:"keep the best rows by the column of --by: this many, or a share such as 30%"`
	By          string   `opt:"by,data" help:"the column of numbers whose highest --top keeps; write -x for the lowest of x"`
	Sample      float64  `opt:"sample,data" min:"0" max:"1e15" help:"keep a random sample: this many rows or, below 1, this share; 0 keeps all"`
	Shuffle     bool     `opt:"shuffle,data" help:"put the rows of the whole list in random order"`
	Split       []string `opt:"split,data" help:"make a dataset for each share of the rows, in a folder of its name, as in train=0.98,val=0.02"`
	SplitBy     string   `opt:"split_by,data" help:"keep rows in one split if they are equal in this column or, with similar, if their pictures look alike"`
	OnlySplit   string   `opt:"only_split,data" help:"make just this one of --split, in the output folder itself"`
	Seed        int64    `opt:"seed,data" help:"the seed of --sample, --shuffle and --split"`
	ScratchDir  string   `opt:"scratch_dir,local,path" help:"the folder in which a large list is sorted; the default is TMPDIR"`
}

// OutputOptions says how the dataset is laid out.
type OutputOptions struct {
	OutputFolder         string `opt:"output_folder,path" default:"images" help:"the dataset: a folder, or an s3:// or gs:// URL"`
	OutputFormat         string `opt:"output_format,data" default:"webdataset" choices:"webdataset,files,parquet,tfrecord,imagefolder,dummy" help:"the format of the dataset"`
	LabelCol             string `opt:"label_col,data" help:"the column of classes, which name the folders of --output_format imagefolder"`
	NumberSamplePerShard int    `opt:"number_sample_per_shard,data" default:"10000" min:"1" max:"100000000" help:"rows in a shard"`
	OOMShardCount        int    `opt:"oom_shard_count,data" default:"5" min:"1" max:"18" help:"digits in the name of a shard"`
	IncrementalMode      string `opt:"incremental_mode,local" alias:"incremental" default:"incremental" choices:"incremental,overwrite,extend" help:"what to do with a dataset that exists: finish it, replace it, or add shards to it"`
	KeepExtension        bool   `opt:"keep_extension,data" help:"give a picture whose bytes are kept its true extension"`
	S3Endpoint           string `opt:"s3_endpoint" help:"the URL of an S3-compatible store, such as MinIO or https://storage.googleapis.com"`
}

// PictureOptions says which pictures are kept and what is done to them.
type PictureOptions struct {
	ImageSize              int     `opt:"image_size,data" by:"image_height" default:"256" min:"1" max:"65500" help:"the side, in pixels, that pictures are resized to, or a shape such as 576x448"`
	ImageHeight            int     `opt:"image_height,data" min:"0" max:"65500" help:"the height of that shape, whose width is then --image_size; 0 is none"`
	ResizeMode             string  `opt:"resize_mode,data" default:"border" choices:"border,no,keep_ratio,keep_ratio_largest,center_crop,bucket" help:"how a picture is fitted to the size"`
	BucketStep             int     `opt:"bucket_step,data" default:"64" min:"1" help:"with --resize_mode bucket, both sides are multiples of this"`
	ResizeOnlyIfBigger     bool    `opt:"resize_only_if_bigger,data" help:"leave small pictures at their size"`
	UpscaleInterpolation   string  `opt:"upscale_interpolation,data" default:"lanczos" choices:"lanczos,area,nearest,linear,bilinear,cubic,bicubic,lanczos4" help:"the filter for enlarging"`
	DownscaleInterpolation string  `opt:"downscale_interpolation,data" default:"area" choices:"lanczos,area,nearest,linear,bilinear,cubic,bicubic,lanczos4" help:"the filter for shrinking"`
	BorderColor            string  `opt:"border_color,data" default:"white" help:"the colour of borders: white, black, gray, #rrggbb or r,g,b"`
	EXIFOrientation        bool    `opt:"exif_orientation,data" default:"true" help:"turn pictures upright as their EXIF data says"`
	ColorProfiles          string  `opt:"color_profiles,data" default:"auto" choices:"auto,convert,ignore" help:"convert a picture that is encoded anew to sRGB by its colour profile, or ignore that as img2dataset does; auto converts, unless the dataset was begun otherwise"`
	EncodeFormat           string  `opt:"encode_format,data" default:"jpg" choices:"jpg,png,webp" help:"the format that pictures are saved in"`
	EncodeQuality          int     `opt:"encode_quality,data" default:"95" min:"0" help:"jpg and webp: 0 to 100, and webp above 100 is lossless; png: the compression level, 0 to 9"`
	SkipReencode           bool    `opt:"skip_reencode,data" help:"keep the bytes of a picture that needs no resizing and is in the encode format"`
	DisableAllReencoding   bool    `opt:"disable_all_reencoding,data" help:"keep all bytes as downloaded, unchecked"`
	MinImageSize           int     `opt:"min_image_size,data" min:"0" help:"drop pictures whose shorter side is below this"`
	MaxImageArea           float64 `opt:"max_image_area,data" default:"inf" min:"0" help:"drop pictures with more pixels than this"`
	MaxAspectRatio         float64 `opt:"max_aspect_ratio,data" default:"inf" min:"1" help:"drop pictures whose longer side is more than this many times the shorter"`
	MaxPixels              int64   `opt:"max_pixels,worker" default:"100000000" min:"1" help:"refuse to decode or produce a picture with more pixels than this"`
}

// MetadataOptions says what is recorded about each row.
type MetadataOptions struct {
	ExtractEXIF         bool     `opt:"extract_exif,data" default:"true" help:"save EXIF data in the exif column"`
	ComputeHash         string   `opt:"compute_hash,data" default:"sha256" choices:"sha256,md5,sha512,None" help:"the hash to save of the bytes as downloaded"`
	VerifyHash          []string `opt:"verify_hash,data" help:"a column and its algorithm, such as [md5,md5]: fail rows whose bytes hash otherwise"`
	PerceptualHash      []string `opt:"perceptual_hash,data" help:"hashes to save of how each picture looks: phash, pdq or both"`
	Measure             []string `opt:"measure,data" help:"numbers to save of each picture, for choosing rows later: any of sharpness, contrast and colorfulness"`
	SaveGeometry        bool     `opt:"save_geometry,data" help:"save in the transform column how a point of the original moves into the stored picture"`
	SaveResponseDetails bool     `opt:"save_response_details,data" help:"save the final URL, HTTP status, content type and size"`
}

// HTTPOptions says how pictures are fetched, and which are not.
type HTTPOptions struct {
	Timeout                    time.Duration `opt:"timeout,worker" default:"10" min:"0.001" help:"seconds to wait for headers, or through a stall; a whole request may take six times as long"`
	Retries                    int           `opt:"retries,worker" default:"1" min:"0" help:"further tries after a failure that may pass"`
	MaxBytes                   int64         `opt:"max_bytes,worker,size" default:"64MiB" min:"1" help:"the largest download, after decompression too"`
	MaxRequestsPerSecond       float64       `opt:"max_requests_per_second,worker" min:"0" help:"cap the request rate of the whole job; 0 is no cap"`
	MaxBandwidth               int64         `opt:"max_bandwidth,worker,size" min:"0" help:"cap the bytes per second of the whole job, such as 50MB; 0 is no cap"`
	HostConcurrency            int           `opt:"host_concurrency,worker" min:"0" help:"the most requests that a worker has open to one host; 0 tunes itself"`
	HostRate                   float64       `opt:"host_rate,worker" min:"0" help:"cap the requests per second of the whole job to each host; 0 is no cap"`
	PutOffAfter                time.Duration `opt:"put_off_after,worker" default:"60" min:"0" help:"seconds that a shard waits for a slow host before it is committed without those rows, which the job's last pass then adds; 0 waits to the end"`
	UserAgent                  string        `opt:"user_agent,worker" help:"the whole User-Agent header; the default names this tool"`
	UserAgentToken             string        `opt:"user_agent_token,worker" help:"your crawler's name, added to the User-Agent and obeyed in opt-outs"`
	Contact                    string        `opt:"contact,worker" help:"your email address or URL, for the User-Agent; some hosts serve far less without one"`
	Header                     []string      `opt:"header,worker,repeat,secret" help:"a request header, as 'Name: value'; never saved or logged"`
	HeaderHosts                []string      `opt:"header_hosts,worker" help:"the hosts that get the headers which may be credentials, such as img.example.org or *.example.org; the default is the list's one host"`
	SecretURL                  []string      `opt:"secret_url,worker,repeat,secret" help:"the whole URL of a list, a table or a --url_template that was saved without its password, key or signature"`
	DisallowedHeaderDirectives []string      `opt:"disallowed_header_directives,worker" default:"noai,noimageai,noindex,noimageindex" help:"X-Robots-Tag directives that opt a picture out, and tdm-reservation for the header of that name; [] for none"`
	RespectRobotsTxt           bool          `opt:"respect_robots_txt,worker" help:"obey each host's robots.txt"`
	WikimediaLimits            bool          `opt:"wikimedia_limits,worker" default:"true" help:"keep to Wikimedia's robot policy on its hosts; turn it off only with their leave"`
	BlockHosts                 string        `opt:"block_hosts,worker,path,several" help:"a file of hosts never to ask, with their subdomains; may be repeated"`
	BlockURLs                  string        `opt:"block_urls,worker,path,several" help:"a file of URLs never to ask, or of their md5 or sha256 hashes; may be repeated"`
	BlockHashes                string        `opt:"block_hashes,worker,path,several" help:"a file of md5, sha256, sha512 or PDQ hashes of pictures to drop; may be repeated"`
	AllowAddresses             []string      `opt:"allow_addresses,worker" default:"auto" help:"addresses allowed besides public ones: localhost, private and CIDRs; auto is localhost for a list that is all loopback; [] for public only"`
	AllowLocalFiles            bool          `opt:"allow_local_files,worker" help:"read rows that are paths or file:// URLs from the disk"`
	IgnoreSSLCertificate       bool          `opt:"ignore_ssl_certificate,worker" help:"accept any TLS certificate"`
	AssumeOnline               bool          `opt:"assume_online,worker" help:"let rows fail although nothing shows that the network works"`
}

// DNSOptions says how host names are resolved.
type DNSOptions struct {
	DNS          string   `opt:"dns,worker" default:"forward" choices:"forward,recursive,system" help:"ask the DNS servers through our cache, walk down from the root servers, or use the system's resolver"`
	DNSServers   []string `opt:"dns_servers,worker" help:"the servers to forward to, as address or address:port, in place of those in /etc/resolv.conf"`
	DNSRootHints string   `opt:"dns_root_hints,worker,path" help:"a root hints file for --dns recursive"`
}

// RunOptions says where workers run and how much of a machine they take.
type RunOptions struct {
	Distributor     string        `opt:"distributor" default:"local" choices:"local,multiprocessing,slurm,ssh,pyspark,ray" help:"where workers run; multiprocessing means local"`
	LocalWorkers    int           `opt:"local_workers" default:"1" min:"1" max:"1024" help:"worker processes on this machine, which split its cores"`
	ProcessesCount  int           `opt:"processes_count,worker" min:"0" help:"cap the threads that work on pictures; 0 uses every core"`
	ThreadCount     int           `opt:"thread_count,worker" min:"0" help:"cap the requests in flight at this many times --processes_count, or per core on a cluster; 0 tunes itself"`
	MaxMemory       int64         `opt:"max_memory,worker,size" min:"0" help:"the memory to stay within on a machine, or for each worker on a cluster, such as 4GiB; 0 takes the least of the cgroup's limit, Slurm's allocation and the machine"`
	PictureTimeout  time.Duration `opt:"picture_timeout,worker" default:"300" min:"0" help:"seconds that the work on one picture may take before its row fails; 0 is no limit"`
	MaxShardRetry   int           `opt:"max_shard_retry" default:"1" min:"0" help:"how often to start workers again for shards that they left unfinished"`
	SubjobSize      int           `opt:"subjob_size" min:"0" help:"shards per cluster task, where the number of tasks is not given"`
	ScalingInterval time.Duration `opt:"scaling_interval" default:"60" min:"1" help:"seconds over which a cluster job's speed is measured, at each number of workers"`
	SpoolDir        string        `opt:"spool_dir,worker,path" help:"keep unfinished shards in this folder, on a node's own disk, instead of in the dataset"`
	WorkerPrefix    string        `opt:"worker_prefix" help:"a shell command to put before each cluster worker, such as 'apptainer exec image.sif'"`
	EnableWandb     bool          `opt:"enable_wandb,local" help:"log the progress, causes and summary to W&B, through your own wandb package"`
	WandbProject    string        `opt:"wandb_project,local" help:"the W&B project; the default is img2dataset"`
}

// SlurmOptions shapes the jobs of the slurm distributor.
type SlurmOptions struct {
	SlurmJobs       int      `opt:"slurm_jobs" upto:"slurm_max_jobs" min:"0" help:"tasks, each one worker; with a range such as 2-64, the job grows while more tasks make it faster"`
	SlurmMaxJobs    int      `opt:"slurm_max_jobs" min:"0" help:"the end of that range; 0 keeps the job at one size"`
	SlurmPartition  string   `opt:"slurm_partition" help:"sbatch's --partition"`
	SlurmAccount    string   `opt:"slurm_account" help:"sbatch's --account"`
	SlurmQOS        string   `opt:"slurm_qos" help:"sbatch's --qos"`
	SlurmTime       string   `opt:"slurm_time" help:"sbatch's --time; work goes on in a new task at the limit"`
	SlurmCPUs       int      `opt:"slurm_cpus" min:"0" help:"sbatch's --cpus-per-task"`
	SlurmMem        string   `opt:"slurm_mem" help:"sbatch's --mem"`
	SlurmConstraint string   `opt:"slurm_constraint" help:"sbatch's --constraint"`
	SlurmJobName    string   `opt:"slurm_job_name" default:"img2dataset-go" help:"sbatch's --job-name"`
	SlurmMaxRunning int      `opt:"slurm_max_running" min:"0" help:"the most tasks that run at once; 0 is no limit"`
	SlurmOption     []string `opt:"slurm_option,repeat" help:"any other sbatch option, such as --exclusive"`
	SlurmSetup      []string `opt:"slurm_setup,repeat" help:"a shell line, or a file of them, to run before the worker"`
}

// SSHOptions says which machines the ssh distributor uses.
type SSHOptions struct {
	SSHHosts  []string `opt:"ssh_hosts,repeat" help:"a file of hosts, or a list such as user@host:port,node[01-16]"`
	SSHOption []string `opt:"ssh_option,repeat" help:"an option for ssh's -o"`
	SSHConfig string   `opt:"ssh_config,path" help:"a configuration file for ssh's -F"`
}

// SparkOptions says how the pyspark distributor submits its job.
type SparkOptions struct {
	SparkMaster string   `opt:"spark_master" help:"spark-submit's --master"`
	SparkOption []string `opt:"spark_option,repeat" help:"any other spark-submit option, such as --conf=spark.task.cpus=8"`
}

// RayOptions says which cluster the ray distributor uses, and how much of it.
type RayOptions struct {
	RayAddress string `opt:"ray_address" help:"the head, as host:6379 or ray://host:10001; the default is RAY_ADDRESS, or else the cluster that this machine is in"`
	RayCPUs    int    `opt:"ray_cpus" min:"0" help:"CPUs for each worker; 0 takes a node's"`
	RayWorkers int    `opt:"ray_workers" min:"0" help:"the most workers; 0 takes all that the cluster gives"`
}
