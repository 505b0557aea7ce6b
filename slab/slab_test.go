package slab_test

import (
	"testing"

	"pgregory.net/rapid"

	"sluice/slab"
)

func TestGetFitsWhateverWasPut(t *testing.T) {
	var pool slab.Pool[byte]
	rapid.Check(t, func(t *rapid.T) {
		pool.Put(make([]byte, rapid.IntRange(0, 5000).Draw(t, "put")))
		n := rapid.IntRange(0, 5000).Draw(t, "get")
		s := pool.Get(n)
		if len(s) != n || cap(s) > 2*n {
			t.Fatalf("Get(%d) has length %d and capacity %d", n, len(s), cap(s))
		}
		pool.Put(s)
	})
}
