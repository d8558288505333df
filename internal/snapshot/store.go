// Package snapshot is the format of checkpoints and the protocol that commits them.
// docs/checkpoint-format.md describes both.
//
// One process calls [Open], which begins an attempt, and tells the others its
// [Attempt]; they call [Join]. Each worker loads its parts with [Checkpoint.Read]. For
// every checkpoint after that, each worker collects [Changes] and writes them, and the
// first process passes the receipts to [Log.Commit] and then calls [Log.Tidy].
//
// Changes are relative to the commit before. So once a write or a commit has failed,
// the attempt is over, and work goes on from a new Open.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strconv"
)

// Store is checkpoint.Store, which documents it. That package imports this one.
type Store interface {
	Create(ctx context.Context, name string, data ...[]byte) error
	ReadAt(ctx context.Context, name string, p []byte, offset int64) error
	List(ctx context.Context) (map[string]int64, error)
	Delete(ctx context.Context, name string) error
}

// Package checkpoint documents these errors.
var (
	ErrFenced  = errors.New("another run has taken over the checkpoint store")
	ErrDamaged = errors.New("the checkpoint is damaged")
	ErrFormat  = errors.New("unknown checkpoint format")
)

// requests is how many calls one operation makes on a store at a time.
const requests = 8

// Partial is put between an object's name and 16 hexadecimal digits to name a file
// that is still being written. Those that a crash leaves are cleaned up.
const Partial = ".partial-"

func attemptName(number uint64) string  { return fmt.Sprintf("gyre-attempt-%010d", number) }
func finishedName(number uint64) string { return fmt.Sprintf("gyre-finished-%010d", number) }
func manifestName(seq uint64) string    { return fmt.Sprintf("gyre-manifest-%012d", seq) }
func (s segment) name() string          { return fmt.Sprintf("gyre-segment-%010d-%016x", s.attempt, s.id) }

// An object is the parsed name of something that this package wrote.
type object struct {
	kind    string // "attempt", "finished", "manifest" or "segment"; empty if it is not ours
	number  uint64 // a manifest's sequence number, else the attempt's number
	partial bool
}

var objectName = regexp.MustCompile(`^gyre-(?:(attempt|finished)-(\d{10})|(manifest)-(\d{12})|(segment)-(\d{10})-[0-9a-f]{16})(` +
	regexp.QuoteMeta(Partial) + `[0-9a-f]{16})?$`)

func parseName(name string) object {
	m := objectName.FindStringSubmatch(name)
	if m == nil {
		return object{}
	}
	number, _ := strconv.ParseUint(m[2]+m[4]+m[6], 10, 64) // at most 12 digits
	return object{kind: m[1] + m[3] + m[5], number: number, partial: m[7] != ""}
}

// A listing is the sizes of a store's objects, by name.
type listing map[string]int64

func list(ctx context.Context, store Store) (listing, error) {
	objects, err := store.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing checkpoints: %w", err)
	}
	return objects, nil
}

// highest returns the greatest number among whole objects of a kind, or 0.
func (l listing) highest(kind string) (number uint64) {
	for name := range l {
		if o := parseName(name); o.kind == kind && !o.partial {
			number = max(number, o.number)
		}
	}
	return number
}

func damaged(name, how string) error { return fmt.Errorf("%w: %s %s", ErrDamaged, name, how) }

// readNeeded reads from an object that a manifest refers to, so that its absence is damage.
func readNeeded(ctx context.Context, store Store, name string, p []byte, offset int64) error {
	switch err := store.ReadAt(ctx, name, p, offset); {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return damaged(name, "is missing")
	case errors.Is(err, io.EOF):
		return damaged(name, "is cut short")
	default:
		return fmt.Errorf("reading the checkpoint: %w", err)
	}
}
