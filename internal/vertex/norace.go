//go:build !race

package vertex

const poison = false
