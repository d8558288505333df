package collection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/google/btree"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// A view keeps this many earlier versions, so long as they differ from the newest by
// no more than this many changes.
const (
	keptVersions = 1024
	keptChanges  = 1 << 20
)

// A View lets any goroutine, in any process, read a collection as it stood at a
// complete epoch. Every process holds a whole copy.
//
// It keeps the last 1,024 epochs that changed the collection, or fewer if those hold over
// a million changes. To read several views at one moment, ask each for the same epoch.
type View[K, V comparable] struct {
	*timely.Probe
	keys  func(a, b K) int
	empty *btree.BTreeG[Change[K, V]]

	mu       sync.RWMutex
	versions []version[K, V] // oldest first
	changes  int             // in all but the oldest
}

type version[K, V any] struct {
	epoch   uint64
	tree    *btree.BTreeG[Change[K, V]]
	changes int
}

// A Snapshot is a collection at one epoch. It never changes, and is safe for
// concurrent use for as long as it is kept.
type Snapshot[K, V comparable] struct {
	// Epoch is the complete epoch that the snapshot shows.
	Epoch uint64
	keys  func(a, b K) int
	tree  *btree.BTreeG[Change[K, V]]
}

// NewView returns a view of a collection.
func NewView[K, V comparable](c Collection[K, V]) *View[K, V] {
	needTopLevel(c.scope, "NewView")
	keys, values := orderOf[K](c.scope), orderOf[V](c.scope)
	order := func(a, b Change[K, V]) int {
		// Weight 0 marks where a key's records begin.
		if byKey := keys(a.Key, b.Key); byKey != 0 || a.Weight == 0 || b.Weight == 0 {
			return cmp.Or(byKey, cmp.Compare(min(1, uint64(a.Weight)), min(1, uint64(b.Weight))))
		}
		return values(a.Value, b.Value)
	}
	newTree := func() *btree.BTreeG[Change[K, V]] {
		return btree.NewG(16, func(a, b Change[K, V]) bool { return order(a, b) < 0 })
	}
	view := &View[K, V]{keys: keys, empty: newTree()}
	view.versions = []version[K, V]{{tree: view.empty}}
	view.Probe = timely.Sink(c.Changes(), "view", exchange.Broadcast[Change[K, V]](), func(v *timely.Vertex) timely.Recv[Change[K, V]] {
		if v.Worker()%v.LocalWorkers() != 0 {
			v.Stateless()
			return func(timely.Time, []Change[K, V]) error { return nil }
		}
		w := &viewer[K, V]{view: view, tree: newTree(), journals: v.Worker() == 0}
		v.Keep("records", scope.Replicated, w)
		v.OnRestore(func() error {
			view.resume(v.Now().Epoch, w.tree.Clone(), v.Rebuilding())
			return nil
		})
		epochs := scope.NewPerTime(v, func(t timely.Time, changes *[]Change[K, V]) error {
			slices.SortFunc(*changes, order)
			w.apply(t.Epoch, *changes)
			*changes = nil
			return nil
		})
		return func(t timely.Time, batch []Change[K, V]) error {
			changes := epochs.At(t)
			*changes = append(*changes, batch...)
			return nil
		}
	})
	return view
}

// resume shows restored records as the epoch before the open one, unless the view has
// been running. A rebuild has nothing to show until the open epoch is complete.
func (v *View[K, V]) resume(open uint64, tree *btree.BTreeG[Change[K, V]], rebuilding bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch last := &v.versions[len(v.versions)-1]; {
	case last.tree != v.empty || open == 0:
	case rebuilding:
		last.epoch = open
	default:
		*last = version[K, V]{epoch: open - 1, tree: tree}
	}
}

// publish adds a version, unless an earlier attempt has already shown that epoch.
func (v *View[K, V]) publish(next version[K, V]) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if last := &v.versions[len(v.versions)-1]; last.epoch >= next.epoch {
		if last.tree == v.empty {
			*last = next
		}
		return
	}
	v.versions, v.changes = append(v.versions, next), v.changes+next.changes
	// The version before the newest is the one to read until that epoch is complete.
	for len(v.versions) > keptVersions || len(v.versions) > 2 && v.changes > keptChanges {
		v.versions[0], v.versions = version[K, V]{}, v.versions[1:]
		v.changes -= v.versions[0].changes
	}
}

// At waits for an epoch to complete and returns the collection as it then stood. An
// epoch that is no longer kept gives [timely.ErrGone].
func (v *View[K, V]) At(ctx context.Context, epoch uint64) (Snapshot[K, V], error) {
	if err := v.Wait(ctx, epoch); err != nil {
		return Snapshot[K, V]{}, err
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	i := sort.Search(len(v.versions), func(i int) bool { return v.versions[i].epoch > epoch })
	if i == 0 {
		return Snapshot[K, V]{}, fmt.Errorf("epoch %d is %w: the view starts at epoch %d", epoch, timely.ErrGone, v.versions[0].epoch)
	}
	return Snapshot[K, V]{epoch, v.keys, v.versions[i-1].tree}, nil
}

// Latest returns the newest complete epoch. It waits only if there is none yet.
func (v *View[K, V]) Latest(ctx context.Context) (Snapshot[K, V], error) {
	for {
		open := v.Oldest()
		v.mu.RLock()
		epoch := max(max(open, 1)-1, v.versions[0].epoch)
		if open == progress.Never {
			epoch = v.versions[len(v.versions)-1].epoch
		}
		v.mu.RUnlock()
		if snapshot, err := v.At(ctx, epoch); !errors.Is(err, timely.ErrGone) {
			return snapshot, err
		}
	}
}

// Len returns the number of distinct records.
func (s Snapshot[K, V]) Len() int { return s.tree.Len() }

// All yields every record with its weight, in order of key and then value.
func (s Snapshot[K, V]) All() iter.Seq[Change[K, V]] {
	return func(yield func(Change[K, V]) bool) { s.tree.Ascend(yield) }
}

// Values yields a key's values of positive weight, in ascending order, with their weights.
func (s Snapshot[K, V]) Values(key K) iter.Seq2[V, int64] {
	return func(yield func(V, int64) bool) {
		s.tree.AscendGreaterOrEqual(Change[K, V]{Key: key}, func(c Change[K, V]) bool {
			return s.keys(c.Key, key) == 0 && (c.Weight < 0 || yield(c.Value, c.Weight))
		})
	}
}

// Get returns a key's value, the least if it has several, and whether it has any.
func (s Snapshot[K, V]) Get(key K) (value V, ok bool) {
	for value := range s.Values(key) {
		return value, true
	}
	return value, false
}

// Contains reports whether a record is present.
func (s Snapshot[K, V]) Contains(key K, value V) bool {
	found, _ := s.tree.Get(Change[K, V]{key, value, 1})
	return found.Weight > 0
}

// viewer is the vertex of a view. It edits a copy-on-write tree and publishes clones.
type viewer[K, V comparable] struct {
	view     *View[K, V]
	tree     *btree.BTreeG[Change[K, V]]
	journals bool // it is the one that saves
	log      changeLog[Change[K, V]]
}

func (w *viewer[K, V]) add(changes []Change[K, V]) {
	for _, c := range changes {
		if old, had := w.tree.ReplaceOrInsert(c); had {
			if c.Weight = plus(c.Weight, old.Weight); c.Weight == 0 {
				w.tree.Delete(old)
			} else {
				w.tree.ReplaceOrInsert(c)
			}
		}
	}
}

func (w *viewer[K, V]) apply(epoch uint64, changes []Change[K, V]) {
	w.add(changes)
	if w.journals {
		w.log.add(w.tree.Len(), changes...)
	}
	w.view.publish(version[K, V]{epoch, w.tree.Clone(), len(changes)})
}

// Save implements scope.State.
func (w *viewer[K, V]) Save(to scope.StateWriter) error {
	return w.log.save(to, 0, func() []Change[K, V] { return slices.Collect(Snapshot[K, V]{tree: w.tree}.All()) })
}

// Load implements scope.State.
func (w *viewer[K, V]) Load(_ int, chunk []byte) error {
	changes, err := w.log.load(chunk)
	w.add(changes)
	return err
}
