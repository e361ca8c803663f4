package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
)

// SplitBySimilar is the value of --split_by that names no column.
const SplitBySimilar = "similar"

// A Split is a part of --split.
type Split struct {
	Name  string
	Share float64
}

var splitName = regexp.MustCompile(`^[A-Za-z]\w{0,99}$`)

// IsSplitName reports whether the datasets library takes a name, and no shard has it.
func IsSplitName(name string) bool {
	return splitName.MatchString(name) && !strings.EqualFold(name, "all")
}

// MakesAllSplits reports whether c stands for several datasets.
func MakesAllSplits(c Config) bool { return len(c.Split) > 0 && c.OnlySplit == "" }

// SplitPlace returns that of c.OnlySplit in c.Split, or -1.
func SplitPlace(c Config) int {
	splits, _ := Splits(c) // Validate tells
	return slices.IndexFunc(splits, func(s Split) bool { return s.Name == c.OnlySplit })
}

// Splits reads c.Split. The shares add up to 1.
func Splits(c Config) (splits []Split, err error) {
	total := 0.0
	for _, given := range c.Split {
		name, text, _ := strings.Cut(given, "=")
		name = strings.TrimSpace(name)
		share, _, ok := parseAmount(text)
		switch {
		case !ok || share > 1:
			return nil, fmt.Errorf("--split cannot hold %q; give each name a share above 0, as in train=0.98,val=0.02 or train=98%%,val=2%%", given)
		case !IsSplitName(name):
			return nil, fmt.Errorf("--split cannot have the name %q; loaders take a letter and then letters, digits and _, and keep \"all\" for themselves", name)
		case slices.ContainsFunc(splits, func(s Split) bool { return strings.EqualFold(s.Name, name) }):
			return nil, fmt.Errorf("--split names %q twice; leave one out", name)
		}
		splits = append(splits, Split{name, share})
		total += share
	}
	const rounding = 0.001 // as of three times 0.333
	if splits != nil && math.Abs(total-1) > rounding+1e-9 {
		return nil, fmt.Errorf("the shares of --split add up to %.6g, not to 1; to leave rows out, give --sample too", total)
	}
	return splits, nil
}

// Top reads c.Top as a number of rows or else a share. Both are 0 without it.
func Top(c Config) (rows int64, share float64, err error) {
	amount, isPercent, ok := parseAmount(c.Top)
	isShare := isPercent || amount < 1
	switch {
	case c.Top == "":
		return 0, 0, nil
	case ok && isShare && amount <= 1:
		return 0, amount, nil
	case ok && !isShare && amount == math.Trunc(amount):
		return int64(amount), 0, nil
	}
	return 0, 0, fmt.Errorf("--top cannot be %q; give a number of rows, or a share such as 30%%", c.Top)
}

// parseAmount reads a number above 0, and 30% as 0.3.
func parseAmount(text string) (amount float64, isPercent, ok bool) {
	const most = 1e15
	text, isPercent = strings.CutSuffix(strings.TrimSpace(text), "%")
	if isPercent {
		text += "e-2"
	}
	amount, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return amount, isPercent, err == nil && amount > 0 && amount <= most
}

func (c Config) validateChoice() error {
	splits, splitErr := Splits(c)
	_, _, topErr := Top(c)
	if err := cmp.Or(splitErr, topErr); err != nil {
		return err
	}
	tables, keys := len(option.Each(c.Join)), len(option.Each(c.JoinOn))
	tunesJoin := c.JoinOn != "" || c.JoinKeepAll || c.JoinCollect
	switch {
	case c.Join != "" && c.JoinOn == "":
		return errors.New("--join needs --join_on, the column that the list and the table share")
	case c.Join == "" && tunesJoin:
		return errors.New("--join_on, --join_keep_all and --join_collect need a table; name one with --join")
	case keys > 1 && keys != tables:
		return fmt.Errorf("there are %d of --join_on for %d of --join; give one for all tables, or one for each", keys, tables)
	case c.Sample > 1 && c.Sample != math.Trunc(c.Sample):
		return fmt.Errorf("--sample cannot be %v; give a number of rows, or a share below 1", c.Sample)
	case (c.Top == "") != (c.By == ""):
		return errors.New("--top and --by go together, as in --top 30% --by score")
	case splits == nil && cmp.Or(c.SplitBy, c.OnlySplit) != "":
		return errors.New("--split_by and --only_split need --split, as in --split train=0.98,val=0.02")
	case c.OnlySplit != "" && SplitPlace(c) < 0:
		return fmt.Errorf("--only_split cannot be %q; give a name from --split %s", c.OnlySplit, strings.Join(c.Split, ","))
	}
	return nil
}
