package scope

import (
	"bytes"
	"errors"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/shape"
)

// NewValue returns a zero T that the engine keeps for v, as [Replicated] or
// [Single] state. Call it from the factory; a restore overwrites the value afterwards.
func NewValue[T any](v *Vertex, name string, sharing Sharing) *T {
	if sharing != Replicated && sharing != Single {
		v.Fail(errors.New("a value must be Replicated or Single"))
	}
	state := new(valueState[T])
	v.Keep(name, sharing, state)
	v.lastKept().Type = shape.RecordOf[T]().Signature
	return &state.value[0]
}

type valueState[T any] struct {
	value [1]T
	saved []byte
}

func (s *valueState[T]) Save(w StateWriter) error {
	chunk, err := exchange.CodecFor[T]().Append(nil, s.value[:])
	if err == nil && (w.Full() || !bytes.Equal(chunk, s.saved)) {
		s.saved = chunk
		w.Replace(0, chunk)
	}
	return err
}

func (s *valueState[T]) Load(_ int, chunk []byte) error {
	values, _, err := exchange.CodecFor[T]().Decode(nil, chunk)
	copy(s.value[:], values)
	s.saved = chunk
	return err
}
