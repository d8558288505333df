package s3store_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/storetest"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/checkpoint/s3store"
)

// fresh returns an unused location on the real server that GYRE_S3 names.
func fresh(t *testing.T) string {
	if os.Getenv("GYRE_S3") == "" {
		t.Skip("GYRE_S3 is not set; run under .ci/s3")
	}
	return os.Getenv("GYRE_S3") + "/" + rand.Text()
}

func open(t *testing.T, url string) checkpoint.Store {
	store, err := s3store.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestServer(t *testing.T) {
	fresh(t)
	storetest.Contract(t, func(t *testing.T) snapshot.Store { return open(t, fresh(t)+"/a b+ü") })
}

func TestServerKeepsPrefixesApart(t *testing.T) {
	url := fresh(t)
	for seed, suffix := range []string{"/job", "/job2", "/job/inner/"} {
		job, store := storetest.Job{Seed: uint64(seed), MaxChunk: 1 << 20}, open(t, url+suffix)
		job.Recover(t, store, 0, 3)
		defer job.Recover(t, store, 3, 4)
	}
}

func TestServerListsManyPages(t *testing.T) {
	store := open(t, fresh(t))
	var group errgroup.Group
	group.SetLimit(8)
	for i := range 1010 {
		group.Go(func() error { return store.Create(t.Context(), fmt.Sprint(i)) })
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if sizes, err := store.List(t.Context()); err != nil || len(sizes) != 1010 {
		t.Fatalf("listed %d objects of 1010: %v", len(sizes), err)
	}
}

func TestServerWithRacingRuns(t *testing.T) {
	url, job := fresh(t), storetest.Job{Seed: 3}
	var runs sync.WaitGroup
	for range 3 {
		store := open(t, url)
		runs.Go(func() {
			if _, err := job.Run(t.Context(), store, 8); err != nil && !errors.Is(err, checkpoint.ErrFenced) {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	job.Recover(t, open(t, url), 8, 9)
}

func TestServerRefusals(t *testing.T) {
	url := fresh(t)
	refused := func(url, cause string) {
		t.Helper()
		_, err := checkpoint.Describe(t.Context(), open(t, url))
		if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
	refused("s3://gyre-"+strings.ToLower(rand.Text()), "NoSuchBucket")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
	refused(url, "SignatureDoesNotMatch")
}
