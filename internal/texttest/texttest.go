// Package texttest makes input files for the tests of readers.
package texttest

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// Must returns v, and panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Save writes a file in a new folder of the test's, and returns its path.
func Save(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	return Must(path, os.WriteFile(path, []byte(text), 0o600))
}

// Gzip returns text as one gzip member.
func Gzip(text string) string {
	var packed bytes.Buffer
	w := Must(gzip.NewWriterLevel(&packed, gzip.BestSpeed))
	Must(io.WriteString(w, text))
	Must(0, w.Close())
	return packed.String()
}

var encoder = Must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true)))

// Zstd returns text as one zstd frame.
func Zstd(text string) string { return string(encoder.EncodeAll([]byte(text), nil)) }
