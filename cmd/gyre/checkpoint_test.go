package main

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gyre/gyre/internal/storetest"
	"github.com/gyre/gyre/timely/checkpoint"
)

func TestCheckpointCommand(t *testing.T) {
	const stored = "../../timely/checkpoint/testdata/v1"
	expect := func(t *testing.T, status int, want string, args ...string) {
		t.Helper()
		var stdout, stderr strings.Builder
		got := run(t.Context(), append([]string{"checkpoint"}, args...), &stdout, &stderr)
		if got != status || status == done && stdout.String() != want || status != done && !strings.Contains(stderr.String(), want) {
			t.Errorf("%q: status %d, want %d and %q:\n%s%s", args, got, status, want, &stdout, &stderr)
		}
	}
	for name, location := range map[string]string{
		"folder": filepath.Join(t.TempDir(), "job"),
		"s3":     os.Getenv("GYRE_S3") + "/" + rand.Text(),
	} {
		t.Run(name, func(t *testing.T) {
			if name == "s3" && os.Getenv("GYRE_S3") == "" {
				t.Skip("GYRE_S3 is not set; run under .ci/s3")
			}
			store, err := openStore(t.Context(), location)
			if err != nil {
				t.Fatal(err)
			}
			expect(t, failed, location+": there is no checkpoint", "verify", location)

			contents := storetest.Contents(t, checkpoint.Dir(stored))
			storetest.Put(t, store, contents)
			expect(t, done, "checkpoint\t2\nepoch\t9\ntime\t2027-01-04T12:00:09Z\nattempt\t2\nversion\tv1\nprocesses\t2\nworkers\t3\n"+
				"bytes\t163\nparameter\tjob\twordcount\nstate\tcount\ttotals\t19\t158\nstate\tread\tpositions\t1\t5\n", "list", location)
			expect(t, done, "checkpoint 2 is sound: epoch 9, 163 bytes\n", "verify", location)

			const segment = "gyre-segment-0000000001-add5aa874c0edf70"
			contents[segment][20] ^= 1
			storetest.Put(t, store, contents)
			expect(t, failed, segment+" fails its checksum", "verify", location)
		})
	}
	expect(t, wrongUsage, "list or verify")
	expect(t, wrongUsage, "list or verify", "show", stored)
	expect(t, wrongUsage, "a folder or an s3:// URL", "list")
	expect(t, wrongUsage, "not at gs://", "list", "gs://bucket/job")
}
