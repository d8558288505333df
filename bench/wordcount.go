package main

import (
	"context"
	"encoding/binary"
	"math/bits"
	"runtime"
	"slices"
	"strconv"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

func init() {
	register(Case{Name: "wordcount", About: "running counts of 5M words, over 500 epochs", Run: wordcount})
}

const wordsInLine = 10

type wordCount = timely.Pair[string, int64]

func wordcount(ctx context.Context, t *Trial) error {
	rounds, lines, vocabulary := t.Size("rounds", 500, 5), t.Size("lines", 1000, 41), t.Size("words", 100_000, 300)
	words := rounds * lines * wordsInLine
	t.Expect(func() Answer {
		counts, sum := make([]int64, vocabulary), int64(0)
		for j := range words {
			word := draw(j) % uint64(vocabulary)
			counts[word]++
			sum += counts[word]
		}
		return Answer{"rows": int64(words), "sum": sum}
	})
	text := writeText(t, rounds, lines, vocabulary)
	runtime.GC() // as package testing does, so that the clock owes nothing to the preparation

	elapsed, err := t.Time(ctx, func(g *timely.Graph) {
		lines := inStep(g, rounds, func(v *timely.Vertex, epoch int, out *timely.Output[string]) {
			out.Forward(text[epoch][v.Worker()])
			text[epoch][v.Worker()] = nil
		})
		words := timely.Unary(lines, "split", exchange.Pipeline[string](), splitWords)
		counts := timely.Unary(words, "count", exchange.ByValue[string](), runningCounts)
		timely.Sink(counts, "sum", exchange.Pipeline[wordCount](), func(*timely.Vertex) timely.Recv[wordCount] {
			rows, sum := t.Tally("rows"), t.Tally("sum")
			return func(_ timely.Time, batch []wordCount) error {
				*rows += int64(len(batch))
				for _, word := range batch {
					*sum += word.Value
				}
				return nil
			}
		})
	})
	t.Report("records_per_s", float64(words)/elapsed.Seconds())
	return err
}

// splitWords cuts lines at ASCII white space. The words share their line's bytes.
func splitWords(_ *timely.Vertex, out *timely.Output[string]) timely.Recv[string] {
	return func(_ timely.Time, lines []string) error {
		for _, line := range lines {
			start := 0
			for from := 0; from < len(line); from += 64 {
				for low := lowBytes(line, from); low != 0; low &= low - 1 {
					i := from + bits.TrailingZeros64(low)
					if c := line[i]; c == ' ' || '\t' <= c && c <= '\r' {
						if i > start {
							out.Send(line[start:i])
						}
						start = i + 1
					}
				}
			}
			if start < len(line) {
				out.Send(line[start:])
			}
		}
		return nil
	}
}

// lowBytes has a bit for each of up to 64 bytes, from one on, that may be a blank.
func lowBytes(line string, from int) (low uint64) {
	if rest := line[from:]; len(rest) >= 64 {
		b := []byte(rest[:64])
		return lowOfEight(b) | lowOfEight(b[8:])<<8 | lowOfEight(b[16:])<<16 | lowOfEight(b[24:])<<24 |
			lowOfEight(b[32:])<<32 | lowOfEight(b[40:])<<40 | lowOfEight(b[48:])<<48 | lowOfEight(b[56:])<<56
	}
	if len(line) < 8 {
		return 1<<len(line) - 1 // the caller looks at each
	}
	i := from
	for ; i+8 < len(line); i += 8 {
		low |= lowOfEight([]byte(line[i:i+8])) << ((i - from) & 63)
	}
	return low | lowOfEight([]byte(line[len(line)-8:]))>>((i+8-len(line))&63)<<((i-from)&63)
}

func lowOfEight(b []byte) uint64 {
	const ones, gather = 0x0101010101010101, 0x0002040810204081
	eight := binary.LittleEndian.Uint64(b)
	return (ones << 7 &^ (eight | ones<<7 - ones*(' '+1) | eight)) * gather >> 56
}

// runningCounts holds an epoch's words until it is complete, then sends each with its count so far.
func runningCounts(v *timely.Vertex, out *timely.Output[wordCount]) timely.Recv[string] {
	counts := scope.NewKeyed[string, int64](v, "counts")
	held := scope.NewPerTime(v, func(_ timely.Time, words *[]string) error {
		for run := range slices.Chunk(*words, 1024) {
			for i, count := range scope.PutLeading(counts, run) {
				*count++
				out.Send(wordCount{Key: run[i], Value: *count})
			}
		}
		*words = (*words)[:0]
		return nil
	})
	return func(at timely.Time, batch []string) error {
		words := held.At(at)
		*words = append(*words, batch...)
		return nil
	}
}

// writeText returns the lines that this process's workers send, by epoch and worker.
func writeText(t *Trial, rounds, lines, vocabulary int) [][][]string {
	text := make([][][]string, rounds)
	var line []byte
	for epoch := range text {
		text[epoch] = make([][]string, t.Workers())
		for l := epoch * lines; l < (epoch+1)*lines; l++ {
			worker := l % t.Workers()
			if worker/t.Config.Workers != t.Config.Cluster.Process {
				continue
			}
			line = line[:0]
			for j := range wordsInLine {
				line = strconv.AppendUint(append(line, " w"...), draw(l*wordsInLine+j)%uint64(vocabulary), 10)
			}
			text[epoch][worker] = append(text[epoch][worker], string(line[1:]))
		}
	}
	return text
}
