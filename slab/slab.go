// Package slab reuses slices by size, so that a small batch never pins the memory
// of a large one.
package slab

import (
	"math/bits"
	"sync"
)

// Pool holds slices in four sizes to each power of two. The zero value is ready,
// and it is safe for concurrent use.
type Pool[T any] struct {
	classes [4 * bits.UintSize]sync.Pool
}

// tried is how many sizes Get looks at before it allocates.
const tried = 4

// class returns the number of the largest size that is at most n, and that size.
func class(n int) (number, size int) {
	shift := max(bits.Len(uint(n))-3, 0)
	return 4*shift + n>>shift, n >> shift << shift
}

// Get returns a slice of length n, with room for at most as much again. It holds
// what Put was given, or zeros.
func (p *Pool[T]) Get(n int) []T {
	number, size := class(n)
	if size < n {
		number, size = class(size + 1<<max(bits.Len(uint(n))-3, 0))
	}
	for i := number; i < number+tried; i++ {
		if s, ok := p.classes[i].Get().(*[]T); ok && cap(*s) <= 2*n {
			return (*s)[:n]
		}
	}
	return make([]T, n, size)
}

// Put gives back a slice, which need not have come from Get.
func (p *Pool[T]) Put(s []T) {
	if cap(s) > 0 {
		number, size := class(cap(s))
		s = s[:0:size]
		p.classes[number].Put(&s)
	}
}
