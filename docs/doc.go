// Package docs is the manual. Its test compiles every go block of README.md and of
// the pages here, as a user's module would.
//
// A block with a package clause is a whole file. Any other is a fragment, of
// declarations, statements or both. Its imports are added, its variables may go
// unused, and its statements run in a function that has ctx and a graph g, and
// returns an error. A comment on the lines just above the block declares what else
// it assumes:
//
//	<!-- assume: var words timely.Stream[string] -->
//
// Or it says that the block follows on from the page's previous one:
//
//	<!-- continues -->
package docs
