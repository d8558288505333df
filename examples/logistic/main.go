// Logistic fits a logistic regression by gradient descent. Each worker keeps a share
// of the examples and its own copy of the weights, which AllReduce keeps equal.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/launch"
)

const (
	examples = 20_000
	rounds   = 100
	rate     = 4.0
)

// truth is the model that labels the examples, and so about what should be learnt.
var truth = []float64{0.5, 2, -1, 0}

type example struct {
	Features []float64
	Label    float64
}

func predict(weights, features []float64) float64 {
	score := 0.0
	for i, x := range features {
		score += weights[i] * x
	}
	return 1 / (1 + math.Exp(-score))
}

func sample(i int) example {
	random := rand.New(rand.NewPCG(1, uint64(i)))
	e := example{Features: []float64{1, random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}}
	if random.Float64() < predict(truth, e.Features) {
		e.Label = 1
	}
	return e
}

// descend makes a vertex that turns the weights into its share of the next ones.
func descend(v *timely.Vertex, out *timely.Output[[]float64]) timely.Recv[[]float64] {
	v.Stateless()
	var mine []example
	for i := v.Worker(); i < examples; i += v.Workers() {
		mine = append(mine, sample(i))
	}
	return func(_ timely.Time, batch [][]float64) error {
		weights, share := batch[0], make([]float64, len(truth))
		if v.Worker() == 0 {
			copy(share, weights)
		}
		for _, e := range mine {
			step := rate / examples * (e.Label - predict(weights, e.Features))
			for i, x := range e.Features {
				share[i] += step * x
			}
		}
		out.Send(share)
		return nil
	}
}

// train returns the weights in process 0, and nil in the others.
func train(ctx context.Context, config timely.Config) (learnt []float64, err error) {
	g := timely.NewGraph()
	zeros := timely.Generate(g, "zeros", func(_ *timely.Vertex, out *timely.Output[[]float64]) error {
		out.Send(make([]float64, len(truth)))
		return nil
	})
	weights := loop.NewVariable(loop.New(g.Root(), "descent").Rounds(rounds), zeros)
	shares := timely.Unary(weights.Stream(), "descend", exchange.Pipeline[[]float64](), descend)
	weights.Set(timely.AllReduce(shares, func(a, b float64) float64 { return a + b }))
	timely.Subscribe(weights.Result(), func(_ uint64, copies [][]float64) error {
		learnt = copies[0]
		return nil
	})
	err = timely.Run(ctx, g, config)
	return learnt, err
}

func main() {
	var flags launch.Flags
	flags.Register(flag.CommandLine)
	flag.Parse()
	err := launch.Run(context.Background(), flags, func(ctx context.Context, config timely.Config) error {
		learnt, err := train(ctx, config)
		if learnt != nil {
			fmt.Printf("truth  %5.2f\nlearnt %5.2f\n", truth, learnt)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
