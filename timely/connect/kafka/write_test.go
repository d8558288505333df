package kafka

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
)

func (b *bench) open(topic, job string, number, want uint64) *sink[string] {
	b.t.Helper()
	s := newSink(b.Cluster, topic, message, WriteOptions{})
	position, err := s.Open(b.ctx, timely.Attempt{Job: job, Number: number})
	must(b.t, err)
	b.t.Cleanup(func() { must(b.t, s.Close(false)) })
	if position != want {
		b.t.Fatalf("attempt %d opened at %d, want %d", number, position, want)
	}
	return s
}

func epochOf(number uint64, values ...string) []timely.Epoch[string] {
	return []timely.Epoch[string]{{Number: number, Records: values}}
}

func TestALaterAttemptResumesAndFences(t *testing.T) {
	b := newBench(t)
	topic := b.topic(2)
	first := b.open(topic, "job", 1, 0)
	must(t, first.Commit(b.ctx, epochOf(0, "a"), 1))
	must(t, first.Commit(b.ctx, epochOf(4, "b"), 5))
	// It freezes with all but the end of a transaction sent.
	must(t, first.client.BeginTransaction())
	must(t, first.produce(b.ctx, epochOf(5, "never")))
	must(t, first.addPosition(b.ctx, 6))

	second := b.open(topic, "job", 2, 5)
	expectError(t, first.describe(first.client.EndTransaction(b.ctx, true)), "has taken over")
	must(t, second.Commit(b.ctx, epochOf(5, "c"), 6))
	third := b.open(topic, "job", 3, 6)
	for range 2 {
		expectError(t, second.Commit(b.ctx, epochOf(6, "never"), 7), "has taken over")
	}

	for number, want := range map[uint64]string{0: "has taken over", 3: "another sink"} {
		_, err := newSink(b.Cluster, topic, message, WriteOptions{}).Open(b.ctx, timely.Attempt{Job: "job", Number: number})
		expectError(t, err, want)
	}
	must(t, third.Commit(b.ctx, epochOf(6, "d"), 7))
	b.open(topic, "other", 1, 0)
	expect(t, b.consume(topic, 2), "a", "b", "c", "d")
}

func TestAFailedCommitLeavesNothing(t *testing.T) {
	f, cluster := fake(t)
	b := benchOn(t, cluster)
	topic := b.topic(1)
	s := b.open(topic, "job", 1, 0)
	f.ControlKey(kmsg.AddOffsetsToTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.AddOffsetsToTxnResponse)
		response.ErrorCode = kerr.GroupAuthorizationFailed.Code
		return response, nil, true
	})
	expectError(t, s.Commit(b.ctx, epochOf(0, "never"), 1), "GROUP_AUTHORIZATION_FAILED")
	must(t, s.Close(false))
	expect(t, b.consume(topic, 1))

	s = b.open(topic, "job", 2, 0)
	expectError(t, s.Commit(b.ctx, epochOf(0, "never", strings.Repeat("x", 2<<20)), 1), "MESSAGE_TOO_LARGE")
	b.open(topic, "job", 3, 0)
	expect(t, b.consume(topic, 1))
	_, err := newSink(b.Cluster, "absent", message, WriteOptions{}).Open(b.ctx, timely.Attempt{})
	expectError(t, err, "topic absent: the topic does not exist")
}

// kcat runs librdkafka's client, which shares no code with ours.
func (b *bench) kcat(input string, args ...string) []string {
	cmd := exec.CommandContext(b.ctx, "kcat", append([]string{"-b", strings.Join(b.Brokers, ","), "-q"}, args...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		b.t.Fatalf("kcat %v: %v: %s", args, err, &stderr)
	}
	return strings.Fields(string(out))
}

func (b *bench) kcatConsume(topic, isolation, format string) []string {
	return b.kcat("", "-C", "-t", topic, "-e", "-o", "beginning", "-X", "isolation.level="+isolation, "-X", "fetch.wait.max.ms=10", "-f", format)
}

func hasKcat() bool {
	_, err := exec.LookPath("kcat")
	return err == nil
}

func TestAgainstKcat(t *testing.T) {
	if !hasKcat() {
		t.Skip("kcat is not installed")
	}
	type visit struct {
		User string `json:"user"`
		N    int    `json:"n"`
	}
	b := newBench(t)
	in, out := b.topic(3), b.topic(3)
	b.kcat(`ann={"user":"ann","n":1}`+"\n"+`bob={"user":"bob","n":2}`+"\n"+`cy={"user":"cy","n":3}`+"\n",
		"-P", "-t", in, "-K", "=", "-z", "gzip", "-X", "partitioner=murmur2")
	abandoned := b.open(out, "job", 1, 0)
	must(t, abandoned.client.BeginTransaction())
	must(t, abandoned.produce(b.ctx, epochOf(0, "aborted")))
	b.open(out, "job", 2, 0)

	g := timely.NewGraph()
	visits := Read(g, b.Cluster, in, DecodeJSON[visit](connect.ReadOptions{}), ReadOptions{StopAtEnd: true})
	Write(visits, b.Cluster, out, EncodeJSON(func(v visit) string { return v.User }), WriteOptions{})
	must(t, timely.Run(b.ctx, g, timely.Config{Workers: 2}))
	want := b.kcatConsume(in, "read_committed", "%p/%k/%s\n")
	expect(t, b.kcatConsume(out, "read_committed", "%p/%k/%s\n"), want...)
	if all := b.kcatConsume(out, "read_uncommitted", "%s\n"); len(want) != 3 || len(all) != 4 {
		t.Fatalf("%q went in, and %q were written", want, all)
	}
}
