package mesh

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/gyre/gyre/exchange"
)

// MaxFrame is the size limit of a frame, compressed or not.
const MaxFrame = 64 << 20

// On a lane, a frame follows a little-endian uint32 that has its kind in the
// top four bits and its length in the rest.
const (
	prefixSize = 4
	kindShift  = 28
)

type kind uint8

const (
	kindPlain      kind = iota
	kindCompressed      // an S2 block
	kindHeartbeat
	kindGoodbye // no more frames for the handler on this lane
	kindAbort   // an abortNotice
	kinds
)

func frameTooLarge(size int) error {
	return fmt.Errorf("a frame of %d bytes is over the limit of %d", size, MaxFrame)
}

func appendFrame(dst []byte, k kind, head, body []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(k)<<kindShift|uint32(len(head)+len(body)))
	return append(append(dst, head...), body...)
}

// A decoder cuts a lane's bytes into frames. Its buffer grows with the bytes
// that arrive, not with the length that a prefix claims.
type decoder struct {
	buf      []byte
	start    int // of the first frame not yet returned
	expanded []byte
}

// fill reads exactly n more bytes, and invalidates the frames returned so far.
func (d *decoder) fill(r io.Reader, n int) error {
	if d.start > 0 {
		d.buf = d.buf[:copy(d.buf, d.buf[d.start:])]
		d.start = 0
	}
	have := len(d.buf)
	d.buf = slices.Grow(d.buf, n)[:have+n]
	_, err := io.ReadFull(r, d.buf[have:])
	return err
}

// next returns the next whole frame, if there is one. It turns a compressed
// frame into a plain one, valid until the next call.
func (d *decoder) next() (k kind, frame []byte, ok bool, err error) {
	rest := d.buf[d.start:]
	if len(rest) < prefixSize {
		return 0, nil, false, nil
	}
	prefix := binary.LittleEndian.Uint32(rest)
	k, size := kind(prefix>>kindShift), int(prefix&(1<<kindShift-1))
	switch {
	case k >= kinds:
		return 0, nil, false, fmt.Errorf("a frame has the unknown kind %d", k)
	case size > MaxFrame:
		return 0, nil, false, frameTooLarge(size)
	case len(rest) < prefixSize+size:
		return 0, nil, false, nil
	}
	d.start += prefixSize + size
	frame = rest[prefixSize : prefixSize+size : prefixSize+size]
	if k != kindCompressed {
		return k, frame, true, nil
	}
	if size, err = s2.DecodedLen(frame); err != nil {
		return 0, nil, false, err
	} else if size > MaxFrame {
		return 0, nil, false, frameTooLarge(size)
	}
	d.expanded, err = s2.Decode(d.expanded[:cap(d.expanded)], frame)
	return kindPlain, d.expanded, err == nil, err
}

// trim gives back the memory that a burst left behind.
func (d *decoder) trim() {
	if d.start == len(d.buf) {
		d.buf, d.start = trimmed(d.buf), 0
	}
	d.expanded = trimmed(d.expanded)
}

// trimmed empties b, and drops it if it is larger than steady traffic needs.
func trimmed(b []byte) []byte {
	if cap(b) > 1<<20 {
		return nil
	}
	return b[:0]
}

// An abortNotice is why a process stops.
type abortNotice struct {
	Culprit *int // the process at fault, if not the sender
	Lost    bool
	Text    string
}

// maxAbortText leaves room for a long stack trace.
const maxAbortText = 256 << 10

func encodeAbort(err error) []byte {
	var notice abortNotice
	if peer, ok := errors.AsType[*exchange.PeerError](err); ok {
		notice.Culprit, notice.Lost, err = &peer.Process, errors.Is(peer, exchange.ErrPeerLost), peer.Err
	}
	notice.Text = fmt.Sprint(err)
	notice.Text = notice.Text[:min(len(notice.Text), maxAbortText)]
	frame, _ := json.Marshal(notice) // these field types always encode
	return frame
}

// Error returns the sender's text.
func (n *abortNotice) Error() string { return n.Text }

// Is keeps a relayed loss a loss.
func (n *abortNotice) Is(target error) bool { return n.Lost && target == exchange.ErrPeerLost }

// decodeAbort returns the error that a peer's notice stands for.
func (m *Mesh) decodeAbort(from int, frame []byte) error {
	notice := new(abortNotice)
	if err := json.Unmarshal(frame, notice); err != nil {
		return m.blame(from, fmt.Errorf("unreadable abort notice: %w", err))
	}
	if c := notice.Culprit; c != nil && *c >= 0 && *c < len(m.hosts) {
		from = *c
	}
	return m.blame(from, notice)
}
