package main

func Example() {
	main()
	// Output:
	// 987654321 has root 9 after 2 passes
	// 199 has root 1 after 3 passes
	// 7 has root 7 after 0 passes
}
