package links

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/store"
)

// metered counts the links that List reads, and inflates those whose title is "huge".
type metered struct {
	store.Links
	huge string
	read int
}

func (m *metered) List(ctx context.Context, q store.ListQuery) (store.Page, error) {
	page, err := m.Links.List(ctx, q)
	m.read += len(page.Links)
	for i := range page.Links {
		if page.Links[i].Title == "huge" {
			page.Links[i].Title = m.huge
		}
	}
	return page, err
}

func TestPagesAreAsFullAsFitsAndReadLittleMore(t *testing.T) {
	f := newFixture(t)
	meter := &metered{Links: f.Links, huge: strings.Repeat("x", 190<<10)}
	f.Links = meter
	// Newest first, 60 small links come before 80 huge ones.
	var want []string
	for i := range 140 {
		d := plain
		if i < 80 {
			d.Title = "huge"
		}
		f.pass(time.Second)
		want = slices.Insert(want, 0, f.create(d, "").Code)
	}

	for size, lengths := range map[int][]int{1000: {75, 16, 16, 16, 16, 1}, 55: {55, 21, 16, 16, 16, 16}} {
		var got []string
		token := ""
		for i, length := range lengths {
			meter.read = 0
			page, next, err := f.List(t.Context(), owner, Filter{}, size, token)
			if err != nil || len(page) != length || (next == "") != (i == len(lengths)-1) {
				t.Fatalf("size %d: page %d has %d links and the token %q (%v), want %d links", size, i, len(page), next, err, length)
			}
			if i > 0 && meter.read > defaultPageSize+length {
				t.Errorf("size %d: page %d read %d links to keep %d", size, i, meter.read, length)
			}
			for _, l := range page {
				got = append(got, l.Code)
			}
			token = next
		}
		if !slices.Equal(got, want) {
			t.Errorf("size %d: got %v, want %v", size, got, want)
		}
	}
}

func FuzzPageTokenStaysInItsWorkspace(z *testing.F) {
	f := newFixture(z)
	for range 3 {
		f.create(plain, "")
		f.must(f.Create(z.Context(), stranger, plain, ""))
	}
	_, theirs, err := f.List(z.Context(), stranger, Filter{}, 1, "")
	if err != nil || theirs == "" {
		z.Fatalf("got the token %q, %v", theirs, err)
	}
	for _, seed := range []string{theirs, theirs[1:], theirs[:len(theirs)-2], "", "!", "\x00\x00\x00\x00\x00\x00\x00\x00\x00"} {
		z.Add(seed)
	}
	z.Fuzz(func(t *testing.T, input string) {
		// A fuzzer can't guess checksums, so the input also goes in behind valid ones.
		once := envelope.Seal(cursorTokenVersion, []byte(input))
		twice := envelope.Seal(cursorTokenVersion, once)
		for _, token := range []string{input, base64.RawURLEncoding.EncodeToString(once), base64.RawURLEncoding.EncodeToString(twice)} {
			page, _, err := f.List(t.Context(), owner, Filter{}, 0, token)
			if err != nil {
				wantField(t, err, "page_token")
			}
			for _, l := range page {
				if l.Workspace != owner.Workspace {
					t.Fatalf("the token %q lists a link of %q", token, l.Workspace)
				}
			}
		}
	})
}
