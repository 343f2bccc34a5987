// Package stack spares short-lived goroutines the cost of a stack that grows in steps.
package stack

import "runtime"

// Grow makes room for evaluating expressions and encoding records. Called first
// in a goroutine, it has few frames to copy.
//
//go:noinline
func Grow() {
	var frame [16 << 10]byte
	runtime.KeepAlive(&frame)
}
