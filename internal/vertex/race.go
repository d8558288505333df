//go:build race

package vertex

// poison overwrites each batch once its callback returns, so that a vertex which
// keeps one fails its tests.
const poison = true
