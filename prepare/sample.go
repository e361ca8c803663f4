package prepare

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
)

const (
	// mostDraws leaves each draw of a thousand rows large enough to speak for itself.
	mostDraws = 25
	// leastDraws still gives a usable spread.
	leastDraws = 4
	// sampleBytes is how much of a list is read, if leastDraws files fit in it.
	sampleBytes = 1 << 30
)

// SampleOptions shapes a Sample.
type SampleOptions struct {
	// Folder is a local one that takes the rows. The caller removes it.
	Folder string
	// Rows is how many are wanted.
	Rows int
	// Files is the most that are read, 2 or more; 0 chooses by their size.
	Files int
	// Notify, if set, takes lines that the user should see.
	Notify func(message string)
}

// A Sample is random rows of a list, after --join, --where, --unique and --top. They come
// in draws, each of which stands for the whole list: the mean of what the draws
// show is an estimate, and their spread gives its error.
type Sample struct {
	Draws []Draw
	// Config downloads the draws that have rows, each as one shard, in their order.
	Config Config
	// FilesRead is less than Files if the draws are of some files only.
	Files, FilesRead int
	// SharedShards says that the list's shards are filled across the borders of files.
	SharedShards bool
}

// A Draw is a part of a Sample.
type Draw struct {
	// Rows counts its rows, and each stands for Weight of the list's.
	Rows   int
	Weight float64
	// Shards is how many the list makes, going by this draw.
	Shards float64
}

// A portion is files that are read together, for one draw or more.
type portion struct {
	files  []*listFile
	draws  int
	chance float64 // that one draw takes it
}

// Sample reads the list, or some of its files if it has many. Like Write, it uses up a pipe.
func (l *List) Sample(ctx context.Context, opts SampleOptions) (Sample, error) {
	portions, draws, err := l.choosePortions(ctx, opts.Files)
	if err != nil {
		return Sample{}, err
	}
	drawRows := max(1, opts.Rows/draws)
	s := Sample{Config: l.configForShards(), Files: len(l.files), SharedShards: l.isOneFile()}
	s.Config.NumberSamplePerShard = max(l.config.NumberSamplePerShard, drawRows)
	for _, p := range portions {
		s.FilesRead += len(p.files)
	}
	warn := onceEach(opts.Notify)
	if s.FilesRead < s.Files {
		warn(fmt.Sprintf("reading %d of the list's %d files for a sample", s.FilesRead, s.Files))
	} else {
		warn("reading the whole list for a sample")
	}
	for i, p := range portions {
		plan, err := l.writePortion(ctx, filepath.Join(opts.Folder, strconv.Itoa(i)), p, drawRows, int64(i), warn)
		if err != nil {
			return Sample{}, err
		}
		m := plan.Manifest()
		s.Config.NumberSamplePerShard = max(s.Config.NumberSamplePerShard, int(m.Pictures)) // they come back as plain rows
		for id := range m.Shards {
			s.Config.URLList = append(s.Config.URLList, plan.store.Location(plan.shardName(id)))
		}
		s.Draws = append(s.Draws, l.drawsOf(p, m, drawRows)...)
	}
	return s, nil
}

func onceEach(notify func(string)) func(string) {
	said := map[string]bool{}
	return func(message string) {
		if notify != nil && !said[message] {
			said[message] = true
			notify(message)
		}
	}
}

// choosePortions takes one byte at random from each of so many equal stretches of
// the list, and the files that those lie in. So large files count for more, and no
// part of a sorted list is missed.
func (l *List) choosePortions(ctx context.Context, files int) (portions []portion, draws int, err error) {
	whole := []portion{{files: l.files, draws: mostDraws, chance: 1}}
	if slices.ContainsFunc(l.allFiles(), func(s *listFile) bool { return s.pipe != nil }) {
		return whole, mostDraws, nil
	}
	ends, err := l.fileEnds(ctx)
	if err != nil {
		return nil, 0, err
	}
	total := ends[len(ends)-1]
	if files == 0 {
		files = l.filesToRead(total / float64(len(l.files)))
	}
	if len(l.files) <= files {
		return whole, mostDraws, nil
	}
	random := rand.New(rand.NewPCG(uint64(l.config.Seed), 0))
	last := -1
	for draw := range files {
		index, _ := slices.BinarySearch(ends[1:], (float64(draw)+random.Float64())/float64(files)*total)
		if index != last {
			portions = append(portions, portion{files: l.files[index : index+1], chance: (ends[index+1] - ends[index]) / total})
			last = index
		}
		portions[len(portions)-1].draws++
	}
	return portions, files, nil
}

func (l *List) filesToRead(meanSize float64) int {
	if l.joined != nil { // the table is read again for each
		return leastDraws
	}
	return int(min(max(sampleBytes/meanSize, leastDraws), mostDraws))
}

// fileEnds returns 0, and then where each file would end if they were joined.
// If a server hides a size, all count alike.
func (l *List) fileEnds(ctx context.Context) ([]float64, error) {
	if err := l.statAll(ctx); err != nil {
		return nil, err
	}
	sized := !slices.ContainsFunc(l.files, func(s *listFile) bool { return s.Size() < 0 })
	ends := []float64{0}
	for i, s := range l.files {
		size := int64(1)
		if sized {
			size = max(s.Size(), 1)
		}
		ends = append(ends, ends[i]+float64(size))
	}
	return ends, nil
}

// writePortion makes a plan with a shard for each draw. Meanwhile the list stands
// for the portion alone, and keeps its columns and their types.
func (l *List) writePortion(ctx context.Context, location string, p portion, drawRows int, number int64, warn func(string)) (*Plan, error) {
	saved, files := l.config, l.files
	defer func() { l.config, l.files, l.drawsByPlace = saved, files, false }()
	l.drawsByPlace = true
	l.files = p.files
	l.config.Sample = float64(p.draws * drawRows)
	l.config.Shuffle = true
	l.config.Seed += number
	l.config.MaxRows = 0
	if rows, _, _ := config.Top(saved); rows > 0 { // the options are valid
		l.config.Top = fmt.Sprint(math.Ceil(float64(rows) * p.chance))
	}
	l.config.NumberSamplePerShard = drawRows
	if l.files[0].table == nil {
		if err := l.describeFirst(ctx); err != nil {
			return nil, err
		}
	}
	plan, err := Create(ctx, location, l, 0)
	if err != nil {
		return nil, err
	}
	return plan, plan.Write(ctx, l, Hooks{Warn: warn})
}

func (l *List) drawsOf(p portion, m Manifest, drawRows int) []Draw {
	rows := float64(m.Rows)
	for _, step := range m.Dropped {
		if step.Step == "sample" {
			rows += float64(step.Rows)
		}
	}
	shards := rows / float64(l.config.NumberSamplePerShard)
	if !l.isOneFile() {
		// Each file ends in a shard that is half full, on average.
		files := float64(len(p.files))
		shards = max(math.Ceil(shards)+(files-1)/2, min(files, rows))
	}
	draws := make([]Draw, p.draws)
	for i := range draws {
		draws[i] = Draw{
			Rows:   min(max(int(m.Rows)-i*drawRows, 0), drawRows),
			Weight: rows / float64(max(m.Rows, 1)) * float64(p.draws) / p.chance,
			Shards: shards / p.chance,
		}
	}
	return draws
}

// configForShards returns the options that read shards of this list as a list, and
// make the same of their rows.
func (l *List) configForShards() Config {
	c, defaults := l.config, DefaultConfig()
	c.LabelCol = config.LabelColumn(c)
	c.SecretURL = config.SecretTemplates(c)
	c.ListOptions = defaults.ListOptions
	c.SplitURLs = "never"
	c.ChoiceOptions = defaults.ChoiceOptions
	// The list decides, and not the sample.
	if manifest.MayReachLoopback(l.Manifest()) {
		c.AllowAddresses = trust.WithLoopback(c.AllowAddresses)
	}
	c.AllowAddresses = slices.DeleteFunc(slices.Clone(c.AllowAddresses), func(a string) bool { return a == trust.Auto })
	for _, column := range l.columns.saved {
		switch column.role {
		case roleAdditional:
			c.SaveAdditionalColumns = append(c.SaveAdditionalColumns, column.name)
		case roleBoxes:
			c.BBoxCol = column.name
		case roleCaption:
			c.CaptionCol = column.name
		case roleHash:
			c.VerifyHash = []string{column.name, c.ComputeHash}
		case roleURL:
			if column.name == row.FallbackURLColumn {
				c.FallbackURLCol = column.name
			}
		case roleKey:
			if !l.config.GroupRows {
				c.KeyCol = column.name
			}
		}
	}
	return c
}
