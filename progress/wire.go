package progress

import (
	"encoding/binary"
	"errors"
	"math"
)

var errMalformed = errors.New("progress: malformed time or update")

// AppendTime appends the encoding of t, which is the same in every release.
func AppendTime(dst []byte, t Time) []byte {
	depth := t.Depth()
	dst = append(binary.AppendUvarint(dst, t.Epoch), byte(depth))
	for level := range depth {
		dst = binary.AppendUvarint(dst, uint64(t.Counter(level)))
	}
	return dst
}

// ReadTime decodes the time at the start of src and returns the rest.
func ReadTime(src []byte) (Time, []byte, error) {
	epoch, n := binary.Uvarint(src)
	if n <= 0 || n == len(src) || src[n] > MaxDepth || epoch == Never {
		return Time{}, nil, errMalformed
	}
	t, depth, src := Time{Epoch: epoch}, int(src[n]), src[n+1:]
	for level := range depth {
		counter, n := binary.Uvarint(src)
		if n <= 0 || counter > MaxIteration {
			return Time{}, nil, errMalformed
		}
		t, src = t.with(level, int(counter)), src[n:]
	}
	return t, src, nil
}

// AppendUpdates appends the encoding of a batch.
func AppendUpdates(dst []byte, updates []Update) []byte {
	for _, u := range updates {
		dst = binary.AppendUvarint(dst, uint64(u.Location))
		dst = binary.AppendVarint(AppendTime(dst, u.Time), u.Delta)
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
		t, rest, err := ReadTime(src[n:])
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
