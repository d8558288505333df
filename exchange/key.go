package exchange

import "github.com/gyre/gyre/internal/shape"

// Groups is the number of key groups. State is stored and moved by group, so
// a change in the number of workers only reassigns groups.
const Groups = 256

// Group returns the key group of a hash: its top 8 bits.
func Group(hash uint64) int { return int(hash >> 56) }

// A Key hashes and compares values of K in the same way in every process.
// It is safe for concurrent use.
//
// Keys are equal when their canonical forms are. All NaNs are one key, so are
// 0.0 and -0.0, and so are all [time.Time] values for one instant.
type Key[K comparable] struct{ plan *shape.Key }

// NewKey returns the Key for K, which may be built of booleans, numbers,
// strings, arrays, structs, [time.Time] and [net/netip.Addr]. Anything that
// compares by address or dynamic type is refused with an error naming the field.
func NewKey[K comparable]() (*Key[K], error) {
	plan := shape.KeyOf[K]()
	if plan.Err != nil {
		return nil, plan.Err
	}
	return &Key[K]{plan}, nil
}

// Hash returns a hash of k's canonical form. Its top 8 bits are the key's [Group]. For
// a number they come from one multiplication, which spreads runs of ids evenly but is
// not random; the other 56 are well mixed. The hash is the same on every platform and
// in every release, and is not cryptographic: someone who chooses the keys can make
// them collide.
func (key *Key[K]) Hash(k K) uint64 { return shape.Hash(key.plan, k) }

// Equal reports whether a and b have the same canonical form.
func (key *Key[K]) Equal(a, b K) bool { return shape.Equal(key.plan, a, b) }

// Canonical returns the one value that stands for all keys equal to k: times
// are in UTC with no monotonic reading, zeros are positive, and NaNs have one
// bit pattern. A NaN still differs from itself under ==.
func (key *Key[K]) Canonical(k K) K {
	if key.plan.Regular {
		return k
	}
	return shape.Canonical(key.plan, k)
}

// Regular reports whether K holds no float or time, so that Equal is == and
// Canonical changes nothing.
func (key *Key[K]) Regular() bool { return key.plan.Regular }

// HashLeading sets hashes[i] to the hash of the key with which records[i]
// starts. K must be T, or T's first field, or that field's first field and so
// on. HashLeading panics if it is not, or if hashes has no room for every record.
func HashLeading[T any, K comparable](key *Key[K], records []T, hashes []uint64) {
	shape.HashLeading[T, K](key.plan, records, hashes)
}

// GroupLeading is [HashLeading] for a caller that wants only each key's [Group], which
// for an integer costs a fraction as much.
func GroupLeading[T any, K comparable](key *Key[K], records []T, groups []uint8) {
	shape.GroupLeading(key.plan, records, groups)
}
