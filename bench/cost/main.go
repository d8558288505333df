// Cost is the yardstick for one-off graph jobs: a plain single-threaded program with
// no framework, after McSherry et al., "Scalability! But at what COST?".
//
//	cost wcc|bfs|pagerank GRAPH [SOURCE]
//
// It writes the rows that the gyre command does, but reads only lines of two small
// integers, which it uses as array indexes.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "cost:", err)
		os.Exit(1)
	}
}

func run(args []string, stdout io.Writer) error {
	out := rows{bufio.NewWriterSize(stdout, 1<<16)}
	var err error
	switch {
	case len(args) == 2 && args[0] == "wcc":
		err = wcc(args[1], out)
	case len(args) == 3 && args[0] == "bfs":
		err = bfs(args[1], args[2], out)
	case len(args) == 2 && args[0] == "pagerank":
		err = pagerank(args[1], out)
	default:
		err = errors.New("usage: cost wcc|bfs|pagerank GRAPH [SOURCE]")
	}
	return errors.Join(err, out.Flush())
}

// rows leaves errors to Flush.
type rows struct{ *bufio.Writer }

func (r rows) start(vertex int) []byte {
	return append(strconv.AppendInt(r.AvailableBuffer(), int64(vertex), 10), '\t')
}

func (r rows) integer(vertex int, value uint32) {
	_, _ = r.Write(append(strconv.AppendUint(r.start(vertex), uint64(value), 10), '\n'))
}

func (r rows) float(vertex int, value float64) {
	_, _ = r.Write(append(strconv.AppendFloat(r.start(vertex), value, 'g', -1, 64), '\n'))
}

// read passes on a file's numbers in batches of whole edges, with the number of
// vertices so far. The last line must have its line end.
func read(path string, use func(ends []uint32, vertices int)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text := make([]byte, 1<<18)
	var ends []uint32
	var number, largest uint32
	for inNumber := false; ; {
		n, err := file.Read(text)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, c := range text[:n] {
			if digit := c - '0'; digit < 10 {
				number, inNumber = 10*number+uint32(digit), true
			} else if inNumber {
				ends, largest = append(ends, number), max(largest, number)
				number, inNumber = 0, false
			}
		}
		whole := len(ends) &^ 1
		use(ends[:whole], int(largest)+1)
		ends = append(ends[:0], ends[whole:]...)
	}
}

// wcc is union-find with path halving, as the edges are read.
func wcc(path string, out rows) error {
	var parent []uint32
	var exists []bool
	find := func(v uint32) uint32 {
		for parent[v] != v {
			parent[v] = parent[parent[v]]
			v = parent[v]
		}
		return v
	}
	err := read(path, func(ends []uint32, vertices int) {
		for len(parent) < vertices {
			parent, exists = append(parent, uint32(len(parent))), append(exists, false)
		}
		for i := 0; i < len(ends); i += 2 {
			exists[ends[i]], exists[ends[i+1]] = true, true
			if a, b := find(ends[i]), find(ends[i+1]); a != b {
				parent[max(a, b)] = min(a, b)
			}
		}
	})
	for v := range parent {
		if exists[v] {
			out.integer(v, find(uint32(v)))
		}
	}
	return err
}

// adjacency groups a file's edges by one end: 0 for the first, or 1.
func adjacency(path string, by int) (offsets, targets []uint32, err error) {
	var chunks [][]uint32
	n := 0
	if err := read(path, func(ends []uint32, vertices int) { chunks, n = append(chunks, slices.Clone(ends)), vertices }); err != nil {
		return nil, nil, err
	}
	offsets = make([]uint32, n+2)
	for _, ends := range chunks {
		for i := by; i < len(ends); i += 2 {
			offsets[ends[i]+2]++
		}
	}
	for v := 1; v < len(offsets); v++ {
		offsets[v] += offsets[v-1]
	}
	targets = make([]uint32, offsets[n+1])
	for _, ends := range chunks {
		for i := by; i < len(ends); i += 2 {
			targets[offsets[ends[i]+1]] = ends[i^1]
			offsets[ends[i]+1]++
		}
	}
	return offsets[:n+1], targets, nil
}

func bfs(path, from string, out rows) error {
	offsets, targets, err := adjacency(path, 0)
	if err != nil {
		return err
	}
	levels := make([]uint32, len(offsets)-1) // hops plus one
	source, err := strconv.Atoi(from)
	if err != nil || source < 0 || source >= len(levels) {
		return fmt.Errorf("there is no vertex %q", from)
	}
	levels[source] = 1
	queue := append(make([]uint32, 0, len(levels)), uint32(source))
	for i := 0; i < len(queue); i++ {
		v := queue[i]
		for _, to := range targets[offsets[v]:offsets[v+1]] {
			if levels[to] == 0 {
				levels[to], queue = levels[v]+1, append(queue, to)
			}
		}
	}
	for v, level := range levels {
		if level > 0 {
			out.integer(v, level-1)
		}
	}
	return nil
}

func pagerank(path string, out rows) error {
	const iterations, damping = 20, 0.85
	offsets, sources, err := adjacency(path, 1)
	if err != nil {
		return err
	}
	// A repeated edge counts once.
	size := len(offsets) - 1
	degrees, lastTarget := make([]uint32, size), make([]uint32, size)
	var start, kept uint32
	for v, end := range offsets[1:] {
		for _, from := range sources[start:end] {
			if lastTarget[from] != uint32(v+1) {
				lastTarget[from], sources[kept] = uint32(v+1), from
				degrees[from]++
				kept++
			}
		}
		offsets[v+1], start = kept, end
	}
	var vertices []int
	for v, degree := range degrees {
		if degree > 0 || offsets[v] < offsets[v+1] {
			vertices = append(vertices, v)
		}
	}
	n := float64(len(vertices))
	ranks, shares := slices.Repeat([]float64{1 / n}, size), make([]float64, size)
	for range iterations {
		var sunk float64
		for _, v := range vertices {
			if degrees[v] == 0 {
				sunk += ranks[v]
			} else {
				shares[v] = ranks[v] / float64(degrees[v])
			}
		}
		base := (1-damping)/n + damping*sunk/n
		for _, v := range vertices {
			var sum float64
			for _, from := range sources[offsets[v]:offsets[v+1]] {
				sum += shares[from]
			}
			ranks[v] = base + damping*sum
		}
	}
	for _, v := range vertices {
		out.float(v, ranks[v])
	}
	return nil
}
