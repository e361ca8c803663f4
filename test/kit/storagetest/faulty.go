// Package storagetest breaks a Store at a chosen step, for tests of recovery.
package storagetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// ErrInjected is the cause of a Fault that names no other.
var ErrInjected = errors.New("injected fault")

// A Step is one call: one of the methods of Store below, or Write, Seal or
// Abort on a staged file.
type Step struct {
	N    int    // counts from 1
	Op   string // the method's name
	Name string // the file or folder
}

func (s Step) String() string { return fmt.Sprintf("%d:%s(%s)", s.N, s.Op, s.Name) }

// A Fault strikes once, at the first step that both At and Match allow.
type Fault struct {
	At    int             // the step's number; 0 means any
	Match func(Step) bool // nil means any; must not call the store

	// After lets the step take effect first, as when a reply is lost.
	After bool
	// Err is the cause that the step fails with; nil means ErrInjected.
	Err error
	// Crash makes every later step fail without effect, clean-up included, as
	// if the process had died.
	Crash bool
	// Block holds the step until the channel is closed or the step's context
	// ends. Once released the step goes on unharmed, unless Err or Crash is set.
	Block <-chan struct{}
}

func (f *Fault) strikes(step Step) bool {
	if f.At != 0 && f.At != step.N {
		return false
	}
	return f.Match == nil || f.Match(step)
}

// Faulty is a Store that records its steps and suffers a Fault at one of them.
// A test typically counts the steps of a clean run, then breaks each in turn.
type Faulty struct {
	storage.Store

	mu      sync.Mutex
	steps   []Step
	fault   *Fault        // nil once it has struck
	reached chan struct{} // closed as it strikes
	struck  bool
	crashed error
}

// NewFaulty wraps a store. It works normally until Inject is called.
func NewFaulty(inner storage.Store) *Faulty { return &Faulty{Store: inner} }

// Inject sets the next fault. The channel is closed when it strikes.
func (f *Faulty) Inject(fault Fault) (reached <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault, f.reached, f.struck = &fault, make(chan struct{}), false
	return f.reached
}

// Struck reports whether the last fault injected has struck.
func (f *Faulty) Struck() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.struck
}

// Steps returns the steps begun so far.
func (f *Faulty) Steps() []Step {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.steps)
}

// begin records a step and returns the fault that strikes it, if any.
func (f *Faulty) begin(op, name string) (fault *Fault, reached chan struct{}, crashed error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	step := Step{N: len(f.steps) + 1, Op: op, Name: name}
	f.steps = append(f.steps, step)
	fault = f.fault
	if f.crashed != nil || fault == nil || !fault.strikes(step) {
		return nil, nil, f.crashed
	}
	f.fault, f.struck = nil, true
	return fault, f.reached, nil
}

func (f *Faulty) step(ctx context.Context, op, name string, effect func() error) error {
	fault, reached, crashed := f.begin(op, name)
	if crashed != nil {
		return storage.Explain(op, f.Location(name), crashed)
	}
	if fault == nil {
		return effect()
	}
	var outcome error
	if fault.After {
		outcome = effect()
	}
	close(reached)
	if err := f.suffer(ctx, fault); err != nil {
		return storage.Explain(op, f.Location(name), err)
	}
	if fault.After {
		return outcome
	}
	return effect()
}

// stepWith is step for an effect that has a result.
func stepWith[T any](ctx context.Context, f *Faulty, op, name string, effect func() (T, error)) (result T, err error) {
	err = f.step(ctx, op, name, func() (err error) {
		result, err = effect()
		return err
	})
	return result, err
}

func (f *Faulty) suffer(ctx context.Context, fault *Fault) error {
	if fault.Block != nil {
		select {
		case <-fault.Block:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := fault.Err
	if fault.Block == nil || fault.Crash {
		err = cmp.Or(err, ErrInjected)
	}
	if fault.Crash {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.crashed = err
	}
	return err
}

// Open implements storage.Store.
func (f *Faulty) Open(ctx context.Context, name string) (storage.File, error) {
	file, err := stepWith(ctx, f, "Open", name, func() (storage.File, error) { return f.Store.Open(ctx, name) })
	if err != nil && file != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, err
}

// ReadRange implements storage.Store.
func (f *Faulty) ReadRange(ctx context.Context, name string, offset int64, into []byte) error {
	_, err := stepWith(ctx, f, "Open", name, func() (any, error) { return nil, f.Store.ReadRange(ctx, name, offset, into) })
	return err
}

// Stat implements storage.Store.
func (f *Faulty) Stat(ctx context.Context, name string) (storage.Info, error) {
	return stepWith(ctx, f, "Stat", name, func() (storage.Info, error) { return f.Store.Stat(ctx, name) })
}

// List implements storage.Store. A fault with After comes behind the last entry.
func (f *Faulty) List(ctx context.Context, dir string) iter.Seq2[storage.Entry, error] {
	return func(yield func(storage.Entry, error) bool) {
		wanted := true
		err := f.step(ctx, "List", dir, func() error {
			for entry, err := range f.Store.List(ctx, dir) {
				if err != nil {
					return err
				}
				wanted = yield(entry, nil)
				if !wanted {
					break
				}
			}
			return nil
		})
		if err != nil && wanted {
			yield(storage.Entry{}, err)
		}
	}
}

// Put implements storage.Store.
func (f *Faulty) Put(ctx context.Context, name string, data []byte, mode storage.Mode) error {
	return f.step(ctx, "Put", name, func() error { return f.Store.Put(ctx, name, data, mode) })
}

// Stage implements storage.Store. A fault with After leaves the file staged.
func (f *Faulty) Stage(ctx context.Context, name, scratch string) (storage.Staged, error) {
	inner, err := stepWith(ctx, f, "Stage", name, func() (storage.Staged, error) { return f.Store.Stage(ctx, name, scratch) })
	if err != nil {
		return nil, err
	}
	return &faultyStaged{ctx: ctx, store: f, name: name, inner: inner}, nil
}

// Publish implements storage.Store.
func (f *Faulty) Publish(ctx context.Context, name, token string) error {
	return f.step(ctx, "Publish", name, func() error { return f.Store.Publish(ctx, name, token) })
}

// Remove implements storage.Store.
func (f *Faulty) Remove(ctx context.Context, name string) error {
	return f.step(ctx, "Remove", name, func() error { return f.Store.Remove(ctx, name) })
}

type faultyStaged struct {
	ctx   context.Context
	store *Faulty
	name  string
	inner storage.Staged
}

func (s *faultyStaged) Write(p []byte) (int, error) {
	return stepWith(s.ctx, s.store, "Write", s.name, func() (int, error) { return s.inner.Write(p) })
}

func (s *faultyStaged) Seal() (string, error) {
	token, err := stepWith(s.ctx, s.store, "Seal", s.name, s.inner.Seal)
	if err != nil {
		return "", err
	}
	return token, nil
}

func (s *faultyStaged) Abort() {
	// Abort cannot report a failure; a struck one just leaves the file staged.
	_ = s.store.step(s.ctx, "Abort", s.name, func() error {
		s.inner.Abort()
		return nil
	})
}
