package store

import "errors"

// ErrUnavailable matches a failure that is an outage or an overload, so that a retry may succeed.
// Network errors, time-outs and the AWS SDK's errors are known as such without it.
var ErrUnavailable = errors.New("the store is unavailable")

// Unavailable returns an error with the given text that matches ErrUnavailable.
func Unavailable(text string) error { return &unavailableError{text} }

type unavailableError struct{ text string }

func (e *unavailableError) Error() string { return e.text }

func (*unavailableError) Is(target error) bool { return target == ErrUnavailable }
