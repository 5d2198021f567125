package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// fields holds the flags that shorten and edit share. A flag that was not given is nil.
type fields struct {
	Title          *string           `env:"-" help:"The link's title."`
	Tags           []string          `env:"-" name:"tag" aliases:"tags" help:"A tag. Repeat the flag, or separate tags with commas."`
	Metadata       map[string]string `env:"-" mapsep:"none" placeholder:"KEY=VALUE" help:"A metadata entry. Can be repeated."`
	Campaign       *string           `env:"-" placeholder:"NAME" help:"The campaign that the link's clicks count for."`
	ExpiresAt      *timeFlag         `env:"-" placeholder:"TIME" help:"When the link stops redirecting: RFC 3339, a date (UTC), or a time from now such as 12h or 30d."`
	StartsAt       *timeFlag         `env:"-" placeholder:"TIME" help:"When the link starts redirecting, in the same formats as --expires-at."`
	Disabled       *bool             `env:"-" negatable:"enabled" help:"Disable or enable the link."`
	RedirectStatus *int32            `env:"-" placeholder:"STATUS" help:"The HTTP status of the redirect: 301, 302 (the default), 307 or 308."`
	Password       *string           `env:"-" xor:"password" help:"A password that visitors must give. Other users of this machine can see arguments."`
	PasswordStdin  bool              `env:"-" xor:"password" help:"Read the password from the first line of standard input."`
	MaxClicks      *int64            `env:"-" placeholder:"N" help:"The total number of clicks after which the link expires."`
	ForwardQuery   *bool             `env:"-" negatable:"" help:"Pass the visitor's query on to the destination."`
	Rules          []rule            `env:"-" name:"rule" sep:"none" placeholder:"NAME=VALUE,url=URL" help:"Send some visitors elsewhere, by country, system, device or language: system=ios,country=DE,url=URL. Can be repeated; the first match wins."`
	Variants       []variant         `env:"-" name:"variant" sep:"none" placeholder:"[WEIGHT=]URL" help:"One destination of an A/B split, with a weight of 1 by default. Can be repeated."`

	TrackConversions *bool `env:"-" negatable:"" help:"Add the parameter kurz_id to the destination, with which a conversion can be reported."`
}

// changes returns the fields, and the names of those that were given.
func (f *fields) changes() (*kurzv1.LinkChanges, givenFields, error) {
	var given givenFields
	given.note("title", f.Title != nil)
	given.note("tags", f.Tags != nil)
	given.note("metadata", f.Metadata != nil)
	given.note("expires_at", f.ExpiresAt != nil)
	given.note("starts_at", f.StartsAt != nil)
	given.note("disabled", f.Disabled != nil)
	given.note("redirect_status", f.RedirectStatus != nil)
	given.note("password", f.Password != nil || f.PasswordStdin)
	given.note("max_clicks", f.MaxClicks != nil)
	given.note("forward_query", f.ForwardQuery != nil)
	given.note("rules", f.Rules != nil)
	given.note("variants", f.Variants != nil)
	given.note("campaign", f.Campaign != nil)
	given.note("track_conversions", f.TrackConversions != nil)

	password, err := f.password()
	if err != nil {
		return nil, nil, err
	}
	changes := &kurzv1.LinkChanges{
		Title:          orZero(f.Title),
		Tags:           f.Tags,
		Metadata:       f.Metadata,
		ExpiresAt:      f.ExpiresAt.timestamp(),
		StartsAt:       f.StartsAt.timestamp(),
		Disabled:       orZero(f.Disabled),
		RedirectStatus: orZero(f.RedirectStatus),
		Password:       password,
		MaxClicks:      orZero(f.MaxClicks),
		ForwardQuery:   orZero(f.ForwardQuery),

		Campaign:         orZero(f.Campaign),
		TrackConversions: orZero(f.TrackConversions),
	}
	for _, r := range f.Rules {
		changes.Rules = append(changes.Rules, r.message)
	}
	for _, v := range f.Variants {
		changes.Variants = append(changes.Variants, v.message)
	}
	return changes, given, nil
}

func (f *fields) password() (string, error) {
	if f.Password == nil && !f.PasswordStdin {
		return "", nil
	}
	password := orZero(f.Password)
	if f.PasswordStdin {
		var err error
		if password, err = readPassword(); err != nil {
			return "", fmt.Errorf("--password-stdin: %w", err)
		}
	}
	// An unset shell variable must not leave a link without a password.
	if password == "" {
		return "", errors.New("the password is empty; give one, or remove a link's with `kurz edit --clear password`")
	}
	return password, nil
}

func readPassword() (string, error) {
	if fd := int(os.Stdin.Fd()); term.IsTerminal(fd) {
		fmt.Fprint(os.Stderr, "Password: ")
		defer fmt.Fprintln(os.Stderr)
		password, err := term.ReadPassword(fd)
		return string(password), err
	}
	// This limit is well above the server's, so the server rejects a password that was truncated
	// here.
	line, err := bufio.NewReader(io.LimitReader(os.Stdin, 64<<10)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	return strings.TrimRight(line, "\r\n"), nil
}

func orZero[T comparable](p *T) (zero T) {
	if p == nil {
		return zero
	}
	return *p
}
