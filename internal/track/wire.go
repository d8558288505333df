package track

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/gyre/gyre/progress"
)

var errMalformed = errors.New("progress: malformed update")

// AppendUpdates appends the encoding of a batch.
func AppendUpdates(dst []byte, updates []Update) []byte {
	for _, u := range updates {
		dst = binary.AppendUvarint(dst, uint64(u.Location))
		dst = binary.AppendVarint(progress.AppendTime(dst, u.Time), u.Delta)
	}
	return dst
}

// ReadUpdates decodes all of src and appends the updates to dst.
func ReadUpdates(dst []Update, src []byte) ([]Update, error) {
	for len(src) > 0 {
		location, n := binary.Uvarint(src)
		if n <= 0 || location > math.MaxInt32 {
			return nil, errMalformed
		}
		t, rest, err := progress.ReadTime(src[n:])
		if err != nil {
			return nil, err
		}
		delta, n := binary.Varint(rest)
		if n <= 0 {
			return nil, errMalformed
		}
		dst, src = append(dst, Update{Pointstamp{Location(location), t}, delta}), rest[n:]
	}
	return dst, nil
}
