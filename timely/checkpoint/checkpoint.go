// Package checkpoint says where a computation keeps its checkpoints, and inspects them.
//
// [Dir] keeps them in a folder, package s3store in a bucket, and [Memory] in the
// process. A store belongs to one computation and holds its newest checkpoint. Starting a
// second computation on a store takes it over: the first fails with [ErrFenced].
package checkpoint

import (
	"context"

	"github.com/gyre/gyre/internal/snapshot"
)

// A Store is a flat set of named objects that never change. All processes of a
// computation must see the same one, and see each other's changes as soon as the call
// that made them has returned. Its methods are called concurrently.
type Store interface {
	// Create stores the pieces of data, joined, as a new object. If the name is taken,
	// it changes nothing and returns an error that matches [io/fs.ErrExist]; of several
	// calls at once, one wins. The object appears whole or not at all, even after a
	// power cut, and is durable once Create returns nil. Create does not keep data.
	Create(ctx context.Context, name string, data ...[]byte) error
	// ReadAt fills p from an object, starting at offset. The error matches
	// [io/fs.ErrNotExist] if there is no such object, and [io.EOF] if it is too short.
	ReadAt(ctx context.Context, name string, p []byte, offset int64) error
	// List returns the size of every object, by name.
	List(ctx context.Context) (map[string]int64, error)
	// Delete removes an object, if it exists.
	Delete(ctx context.Context, name string) error
}

var (
	// ErrFenced is matched by the error of a computation whose store has been opened by
	// a later one. It can no longer commit, nor delete anything that the later one needs.
	ErrFenced = snapshot.ErrFenced
	// ErrDamaged is matched when part of the newest checkpoint is missing, cut short or
	// altered. An older checkpoint is never used instead, since that could repeat output.
	ErrDamaged = snapshot.ErrDamaged
	// ErrFormat is matched when a checkpoint has a format version that this release does not read.
	ErrFormat = snapshot.ErrFormat
)
