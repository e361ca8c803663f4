package choose

import (
	"context"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// byKey sorts equal keys together, in the order of their numbers.
func byKey(key []byte, number uint64) sorter.Key {
	hash := xxh3.Hash128(key)
	return sorter.Key{hash.Hi, hash.Lo, number}
}

func sameKey(a, b sorter.Key) bool { return a[0] == b[0] && a[1] == b[1] }

// firstNumber leaves room for notes, which sort before the rows of their key.
const firstNumber = 256

// keyed is what Unique and Join share. The rows wait in their order while only their
// keys are sorted. Those that are picked get a mark, and then the rows pass by the marks.
type keyed struct {
	counter
	rows, keys, marks *sorter.Sorter
	visited           uint64
}

func newKeyed(ctx context.Context, space *sorter.Space, next Sink) keyed {
	return keyed{counter: counter{next: next}, rows: space.New(ctx), keys: space.New(ctx), marks: space.New(ctx)}
}

// hold takes a row, and returns the number to mark it by.
func (k *keyed) hold(row []byte) (uint64, error) {
	number := firstNumber + k.number()
	return number, k.rows.Add(sorter.Key{number}, row)
}

func (k *keyed) Progress() (float64, bool) { return share(k.visited, k.in), true }

func (k *keyed) mark(number uint64, value []byte) error {
	return k.marks.Add(sorter.Key{number}, value)
}

// eachRow visits the rows in their order, each with its mark if it has one.
func (k *keyed) eachRow(visit func(row, mark []byte, marked bool) error) error {
	rows, marks := k.rows.Sorted(), k.marks.Sorted()
	more := marks.Next()
	for marks.Err() == nil && rows.Next() {
		k.visited++
		marked := more && marks.Key == rows.Key
		if err := visit(rows.Value, marks.Value, marked); err != nil {
			return err
		}
		if marked {
			more = marks.Next()
		}
	}
	if err := closeAfter(marks, k.marks); err != nil {
		return err
	}
	return closeAfter(rows, k.rows)
}

// Unique keeps the first of the rows with equal keys, in the order that they came.
type Unique struct{ keyed }

// NewUnique returns an empty Unique.
func NewUnique(ctx context.Context, space *sorter.Space, next Sink) *Unique {
	return &Unique{newKeyed(ctx, space, next)}
}

// Add takes a row. A nil key equals no other.
func (u *Unique) Add(key, row []byte) error {
	number, err := u.hold(row)
	if err != nil || key == nil {
		return err
	}
	return u.keys.Add(byKey(key, number), nil)
}

// Finish passes the rows on.
func (u *Unique) Finish() error {
	keys := u.keys.Sorted()
	var last sorter.Key
	for first := true; keys.Next(); first = false {
		if !first && sameKey(keys.Key, last) {
			if err := u.mark(keys.Key[2], nil); err != nil {
				return err
			}
		}
		last = keys.Key
	}
	if err := closeAfter(keys, u.keys); err != nil {
		return err
	}
	return u.eachRow(func(row, _ []byte, repeated bool) error {
		if repeated {
			return nil
		}
		return u.pass(row)
	})
}
