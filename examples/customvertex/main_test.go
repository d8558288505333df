package main

func Example() {
	main()
	// Output:
	// epoch 0 [+ann +bob ann=2 bob=1]
	// epoch 1 [+cy bob=2 cy=1]
	// epoch 2 [ann=3]
}
