package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestDashboardShowsEveryProcess(t *testing.T) {
	cmd := command(t, "wcc", file(t, "graph", "1 2\n2 3\n"), "--changes", "-", "--processes", "2", "--workers", "1", "--dashboard", ":0")
	changes, _ := cmd.StdinPipe()
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	messages := bufio.NewReader(stderr)
	line, _ := messages.ReadString('\n')
	_, url, _ := strings.Cut(strings.TrimSpace(line), "the dashboard is at ")
	if !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("the first message is %q", line)
	}
	for path, want := range map[string]string{
		"": "<title>Gyre</title>", "view.json": `"title":"gyre wcc"`, "metrics": `gyre_process_stale{process="1"} 0`,
	} {
		var body []byte
		for deadline := time.Now().Add(20 * time.Second); !strings.Contains(string(body), want); time.Sleep(20 * time.Millisecond) {
			response, err := http.Get(url + path)
			if err != nil || time.Now().After(deadline) {
				t.Fatalf("/%s lacks %s: %v\n%s", path, want, err, body)
			}
			body, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
	}
	http.DefaultClient.CloseIdleConnections()
	changes.Close()
	rest, _ := io.ReadAll(messages)
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v: %s", err, rest)
	}
}

func TestDashboardThatCannotListenStopsTheJob(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	got := gyre(t, "one word", "wordcount", "-", "--dashboard", taken.Addr().String())
	if got.status != 1 || got.stdout != "" || !strings.Contains(got.stderr, "--dashboard") {
		t.Errorf("got %+v", got)
	}
}
