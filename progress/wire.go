package progress

import (
	"encoding/binary"
	"errors"
)

var errMalformed = errors.New("progress: malformed time")

// AppendTime appends the encoding of t, for state that a vertex saves. It is the same
// in every release.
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
