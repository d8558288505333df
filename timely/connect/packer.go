package connect

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

// frameBytes is the most text that is compressed as one.
const frameBytes = 1 << 20

// A packer buffers text, and compresses it on every core. Frames end at each flush and
// at multiples of frameBytes after it, so the bytes depend neither on the cores nor on
// how epochs were grouped into commits.
type packer struct {
	open  func() (compressor, error) // nil for a plain file
	write func([]byte) error
	text  []byte
	most  int // of text
	lanes []*lane
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

type lane struct {
	compressor
	frame bytes.Buffer
}

func compressorFor(path string) func() (compressor, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".gz":
		return func() (compressor, error) { return gzip.NewWriter(nil), nil }
	case ".zst":
		return func() (compressor, error) {
			return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true), zstd.WithWindowSize(frameBytes))
		}
	}
	return nil
}

// Write leaves some text for flush, unless there has been none.
func (p *packer) Write(text []byte) (written int, err error) {
	if p.most == 0 {
		if p.most = frameBytes; p.open != nil {
			p.most *= runtime.GOMAXPROCS(0)
		}
	}
	for written < len(text) && err == nil {
		if len(p.text) == p.most {
			err = p.flush()
		}
		n := min(len(text)-written, p.most-len(p.text))
		p.text, written = append(p.text, text[written:written+n]...), written+n
	}
	return written, err
}

// flush writes one frame or more.
func (p *packer) flush() error {
	text := p.text
	if p.text = text[:0]; p.open == nil {
		return p.write(text)
	}
	n := max((len(text)+frameBytes-1)/frameBytes, 1)
	for len(p.lanes) < n {
		c, err := p.open()
		if err != nil {
			return err
		}
		p.lanes = append(p.lanes, &lane{compressor: c})
	}
	var group errgroup.Group
	for i, l := range p.lanes[:n] {
		group.Go(func() error { return l.compress(text[i*frameBytes : min((i+1)*frameBytes, len(text))]) })
	}
	err := group.Wait()
	for i := 0; i < n && err == nil; i++ {
		err = p.write(p.lanes[i].frame.Bytes())
	}
	return err
}

func (l *lane) compress(text []byte) error {
	l.frame.Reset()
	l.Reset(&l.frame)
	_, err := l.Write(text)
	return errors.Join(err, l.Close())
}
