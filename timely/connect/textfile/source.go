package textfile

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxWindow is the most that the zstd command accepts without being told to.
const maxWindow = 128 << 20

var errCut = errors.New("the archive is cut short")

func displayName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

// openSource returns an *os.File for a regular file. Anything else may block
// for ever in open or read, so a goroutine does both and ctx can end the wait.
// Where the system cannot interrupt that call, the goroutine ends with it.
func openSource(ctx context.Context, path string) (io.ReadCloser, error) {
	if path != "-" {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return nil, &Error{File: path, Err: errors.Unwrap(err)}
		case info.IsDir():
			return nil, &Error{File: path, Err: errors.New("is a directory")}
		case info.Mode().IsRegular():
			return os.Open(path)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func(stdin *os.File) { w.CloseWithError(copyPipe(ctx, w, stdin, path)) }(os.Stdin)
	return pipe{r, cancel}, nil
}

// copyPipe copies src, or the file at path unless that is "-".
func copyPipe(ctx context.Context, w io.Writer, src *os.File, path string) (err error) {
	if path != "-" {
		if src, err = os.Open(path); err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = src.Close() })
	}
	if _, err = io.Copy(w, src); ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

type pipe struct {
	io.Reader
	cancel context.CancelFunc
}

func (p pipe) Close() error {
	p.cancel()
	return nil
}

// A decoder turns a file's bytes into text. It reads nothing until asked to.
type decoder struct {
	name string
	src  io.ReadCloser
	text io.Reader
	err  error
}

func (d *decoder) Read(p []byte) (n int, err error) {
	if d.text == nil && d.err == nil {
		var plain io.Reader
		if plain, d.err = decompress(d.name, d.src); d.err == nil {
			d.text = transform.NewReader(plain, unicode.BOMOverride(transform.Nop))
		}
	}
	if d.err == nil {
		n, d.err = d.text.Read(p)
	}
	if errors.Is(d.err, io.ErrUnexpectedEOF) {
		d.err = errCut
	}
	return n, d.err
}

// Close closes the source. The decompressors own no goroutine.
func (d *decoder) Close() error { return d.src.Close() }

// decompress goes by the first bytes, since a pipe has no name to go by.
func decompress(name string, src io.Reader) (io.Reader, error) {
	r := bufio.NewReaderSize(src, 64<<10)
	head, err := r.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	magic, ext := string(head), filepath.Ext(name)
	switch {
	case len(magic) < 4 && (ext == ".gz" || ext == ".zst"):
		return nil, errCut
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return gzip.NewReader(r)
	case magic == "\x28\xb5\x2f\xfd", magic == "\x50\x2a\x4d\x18": // pzstd starts with a skippable frame
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	case magic == "PK\x03\x04", magic == "\xfd7zX", magic == "BZh9":
		return nil, errors.New("this is a zip, xlsx, xz or bzip2 file; only text, gzip and zstd are read")
	}
	return r, nil
}
