package kafka

import (
	"encoding/hex"
	"testing"
)

// These bytes are a partition's position in the first release's checkpoints.
func TestAStoredPositionLoads(t *testing.T) {
	chunk, err := hex.DecodeString("01" + "0102030405060708090a0b0c0d0e0f10" + "3412000000000000" + "07000000" + "00000000")
	loaded := partitions{}
	if err == nil {
		err = loaded.Load(3, chunk)
	}
	want := position{[16]byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, 0x1234, 7}
	if err != nil || len(loaded) != 1 || loaded[3].position != want {
		t.Errorf("got %v, %v; want %v", loaded[3], err, want)
	}
}
