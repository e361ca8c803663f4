package worker

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/pictures"
)

// An exportShard is the supply that gives the rows of one shard what their sources
// hold. It opens nothing until that is needed.
type exportShard struct {
	*datasets
	ctx    context.Context
	p      *pipeline
	shard  *shard
	layout shardfile.Layout

	sources  planSources
	planned  *prepare.ShardReader
	list     *pictures.List
	pictures *pictures.Reader
	columns  []row.Column // of an outcome

	// The records that hold the row at hand: the plan's, and the input's.
	inPlan, inInput batch
	carried         []arrow.Array // of inPlan, for each of columns; nil if the plan has none
	nextPlanned     func() (arrow.Record, error, bool)
	stopPlanned     func()

	// The rows that wait to be read from outside a dataset, and their places.
	held   []heldRow
	places []place.Place
}

// A batch is a record, and the numbers of its rows in the shard.
type batch struct {
	urls, places arrow.Array
	first, end   int
}

func (b *batch) set(record arrow.Record, first int) {
	*b = batch{urls: column(record, row.URLColumn), places: column(record, export.PlaceColumn), first: first, end: first + int(record.NumRows())}
}

// confirm fails unless the sources are still as they were planned.
func (e *exportShard) confirm() error {
	if err := e.openList(); err != nil {
		return err
	}
	return e.list.Check(e.ctx)
}

func (e *exportShard) openList() error {
	if e.list != nil {
		return nil
	}
	plan, err := e.setting.planOf(e.shard.id)
	if err != nil {
		return err
	}
	e.sources = e.sourcesOf(plan, e.p.monitor.notify)
	e.planned, err = plan.OpenShard(e.ctx, e.shard.id)
	if err != nil {
		return err
	}
	list := e.sources.datasets.NewList()
	for record, err := range e.planned.Records() {
		if err != nil {
			return err
		}
		shards, hasShards := column(record, export.ShardColumn).(*array.String)
		rows, hasRows := column(record, export.RowColumn).(*array.Int32)
		if !hasShards || !hasRows {
			return fmt.Errorf("its rows in %s do not say where their pictures are", plan.Location())
		}
		places := column(record, export.PlaceColumn)
		for i := range rows.Len() {
			if borrowedText(places, i) != "" {
				list.Skip()
				continue
			}
			if err := list.Add(shards.Value(i), int(rows.Value(i))); err != nil {
				return err
			}
		}
	}
	e.list = list
	return nil
}

func (e *exportShard) openPlanned() error {
	if e.nextPlanned != nil {
		return nil
	}
	e.columns = shardfile.OutcomeColumns(e.layout)
	if err := e.openList(); err != nil {
		return err
	}
	e.nextPlanned, e.stopPlanned = iter.Pull2(e.planned.Records())
	return nil
}

// placeOf is for the rows of the input's current record, in rising order. It returns ""
// for a row of a dataset.
func (e *exportShard) placeOf(index int) (string, error) {
	if err := e.openPlanned(); err != nil {
		return "", err
	}
	if err := e.seek(index); err != nil {
		return "", err
	}
	return borrowedText(e.inPlan.places, index-e.inPlan.first), nil
}

// outcome is for the row that placeOf last found in a dataset. Its Image is valid until the next call.
func (e *exportShard) outcome(index int) (o row.Outcome, err error) {
	if e.pictures == nil {
		e.pictures, err = e.list.Read(e.ctx)
	}
	if err != nil {
		return o, err
	}
	o = e.carriedOutcome(index)
	o.Status = row.Success
	o.Image, err = e.pictures.Picture(index)
	e.p.monitor.read.Add(int64(len(o.Image)))
	if err != nil || !e.layout.KeepExtension {
		return o, err
	}
	picture, err := e.sniffer.Process(e.ctx, nil, o.Image, nil)
	o.Extension = picture.Extension
	return o, err
}

// carriedOutcome is what the plan has of the row that placeOf last found.
func (e *exportShard) carriedOutcome(index int) (o row.Outcome) {
	for i, values := range e.carried {
		e.columns[i].Set(&o, coltype.Value(values, index-e.inPlan.first))
	}
	return o
}

var errOtherRows = errors.New("its rows are not those that the sources and the joined table now give; export again with --incremental_mode overwrite")

// seek moves to the plan's record of a row.
func (e *exportShard) seek(index int) error {
	for index >= e.inPlan.end {
		record, err, ok := e.nextPlanned()
		if err != nil {
			return err
		}
		if !ok {
			return errOtherRows
		}
		e.inPlan.set(record, e.inPlan.end)
		e.carried = e.carried[:0]
		for _, c := range e.columns {
			e.carried = append(e.carried, column(record, export.Prefix+c.Name))
		}
	}
	// In a further pass the input is the done shard, and the plan was cut anew.
	if text(e.inPlan.urls, index-e.inPlan.first) != text(e.inInput.urls, index-e.inInput.first) {
		return errOtherRows
	}
	return nil
}

func (e *exportShard) close() error {
	if e.pictures != nil {
		e.pictures.Close()
	}
	if e.stopPlanned != nil {
		e.stopPlanned()
	}
	if e.planned == nil {
		return nil
	}
	return e.planned.Close()
}
