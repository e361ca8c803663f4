package report

import (
	"math"
	"slices"
	"sort"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

const (
	// maxNumbers bounds the columns that get a histogram, as the survey holds all their values.
	maxNumbers = 32
	// usualBins is about how many bars a histogram has.
	usualBins = 12
)

// numbers are the numeric columns of the saved pictures in a survey.
type numbers struct {
	Columns []*numberColumn
	LeftOut map[string]bool
}

type numberColumn struct {
	name   string
	values []float64
}

// watch returns what takes the values of the row that a shard's cursor is on.
func (n *numbers) watch(rows *ShardRows) func() {
	ours := slices.DeleteFunc(rows.Names(), func(name string) bool { return !rows.IsOurs(name) })
	theirs := slices.DeleteFunc(rows.Names(), rows.IsOurs)
	var cells []func() any
	var columns []*numberColumn
	for _, name := range slices.Concat(ours, theirs) { // so that a wide list does not crowd ours out
		cell, typ := rows.Cell(name)
		if !column.IsNumber(typ.ID()) {
			continue
		}
		if column := n.column(name); column != nil {
			cells = append(cells, cell)
			columns = append(columns, column)
		}
	}
	return func() {
		for i, column := range columns {
			if x, ok := finite(cells[i]()); ok {
				column.values = append(column.values, x)
			}
		}
	}
}

// column returns nil for one that there is no room for.
func (n *numbers) column(name string) *numberColumn {
	if at := slices.IndexFunc(n.Columns, func(c *numberColumn) bool { return c.name == name }); at >= 0 {
		return n.Columns[at]
	}
	if len(n.Columns) == maxNumbers {
		n.LeftOut[name] = true
		return nil
	}
	column := &numberColumn{name: name}
	n.Columns = append(n.Columns, column)
	return column
}

func finite(value any) (float64, bool) {
	x, isNumber := column.AsFloat(value)
	return x, isNumber && !math.IsInf(x, 0) && !math.IsNaN(x)
}

// A distribution is the histogram of one column.
type distribution struct {
	Name, Least, Median, Most string
	Bars                      []bar
	// Nulls are the pictures that have no finite value.
	Nulls int
}

// Distribution takes the number of pictures in the survey.
func (c *numberColumn) Distribution(pictures int) distribution {
	values := c.values
	d := distribution{Name: shorten(c.name), Nulls: pictures - len(values)}
	if len(values) == 0 {
		return d
	}
	slices.Sort(values)
	d.Least, d.Median, d.Most = number(values[0]), number(values[len(values)/2]), number(values[len(values)-1])
	starts, labels := binsOf(values)
	for i, start := range starts {
		atLeast := len(values) - sort.SearchFloat64s(values, start)
		d.Bars = append(d.Bars, bar{Label: labels[i], Count: atLeast, AtLeast: atLeast, Of: pictures})
		if i > 0 {
			d.Bars[i-1].Count -= atLeast
		}
	}
	scaled(d.Bars)
	return d
}

// binsOf returns the lower bounds of the bins for some sorted values.
func binsOf(values []float64) (starts []float64, labels []string) {
	distinct := slices.Compact(slices.Clone(values))
	if len(distinct) <= usualBins {
		for _, x := range distinct {
			labels = append(labels, number(x))
		}
		return distinct, labels
	}
	// The outer bins take the outliers.
	low, high := values[len(values)/100], values[len(values)-1-len(values)/100]
	if low == high {
		low, high = values[0], values[len(values)-1]
	}
	edges := evenEdges(low, high)
	if hasLongTail := low >= 0 && high > 4*values[len(values)/2]; hasLongTail {
		leastPositive := values[sort.SearchFloat64s(values, math.SmallestNonzeroFloat64)]
		edges = growingEdges(max(low, leastPositive), high)
	}
	starts = []float64{values[0]}
	labels = []string{number(values[0])}
	for _, edge := range edges {
		if edge > starts[len(starts)-1] {
			starts = append(starts, edge)
			labels = append(labels, number(edge))
		}
	}
	for i := range len(labels) - 1 {
		labels[i] += " to " + labels[i+1]
	}
	labels[len(labels)-1] += " or more"
	if len(labels) > 1 {
		labels[0] = "under " + number(starts[1])
	}
	return starts, labels
}

// evenEdges are multiples of a round number.
func evenEdges(low, high float64) (edges []float64) {
	step := roundUp(high/usualBins - low/usualBins)
	first := math.Floor(low/step) + 1
	for i := range usualBins {
		if edge := rounded((first+float64(i))*step, 15); edge <= high {
			edges = append(edges, edge)
		}
	}
	return edges
}

// growingEdges go 1, 2, 5, 10 and so on, over at most five powers of ten.
func growingEdges(low, high float64) (edges []float64) {
	for edge := roundUp(max(low, high/1e5)); edge <= high; edge = roundUp(1.5 * edge) {
		edges = append(edges, edge)
	}
	return edges
}

// roundUp returns 1, 2 or 5 times a power of ten.
func roundUp(x float64) float64 {
	const least = 1e-300 // far enough from 0 to be divided by
	power := math.Pow(10, math.Floor(math.Log10(max(x, least))))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= x {
			return rounded(factor*power, 1)
		}
	}
	return rounded(10*power, 1)
}

// rounded returns the number that a condition means by so many digits of x.
func rounded(x float64, digits int) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64) // too large is infinite
	return x
}

// number formats x as a condition takes it. A fraction keeps the digits of a float32.
func number(x float64) string {
	if x == math.Trunc(x) && math.Abs(x) < 1e21 {
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	return strconv.FormatFloat(x, 'g', 7, 64)
}
