package mesh

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/gyre/gyre/exchange"
)

// decodeAll feeds stream to a decoder, step bytes at a time.
func decodeAll(stream []byte, step int) (frames []string, d decoder, err error) {
	for part := range slices.Chunk(stream, step) {
		if err := d.fill(bytes.NewReader(part), len(part)); err != nil {
			return nil, d, err
		}
		for {
			k, frame, ok, err := d.next()
			if err != nil {
				return frames, d, err
			} else if !ok {
				break
			}
			frames = append(frames, fmt.Sprint(k, len(frame), crc32.ChecksumIEEE(frame)))
		}
	}
	return frames, d, nil
}

func TestClaimedSizesAllocateNothing(t *testing.T) {
	for name, c := range map[string]struct {
		stream  []byte
		refused bool
	}{
		"at the limit":    {binary.LittleEndian.AppendUint32(nil, MaxFrame), false},
		"over the limit":  {binary.LittleEndian.AppendUint32(nil, MaxFrame+1), true},
		"expands too far": {appendFrame(nil, kindCompressed, binary.AppendUvarint(nil, MaxFrame+1), nil), true},
		"unknown kind":    {appendFrame(nil, kinds, nil, nil), true},
	} {
		_, d, err := decodeAll(c.stream, 1)
		if size := cap(d.buf) + cap(d.expanded); (err != nil) != c.refused || size > 64 {
			t.Errorf("%s: error %v with %d bytes allocated", name, err, size)
		}
	}
}

// FuzzDecoder checks that any bytes decode alike however they are cut, and
// that they survive as the content of a frame.
func FuzzDecoder(f *testing.F) {
	f.Add(appendFrame(appendFrame(nil, kindPlain, []byte("head"), []byte("body")), kindGoodbye, nil, nil), uint8(3))
	f.Add(appendFrame(nil, kindCompressed, s2.Encode(nil, make([]byte, 500)), nil), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		whole, _, wholeErr := decodeAll(stream, len(stream)+1)
		cut, _, cutErr := decodeAll(stream, int(step)+1)
		if !slices.Equal(whole, cut) || (wholeErr == nil) != (cutErr == nil) {
			t.Errorf("whole: %q, %v; cut: %q, %v", whole, wholeErr, cut, cutErr)
		}
		want := fmt.Sprint(kindPlain, len(stream), crc32.ChecksumIEEE(stream))
		got, _, err := decodeAll(appendFrame(appendFrame(nil, kindPlain, stream, nil), kindCompressed, s2.Encode(nil, stream), nil), int(step)+1)
		if err != nil || !slices.Equal(got, []string{want, want}) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

// FuzzReceive gives a link any bytes in place of a peer's. It must neither
// block nor panic, nor deliver more frames than the bytes could hold.
func FuzzReceive(f *testing.F) {
	wrap := func(stream byte, payload []byte) []byte {
		return append(binary.BigEndian.AppendUint32([]byte{0, yamuxData, 0, 0, 0, 0, 0, stream}, uint32(len(payload))), payload...)
	}
	f.Add(wrap(1, appendFrame(nil, kindPlain, []byte("data"), nil)))
	f.Add(wrap(3, appendFrame(nil, kindAbort, []byte(`{"Culprit":7,"Text":"x"}`), nil)))
	f.Add([]byte{0, yamuxWindowUpdate, 0, 0, 0, 0, 0, 3, 255, 255, 255, 255})
	f.Add([]byte{9, yamuxData, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0})
	f.Fuzz(func(t *testing.T, input []byte) {
		near, far := net.Pipe()
		client := make(chan *session)
		go func() { client <- must(openSession(far, true)) }()
		m := newMesh(twoHosts, nil)
		m.handler = discard{}
		l := must(newLink(m, &candidate{conn: near, socket: &socket{Conn: near}, peer: 1}))
		(<-client).close()
		m.peers = append(m.peers, l)
		defer m.release()
		l.shut = true
		for r := bytes.NewReader(input); r.Len() > 0 && !l.hasEnded(); {
			must(l.session.readFrom(r))
			if l.deliver() != nil {
				break
			}
		}
		if s := m.Stats(); s[Data].FramesReceived+s[Progress].FramesReceived > uint64(len(input)/prefixSize) {
			t.Errorf("%+v from %d bytes", s, len(input))
		}
	})
}

var twoHosts = exchange.Cluster{Hosts: []string{"a", "b"}}
