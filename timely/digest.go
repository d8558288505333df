package timely

import (
	"fmt"

	"github.com/gyre/gyre/internal/shape"
)

// A digest stands for some records in any order, to tell whether an epoch that runs again
// after the loss of a process is the same.
type digest struct {
	Records int
	Hash    uint64
}

func digestOf[T any](records []T) digest {
	return digest{len(records), shape.RecordOf[T]().Digest(shape.Erase(records))}
}

func (d digest) plus(other digest) digest {
	return digest{d.Records + other.Records, d.Hash + other.Hash}
}

// unlike says how d differs from an earlier digest.
func (d digest) unlike(earlier digest) string {
	if d.Records == earlier.Records {
		return "as many with other contents"
	}
	return fmt.Sprint(d.Records)
}
