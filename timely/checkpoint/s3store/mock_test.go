package s3store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// mock returns a store on a server that misbehaves in a way that the real one will not.
func mock(t *testing.T, handler http.HandlerFunc) *store {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New(s3.New(s3.Options{
		BaseEndpoint: &server.URL, UsePathStyle: true, Region: "us-east-1", HTTPClient: server.Client(),
		Credentials: credentials.NewStaticCredentialsProvider("key", "secret", ""),
		Retryer:     retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond),
	}), "bucket", "job").(*store)
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func mentions(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one that mentions %q", err, want)
	}
}

func TestServerThatIgnoresIfNoneMatchIsRefused(t *testing.T) {
	var exists atomic.Bool
	s := mock(t, func(_ http.ResponseWriter, r *http.Request) { exists.Store(r.Method == http.MethodPut) })
	for range 2 {
		if mentions(t, s.Create(t.Context(), "a", []byte("x")), "ignores If-None-Match"); exists.Load() {
			t.Error("the object was left behind")
		}
	}
}

func TestConflictIsRetried(t *testing.T) {
	var tries atomic.Int32
	s := mock(t, func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) == 1 {
			refuse(w, http.StatusConflict, "ConditionalRequestConflict")
		} else {
			refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
		}
	})
	if err := s.Create(t.Context(), "a", []byte("x")); !errors.Is(err, fs.ErrExist) {
		t.Fatalf("got %v, want the answer to the second try", err)
	}
}

// Any of these, taken for an answer about the object, would be reported as damage or
// would decide whether a run has been fenced.
func TestTroubleIsNotTakenForAShortOrMissingObject(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"request send failed": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "4")
			w.Header().Set("Content-Range", "bytes 2-5/9")
			w.WriteHeader(http.StatusPartialContent)
		},
		"NoSuchBucket":   func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "NoSuchBucket") },
		"ignores Range":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "012345678") },
		"did not answer": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		s := mock(t, handler)
		if cause == "did not answer" {
			s.patience = 20 * time.Millisecond
		}
		err := s.ReadAt(t.Context(), "a", make([]byte, 4), 2)
		if mentions(t, err, cause); errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v passes for an answer about the object", err)
		}
	}
}

func TestOpenExplainsMistakes(t *testing.T) {
	for _, url := range []string{"bucket/job", "s3://", "s3:///job", "s3://me:hunter2@bucket/job", "s3://localhost:9000/b", "s3://b/job?region=x"} {
		_, err := Open(t.Context(), url)
		if mentions(t, err, "s3://bucket/prefix"); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the password", err)
		}
	}
	for name, value := range map[string]string{
		"REGION": "", "DEFAULT_REGION": "", "ENDPOINT_URL": "", "ENDPOINT_URL_S3": "", "PROFILE": "",
		"CONFIG_FILE": os.DevNull, "SHARED_CREDENTIALS_FILE": os.DevNull, "EC2_METADATA_DISABLED": "true",
		"ACCESS_KEY_ID": "key", "SECRET_ACCESS_KEY": "secret",
	} {
		t.Setenv("AWS_"+name, value)
	}
	_, err := Open(t.Context(), "s3://bucket/job")
	mentions(t, err, "AWS_REGION")
}
