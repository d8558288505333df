// Elastic checks package elastic against the clock, on stages whose service is a
// sleep, so that there can be more workers than cores.
//
//	go run ./bench/elastic [--for 14s] model   predicted against measured latency
//	go run ./bench/elastic [--for 14s] surge   a controller under a load that rises 4x and falls
//
// It fails if a prediction is off by more than 25%, or the controller does not follow the load.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"
)

func main() {
	length := flag.Duration("for", 14*time.Second, "how long the input lasts")
	seed := flag.Uint64("seed", 1, "of the random input")
	flag.Parse()
	err := errors.New("usage: elastic [--for DURATION] [--seed N] model|surge")
	switch flag.Arg(0) {
	case "model":
		err = checkModel(context.Background(), *length, *seed)
	case "surge":
		err = checkSurge(context.Background(), *length, *seed)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "elastic:", err)
		os.Exit(1)
	}
}
