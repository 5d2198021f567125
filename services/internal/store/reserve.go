package store

import "context"

type reserveKey struct{}

// UseDiskReserve returns a context whose writes go on while the disk is nearly full, for as long as
// there is any room. It is for the small writes that redirects need, and for finishing work that was
// accepted earlier.
func UseDiskReserve(ctx context.Context) context.Context {
	return context.WithValue(ctx, reserveKey{}, true)
}

// MayUseDiskReserve reports whether ctx comes from UseDiskReserve.
func MayUseDiskReserve(ctx context.Context) bool { return ctx.Value(reserveKey{}) != nil }
