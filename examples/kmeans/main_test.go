package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const asProgram = "GYRE_TEST_KMEANS"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestTwoProcessesMatchSequentialLloyd(t *testing.T) {
	var data []point
	for i := range points {
		data = append(data, sample(i))
	}
	var centres [3]point
	for next := [3]point{{0, 0}, {1, 0}, {0, 1}}; next != centres; {
		centres, next = next, [3]point{}
		var counts [3]float64
		for _, p := range data {
			best := 0
			for i, c := range centres {
				if p.distance(c) < p.distance(centres[best]) {
					best = i
				}
			}
			next[best] = point{next[best].X + p.X, next[best].Y + p.Y}
			counts[best]++
		}
		for i, sum := range next {
			next[i] = point{sum.X / counts[i], sum.Y / counts[i]}
		}
	}
	var lines []string
	for _, c := range centres {
		lines = append(lines, fmt.Sprintf("centre: %.4f %.4f\n", c.X, c.Y))
	}
	slices.Sort(lines)
	want := "processes: 2\n" + strings.Join(lines, "")

	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), asProgram+"=1")
	if got, err := cmd.CombinedOutput(); err != nil || string(got) != want {
		t.Errorf("got %v and\n%swant\n%s", err, got, want)
	}
}
