package connect

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/radix"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// A speller appends a record's sort key and then its line, with no line end, and
// returns where the line starts. Each worker has its own.
type speller[T any] func(dst []byte, record T) (text []byte, line int, err error)

// runBytes of lines are sorted at a time, in the cache.
const runBytes = 2 << 20

// A run is sorted entries, each after its length. An entry is a key, a line, a zero so
// that a prefix sorts first, and four bytes that give the key's length.
type run []byte

// writeSorted writes each epoch's lines in order of key, and then of text. Every
// worker spells and sorts its own records, and worker 0 only merges.
func writeSorted[T any](in timely.Stream[T], path string, header []byte, newSpeller func() speller[T]) *timely.Probe {
	runs := timely.Unary(in, "spell", exchange.Pipeline[T](), func(v *timely.Vertex, out *timely.Output[run]) timely.Recv[T] {
		v.Stateless()
		spell := newSpeller()
		epochs := scope.NewPerTime(v, func(_ timely.Time, u *unsorted) error {
			out.Send(u.take())
			return nil
		})
		return func(t timely.Time, batch []T) error {
			u := epochs.At(t)
			for _, record := range batch {
				if len(u.text) >= runBytes {
					out.Send(u.take())
					v.Yield() // or a batch of many runs would cross the network as one message
				}
				text, line, err := spell(u.text, record)
				if err != nil {
					return describeWriting(path, err)
				}
				u.text = binary.LittleEndian.AppendUint32(append(text, 0), uint32(line-len(u.text)))
				u.ends = append(u.ends, len(u.text))
			}
			return nil
		}
	})
	return timely.Deliver(runs, "write", File(path, header, merge))
}

// unsorted is the entries of the next run.
type unsorted struct {
	text []byte
	ends []int
}

func (u *unsorted) take() run {
	text, entries, start := string(u.text), make([]string, len(u.ends)), 0
	for i, end := range u.ends {
		entries[i], start = text[start:end], end
	}
	sorted := make(run, 0, len(text)+len(entries)+len(text)/128)
	for _, at := range radix.Strings(entries) {
		sorted = append(binary.AppendUvarint(sorted, uint64(len(entries[at]))), entries[at]...)
	}
	u.text, u.ends = u.text[:0], u.ends[:0]
	return sorted
}

// A cursor goes through a run.
type cursor struct{ entry, rest []byte }

func (c *cursor) advance() bool {
	size, n := binary.Uvarint(c.rest)
	c.entry, c.rest = c.rest[n:n+int(size)], c.rest[n+int(size):]
	return n > 0
}

func compareCursors(a, b *cursor) int { return bytes.Compare(a.entry, b.entry) }

// merge writes the lines of an epoch's runs, in order.
func merge(w io.Writer, epoch timely.Epoch[run]) (err error) {
	var heap []*cursor // the least entry is first
	for _, r := range epoch.Records {
		if c := (&cursor{rest: r}); c.advance() {
			heap = append(heap, c)
		}
	}
	slices.SortFunc(heap, compareCursors)
	for len(heap) > 0 && err == nil {
		c := heap[0]
		end := len(c.entry) - 4
		c.entry[end-1] = '\n'
		_, err = w.Write(c.entry[binary.LittleEndian.Uint32(c.entry[end:]):end])
		if c.entry[end-1] = 0; !c.advance() {
			c, heap = heap[len(heap)-1], heap[:len(heap)-1]
		}
		siftDown(heap, c)
	}
	return err
}

// siftDown puts c in place of a heap's first, and then where it belongs.
func siftDown(heap []*cursor, c *cursor) {
	for at := 0; at < len(heap); {
		child := 2*at + 1
		if child+1 < len(heap) && compareCursors(heap[child+1], heap[child]) < 0 {
			child++
		}
		if child >= len(heap) || compareCursors(c, heap[child]) <= 0 {
			heap[at] = c
			return
		}
		heap[at], at = heap[child], child
	}
}
