// Package s3store keeps checkpoints in Amazon S3 or a compatible server.
//
// The server must honour "If-None-Match: *" on PutObject, which is how two runs are kept
// from overwriting each other. A store tests that with its first write, and refuses
// a server that does not. The permissions needed are s3:ListBucket, s3:GetObject,
// s3:PutObject and s3:DeleteObject.
package s3store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/gyre/gyre/timely/checkpoint"
)

// Open returns the store at a URL of the form s3://bucket/prefix. Credentials, region and
// endpoint come from where the AWS CLI finds them: AWS_ACCESS_KEY_ID, AWS_REGION,
// AWS_ENDPOINT_URL, profiles, roles and so on. With an endpoint of your own, the bucket is
// addressed by path and the region defaults to us-east-1.
func Open(ctx context.Context, url string) (checkpoint.Store, error) {
	path, ok := strings.CutPrefix(url, "s3://")
	bucket, prefix, _ := strings.Cut(path, "/")
	if !ok || bucket == "" || strings.ContainsAny(bucket, "@:") || strings.Contains(path, "?") {
		// The URL is not repeated, as it may hold a password.
		return nil, errors.New("an S3 location must have the form s3://bucket/prefix; " +
			"the server and credentials come from AWS_ENDPOINT_URL and the other AWS variables")
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		if o.BaseEndpoint != nil {
			o.UsePathStyle = true
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired // not every server has trailers
			if o.Region == "" {
				o.Region = "us-east-1"
			}
		}
	})
	if client.Options().Region == "" {
		return nil, fmt.Errorf("%s: no AWS region is set: set AWS_REGION, or AWS_ENDPOINT_URL for another server", url)
	}
	return New(client, bucket, prefix), nil
}

// New returns the store in a folder of an existing bucket. The prefix may be empty. A
// request, with its retries, fails after 30 seconds plus 4 for each MiB that it moves.
func New(client *s3.Client, bucket, prefix string) checkpoint.Store {
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	return &store{client: client, bucket: bucket, prefix: prefix, patience: 30 * time.Second}
}

type store struct {
	client         *s3.Client
	bucket, prefix string
	patience       time.Duration
	trusted        atomic.Bool // the server has been seen to honour If-None-Match
}

func (s *store) String() string { return "s3://" + s.bucket + "/" + s.prefix }

// request runs one request under a deadline, and gives its error the meaning that
// [checkpoint.Store] requires.
func (s *store) request(ctx context.Context, op, name string, size int, do func(context.Context) error) error {
	limit := s.patience + time.Duration(size>>18)*time.Second
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := do(limited)
	if err == nil {
		return nil
	}
	var code string
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		code = answer.ErrorCode()
	}
	switch {
	case code == "NoSuchKey":
		err = fs.ErrNotExist
	case code == "PreconditionFailed":
		err = fs.ErrExist
	case code == "InvalidRange" || errors.Is(err, errShort):
		err = io.EOF
	case ctx.Err() == nil && limited.Err() != nil:
		err = fmt.Errorf("the server did not answer within %v", limit)
	case errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist):
		// A dropped connection or a missing credentials file says nothing about the object.
		err = errors.New(err.Error())
	}
	return &fs.PathError{Op: op, Path: s.String() + name, Err: err}
}

var errShort = errors.New("the object is too short")

func (s *store) Create(ctx context.Context, name string, data ...[]byte) error {
	if err := s.put(ctx, name, bytes.Join(data, nil)); err != nil || s.trusted.Load() {
		return err
	}
	// The server must refuse to create the object again.
	switch err := s.put(ctx, name, nil); {
	case errors.Is(err, fs.ErrExist):
		s.trusted.Store(true)
		return nil
	case err != nil:
		return err
	}
	return errors.Join(
		fmt.Errorf("%s cannot hold checkpoints: its server ignores If-None-Match, so two runs could overwrite each other", s),
		s.Delete(ctx, name))
}

func (s *store) put(ctx context.Context, name string, data []byte) error {
	return s.request(ctx, "create", name, len(data), func(ctx context.Context) error {
		_, err := s.client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: &s.bucket, Key: new(s.prefix + name), Body: bytes.NewReader(data), IfNoneMatch: new("*"),
		}, func(o *s3.Options) {
			// S3's answer while another request is writing the same key.
			o.Retryer = retry.AddWithErrorCodes(o.Retryer, "ConditionalRequestConflict")
		})
		return err
	})
}

func (s *store) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if len(p) == 0 {
		return ctx.Err()
	}
	return s.request(ctx, "read", name, len(p), func(ctx context.Context) error {
		out, err := s.client.GetObject(ctx, &s3.GetObjectInput{
			Bucket: &s.bucket, Key: new(s.prefix + name), Range: new(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)),
		})
		if err != nil {
			return err
		}
		defer out.Body.Close()
		if out.ContentLength != nil && *out.ContentLength < int64(len(p)) {
			return errShort
		} else if out.ContentRange == nil && offset > 0 {
			return errors.New("the server ignores Range")
		}
		_, err = io.ReadFull(out.Body, p)
		return err
	})
}

func (s *store) List(ctx context.Context) (map[string]int64, error) {
	sizes := map[string]int64{}
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &s.prefix, Delimiter: new("/")})
	for pages.HasMorePages() {
		err := s.request(ctx, "list", "", 0, func(ctx context.Context) error {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return err
			}
			for _, object := range page.Contents {
				if name := strings.TrimPrefix(aws.ToString(object.Key), s.prefix); name != "" {
					sizes[name] = aws.ToInt64(object.Size)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

func (s *store) Delete(ctx context.Context, name string) error {
	err := s.request(ctx, "delete", name, 0, func(ctx context.Context) error {
		_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: new(s.prefix + name)})
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
